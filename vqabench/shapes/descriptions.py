"""Captions, referring expressions and VCR-style choices for the scenes."""

from typing import Any

from vqabench.shapes.scenes import COLORS, PLACES, Dice, Scene, Thing, scenes


def _sentence(thing: Thing) -> str:
    return f"a {thing.size} {thing.color} {thing.shape} at the {thing.place}"


def caption_records(split: str) -> list[dict[str, Any]]:
    return [
        {"image_id": scene.image_id, "caption": _sentence(thing)}
        for scene in scenes(split)
        for thing in scene.things
    ]


def plain_sentences() -> list[str]:
    """Text in the scenes' language that belongs to no picture."""
    dice = Dice("plain text")
    things = [thing for scene in scenes("train") for thing in scene.things]
    return [f"there is {_sentence(dice.pick(things))}" for _ in range(4_000)]


def refexp_records(split: str) -> list[dict[str, Any]]:
    dice = Dice(f"expressions {split}")
    records = []
    for scene in scenes(split):
        for position, thing in enumerate(scene.things):
            ways = [f"the object at the {thing.place}"]
            if thing in scene.alone_in("shape"):
                ways.append(f"the {thing.shape}")
            if thing in scene.alone_in("color"):
                ways += [f"the {thing.color} object", f"the {thing.color} {thing.shape}"]
            ids = {"sent_id": scene.image_id * 100 + position, "image": scene.image_id}
            records.append(ids | {"sent": dice.pick(ways), "bbox": thing.box})
    return records


def _choices(dice: Dice, right: str, wrong: list[str]) -> tuple[list[list[str]], int]:
    choices = dice.shuffled([right, *wrong])
    return [choice.split() for choice in choices], choices.index(right)


def _vcr_record(dice: Dice, scene: Scene, thing: Thing) -> dict[str, Any]:
    absent = [color for color in COLORS if color not in thing.colors]
    colors = [f"it is {color}" for color in dice.shuffled(absent)[:3]]
    answers, answer = _choices(dice, f"it is {thing.color}", colors)
    elsewhere = dice.shuffled([place for place in PLACES if place != thing.place])[:3]
    reason = f"the {thing.shape} is the one at the"
    wrong_reasons = [f"{reason} {place}" for place in elsewhere]
    rationales, rationale = _choices(dice, f"{reason} {thing.place}", wrong_reasons)
    return {
        "annot_id": scene.image_id * 100 + scene.things.index(thing),
        "img_fn": f"{scene.image_id}.png",
        "objects": [each.shape for each in scene.things],
        "question": ["what", "color", "is", "the", thing.shape, "?"],
        "answer_choices": answers,
        "rationale_choices": rationales,
        "answer_label": answer,
        "rationale_label": rationale,
    }


def vcr_records(split: str) -> list[dict[str, Any]]:
    dice = Dice(f"choices {split}")
    return [
        _vcr_record(dice, scene, thing)
        for scene in scenes(split)
        for thing in scene.alone_in("shape")
        if len(thing.colors) == 1  # two colours would give the right answer away by its length
    ]
