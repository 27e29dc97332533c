"""VLMEvalKit's tables of `index`, `question` and `prediction`, with the truth in `answer`."""

import re
from pathlib import Path

from vqabench.core.layout import Layout
from vqabench.core.run import Run
from vqabench.io.records import Records
from vqabench.layouts.roles import has_rival, run_with

# Its scores, and copies of a run with a judge's verdicts, are named after the run.
_BYPRODUCT = re.compile(
    r"_(acc|score|scores|rating|auxmatch|result|results|supp|PREV|tmp|full|breakdown|extract|fine"
    r"|prefetch|(chat)?gpt[^_]*|openai|deepseek[^_]*|exact_matching)$"
)
# What its scorer adds to such a copy.
_SCORERS_COLUMNS = ("extracted", "res", "extract")
_NUMBERING = re.compile(r"[-_]?(seed|run|rank|shard|chunk|part)[-_=]?\d+", re.IGNORECASE)


class VlmEvalKit(Layout):
    def recognizes(self, records: Records) -> bool:
        has_own = all(name in records for name in ("index", "question", "prediction"))
        scorers = _SCORERS_COLUMNS if records.find("score", "hit", "log") else ()
        return has_own and not has_rival(records, "prediction", "answer", *scorers)

    def read(self, records: Records) -> Run:
        return run_with(records, "prediction", id="index")

    def is_byproduct(self, file: Path) -> bool:
        if not _BYPRODUCT.search(file.stem):
            return False
        runs = [run for run in file.parent.iterdir() if run.suffix in (".xlsx", ".tsv")]
        return any(file.stem.startswith(f"{run.stem}_") for run in runs)

    def data_set_named(self, file: Path) -> str | None:
        """It writes MODEL/MODEL_DATASET, with or without a folder for the date between them."""
        for folder in file.absolute().parents[:2]:
            if file.stem.startswith(f"{folder.name}_"):
                return _NUMBERING.sub("", file.stem.removeprefix(folder.name)).lstrip("_") or None
        return None
