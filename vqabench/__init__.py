"""Score, compare and explain visual question answering models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vqabench.version import VERSION as __version__

if TYPE_CHECKING:
    from vqabench.diagnosis.error_report import write_report as write_report
    from vqabench.diagnosis.explanation import explain as explain
    from vqabench.errors import VqabenchError as VqabenchError
    from vqabench.features.extraction import extract_features as extract_features
    from vqabench.features.importing import import_features as import_features
    from vqabench.priors.analysis import analyze_priors as analyze_priors
    from vqabench.priors.resplitting import resplit as resplit
    from vqabench.scoring.benchmark import Benchmark as Benchmark
    from vqabench.scoring.comparison import Comparison as Comparison
    from vqabench.scoring.comparison import compare as compare
    from vqabench.scoring.evaluation import score as score
    from vqabench.scoring.loading import load_benchmark as load_benchmark
    from vqabench.scoring.result import Result as Result
    from vqabench.scoring.submission import export as export
    from vqabench.scoring.vqa import accuracy as accuracy
    from vqabench.training.asking import ask as ask
    from vqabench.training.runs import predict as predict
    from vqabench.training.runs import train as train

# Loaded on first use, so that importing the package and `--help` cost nothing.
_HOMES = {
    "Benchmark": "scoring.benchmark",
    "Comparison": "scoring.comparison",
    "Result": "scoring.result",
    "VqabenchError": "errors",
    "accuracy": "scoring.vqa",
    "analyze_priors": "priors.analysis",
    "compare": "scoring.comparison",
    "ask": "training.asking",
    "explain": "diagnosis.explanation",
    "extract_features": "features.extraction",
    "import_features": "features.importing",
    "predict": "training.runs",
    "rank": "leaderboard.board",
    "reproduce": "leaderboard.study",
    "train": "training.runs",
    "export": "scoring.submission",
    "load_benchmark": "scoring.loading",
    "resplit": "priors.resplitting",
    "score": "scoring.evaluation",
    "write_report": "diagnosis.error_report",
}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vqabench' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"vqabench.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
