"""Join a run to a benchmark, score it, and compare results."""
