"""One module for each metric, or for a few that come from the same statistics."""

from vqabench.core.metric import Metric
from vqabench.errors import UsageError
from vqabench.plugins import Plugins

# By family of tasks.
_BUILT_IN = {
    "vqa": {
        "leave-one-out": "vqa_accuracy:LeaveOneOut",
        "plain": "vqa_accuracy:Plain",
        "match": "vqa_accuracy:Match",
        "anls": "anls:Anls",
        "relaxed": "relaxed:Relaxed",
        "contains": "contains:Contains",
        "contains-without-periods": "contains:ContainsWithoutPeriods",
        "choice": "choice:ChoiceAccuracy",
        "circular": "choice:Circular",
        "f1": "f1:F1",
        "accuracy": "f1:Accuracy",
        "precision": "f1:Precision",
        "recall": "f1:Recall",
        "yes_share": "f1:YesShare",
        "mme": "mme:Total",
        "perception": "mme:Perception",
        "cognition": "mme:Cognition",
        "per_figure": "hallusion:PerFigure",
        "per_question": "hallusion:PerQuestion",
    },
    "dialog": {
        "r@1": "dialog:RecallAt1",
        "r@5": "dialog:RecallAt5",
        "r@10": "dialog:RecallAt10",
        "mean_rank": "dialog:MeanRank",
        "mrr": "dialog:Mrr",
        "ndcg": "dialog:Ndcg",
    },
    "vcr": {"q2a": "vcr:Answer", "qa2r": "vcr:Rationale", "q2ar": "vcr:Both"},
    "refexp": {"accuracy": "boxes:BoxAccuracy"},
}
MetricChoice = str | Metric | type[Metric]


def load_metric(choice: MetricChoice, family: str) -> Metric:
    """A metric by its name, by `module:Class`, or as the class or an instance of it."""
    found: object = choice
    if isinstance(choice, str):
        table = {name: f"{__name__}.{path}" for name, path in _BUILT_IN.get(family, {}).items()}
        found = Plugins("metric", table).load(choice)
    metric = found() if isinstance(found, type) and issubclass(found, Metric) else found
    if not isinstance(metric, Metric):
        raise UsageError(f"{choice} is not a metric. Make it a subclass of vqabench.Metric.")
    metric.name = metric.name or (choice if isinstance(choice, str) else type(metric).__name__)
    metric.label = metric.label or metric.name
    return metric
