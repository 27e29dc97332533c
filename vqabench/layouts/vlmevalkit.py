"""VLMEvalKit's tables of `index`, `question` and `prediction`, with the truth in `answer`."""

import re
from pathlib import Path

from vqabench.core.layout import Layout
from vqabench.core.run import Run
from vqabench.io.records import Records
from vqabench.layouts.roles import has_rival, run_with

# Its scores, and copies of a run with a judge's verdicts, are named after the run.
_BYPRODUCT = re.compile(
    r"_(acc|score|scores|rating|auxmatch|result|results|supp|PREV|tmp|full|breakdown)$"
)


class VlmEvalKit(Layout):
    def recognizes(self, records: Records) -> bool:
        has_own = all(name in records for name in ("index", "question", "prediction"))
        return has_own and not has_rival(records, "prediction", "answer")

    def read(self, records: Records) -> Run:
        return run_with(records, "prediction", id="index")

    def is_byproduct(self, file: Path) -> bool:
        if not _BYPRODUCT.search(file.stem):
            return False
        return any(file.stem.startswith(f"{run.stem}_") for run in file.parent.glob("*.xlsx"))
