"""From a model as the user gives it, in any spelling or as a class, to its recorded name."""

from typing import Any

from vqabench.training import outside_models
from vqabench.training.catalogue import (
    ABLATIONS,
    LOSSES,
    MODELS,
    REFERENCE,
    ablation_name,
    bundled_losses,
    require_training_extra,
)


def name_model(model: str | type) -> str:
    """The name under which runs record what the user asked for. This may import their code."""
    if not isinstance(model, str):
        require_training_extra()
        return _name_class(model)
    base, plus, loss = model.rpartition("+")
    if plus:
        return f"{name_model(base)}+{_name_loss(loss)}"
    spellings = {name.lower(): name for name in MODELS} | {"reference": REFERENCE}
    for letter in ABLATIONS:
        spellings[letter.lower()] = spellings[f"ablation-{letter.lower()}"] = ablation_name(letter)
    if model.lower() in spellings:
        return spellings[model.lower()]
    return outside_models.adopt_by_name(model, MODELS)


def _name_class(kind: Any) -> str:
    """A bundled class keeps its usual name, and `Loss.over(Base)` is named by its two parts."""
    if parts := getattr(kind, "__dict__", {}).get("loss_and_base"):
        loss, base = parts
        return f"{_name_class(base)}+{_name_loss(loss)}"
    for name, entry in MODELS.items():
        is_plain = entry.is_trained and not (entry.preset or entry.loss)
        in_module = getattr(kind, "__module__", "") == f"vqabench.{entry.module}"
        if is_plain and in_module and getattr(kind, "__name__", "") in entry.by_task.values():
            return name
    return outside_models.adopt(kind)


def _name_loss(loss: str | type) -> str:
    if not isinstance(loss, str):
        bundled = {kind: name for name, kind in bundled_losses().items()}
        return bundled.get(loss) or outside_models.adopt(loss, as_loss=True)
    if loss.lower() in LOSSES:
        return loss.lower()
    return outside_models.adopt_by_name(loss, LOSSES, as_loss=True)
