"""Dialogs about the scenes, in VisDial's layout. Most questions refer back to an earlier round."""

from itertools import permutations
from typing import Any

from vqabench.shapes.scenes import COLORS, PLACES, SHAPES, SIZES, Dice, Scene, scenes
from vqabench.tasks.dialog import OPTIONS

_DIALOG_COUNTS = {"train": 1_500, "val": 300}
_FOLLOW_UPS = {"color": "what color is {}", "place": "where is {}", "size": "how big is {}"}
_FACTS = [*COLORS, *map(" and ".join, permutations(COLORS, 2)), *PLACES, *SIZES]
_SHORT = [*_FACTS, "yes", "no", *map(str, range(6))]
_PARAPHRASES = {fact: f"it is {fact}" for fact in _FACTS} | {
    "yes": "yes there is",
    "no": "no there is not",
}
_ANSWERS = [*_SHORT, *_PARAPHRASES.values()]
_CODES = {answer: code for code, answer in enumerate(_ANSWERS)}


def _conversation(dice: Dice, scene: Scene) -> list[tuple[str, str]]:
    first, second = dice.shuffled(scene.alone_in("shape"))[:2]
    turns = []
    for thing, opening, name in (
        (first, "is there a", "it"),
        (second, "is there also a", "the other one"),
    ):
        turns.append((f"{opening} {thing.shape}", "yes"))
        for attribute in dice.shuffled(list(_FOLLOW_UPS)):
            turns.append((_FOLLOW_UPS[attribute].format(name), getattr(thing, attribute)))
    shape = dice.pick([shape for shape in SHAPES if shape not in (first.shape, second.shape)])
    present = any(thing.shape == shape for thing in scene.things)
    for aside in (
        (f"do you see any {shape}", "yes" if present else "no"),
        ("how many objects are there", str(len(scene.things))),
    ):
        turns.insert(dice.below(len(turns) + 1), aside)
    return turns


def dialog_file(split: str) -> dict[str, Any]:
    dice = Dice(f"dialogs {split}")
    questions: dict[str, int] = {}
    dialogs = []
    usable = [scene for scene in scenes(split) if len(scene.alone_in("shape")) >= 2]
    for scene in usable[: _DIALOG_COUNTS[split]]:
        rounds = []
        for question, answer in _conversation(dice, scene):
            others = dice.shuffled([code for code in _CODES.values() if code != _CODES[answer]])
            options, position = others[: OPTIONS - 1], dice.below(OPTIONS)
            options.insert(position, _CODES[answer])
            rounds.append(
                {
                    "question": questions.setdefault(question, len(questions)),
                    "answer": _CODES[answer],
                    "answer_options": options,
                    "gt_index": position,
                }
            )
        dialogs.append({"image_id": scene.image_id, "caption": "some shapes", "dialog": rounds})
    return {"data": {"questions": list(questions), "answers": _ANSWERS, "dialogs": dialogs}}


def dense_records(file: dict[str, Any]) -> list[dict[str, Any]]:
    """One round of each dialog, where the truth counts 1 and its paraphrase a half."""
    dice = Dice("dense")
    records = []
    for dialog in file["data"]["dialogs"]:
        position = dice.below(len(dialog["dialog"]))
        turn = dialog["dialog"][position]
        truth = _ANSWERS[turn["answer"]]
        worth = {_PARAPHRASES.get(truth): 0.5, truth: 1.0}
        relevance = [worth.get(_ANSWERS[code], 0.0) for code in turn["answer_options"]]
        records.append(
            {"image_id": dialog["image_id"], "round_id": position + 1, "gt_relevance": relevance}
        )
    return records
