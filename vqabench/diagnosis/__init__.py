"""Why a run scores what it does: one question's arithmetic, and the error report."""
