"""The model table. It names each model's module, so that reading it needs no torch."""

from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from vqabench.errors import UsageError, require_choice
from vqabench.layouts.recognition import TASK_NAMES

REFERENCE = "grounded-seq2seq"
ABLATIONS = "ABCDEFGH"
CAPTIONS = "captions"


@dataclass(frozen=True)
class Entry:
    module: str
    by_task: dict[str, str]  # the class, or for an untrained baseline the function
    preset: dict[str, Any] = field(default_factory=dict)
    is_trained: bool = True

    def load(self, name: str, task: str) -> Any:
        if task not in self.by_task:
            tasks = " and ".join(TASK_NAMES.get(own, own) for own in self.by_task)
            raise UsageError(f"{name} is a model for {tasks}, not {TASK_NAMES.get(task, task)}.")
        if self.is_trained:
            require_training_extra()
        return getattr(import_module(f"vqabench.{self.module}"), self.by_task[task])


def _reference(**preset: Any) -> Entry:
    return Entry("reference_model.model", {"vqa": "GroundedSeq2Seq"}, preset)


MODELS = {
    **{
        name: Entry("baselines.untrained", {"vqa": f"answer_{name}"}, is_trained=False)
        for name in ("random", "majority", "prior")
    },
    "random-input": _reference(ablation="A"),
    "image-only": _reference(ablation="B"),
    "question-only": _reference(ablation="C"),
    "dlstm-q": Entry("baselines.dlstm", {"vqa": "DeeperLstm"}, {"sees_image": False}),
    "dlstm-qi": Entry("baselines.dlstm", {"vqa": "DeeperLstm"}),
    "san": Entry("baselines.san", {"vqa": "StackedAttention"}),
    "mcb": Entry("baselines.mcb", {"vqa": "Mcb"}),
    "updn": Entry("baselines.updn", {"vqa": "UpDn"}),
    "updn-adv": Entry("baselines.updn_adv", {"vqa": "AdversarialUpDn"}),
    "synergistic": Entry("baselines.synergistic", {"dialog": "Synergistic"}),
    "vl-bert": Entry(
        "baselines.vl_bert", {"vqa": "ForVqa", "vcr": "ForVcr", "refexp": "ForRefExp"}
    ),
    "vl-bert-pretrain": Entry("baselines.vl_bert", {CAPTIONS: "ForPretraining"}),
    REFERENCE: _reference(),
    **{f"ablation-{letter}": _reference(ablation=letter) for letter in ABLATIONS[3:]},
}


def entry_of(name: str) -> Entry:
    require_choice("model", name, MODELS)
    return MODELS[name]


def ablation_name(letter: str) -> str:
    return next(name for name, entry in MODELS.items() if entry.preset.get("ablation") == letter)


def require_training_extra() -> None:
    if not all(map(find_spec, ("torch", "safetensors", "transformers", "tomli_w"))):
        raise UsageError(
            "This needs PyTorch and the rest of the `train` extra. In a clone of vqabench, run: "
            'pip install ".[train]"'
        )
