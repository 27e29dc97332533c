"""The scenes: a few coloured shapes on a grid, the same from a seed on every platform."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

T = TypeVar("T")

CELL = 32
CANVAS = 3 * CELL
SHAPES = ("circle", "square", "triangle", "diamond", "cross")
SIZES = {"small": 15, "large": 27}
COLORS = {
    "red": (220, 40, 40),
    "green": (40, 180, 70),
    "blue": (50, 80, 230),
    "yellow": (240, 230, 50),
    "purple": (150, 50, 190),
    "orange": (250, 140, 20),
    "gray": (130, 130, 130),
    "white": (245, 245, 245),
}
PLACES = (
    *("top left", "top", "top right"),
    *("left", "center", "right"),
    *("bottom left", "bottom", "bottom right"),
)
# Seen only in test, in either order: a decoder can compose them, and a classifier can't.
TEST_ONLY_PAIRS = ({"red", "green"}, {"blue", "orange"}, {"yellow", "purple"})
SCENE_COUNTS = {"train": 4_000, "val": 600, "test": 600}
# Far above the ids of every real benchmark.
FIRST_IMAGE_IDS = {"train": 9_100_000_000, "val": 9_200_000_000, "test": 9_300_000_000}


class Dice:
    """Draws made from `random()` alone, the one method that Python promises never to change."""

    def __init__(self, seed: str) -> None:
        self.chance = random.Random(seed).random

    def below(self, count: int) -> int:
        return int(self.chance() * count)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.below(len(choices))]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self.chance())


@dataclass(frozen=True)
class Thing:
    shape: str
    colors: tuple[str, ...]  # one, or the left and the right half
    size: str
    place: str
    box: tuple[int, int, int, int]

    @property
    def color(self) -> str:
        return " and ".join(self.colors)


@dataclass(frozen=True)
class Scene:
    image_id: int
    things: tuple[Thing, ...]

    def alone_in(self, attribute: str) -> list[Thing]:
        """The things that this attribute identifies."""
        values = [getattr(thing, attribute) for thing in self.things]
        return [thing for thing in self.things if values.count(getattr(thing, attribute)) == 1]


@cache
def scenes(split: str) -> list[Scene]:
    dice = Dice(f"scenes {split}")
    made = []
    for position in range(SCENE_COUNTS[split]):
        cells = dice.shuffled(range(len(PLACES)))[: 2 + dice.below(4)]
        things = tuple(_thing(dice, cell, split) for cell in cells)
        made.append(Scene(FIRST_IMAGE_IDS[split] + position, things))
    return made


def place_of(image_id: str) -> tuple[str, int] | None:
    """The split and position of the scene with this id, if there is one."""
    for split, first in FIRST_IMAGE_IDS.items():
        number = int(image_id) if image_id.isdecimal() and len(image_id) < 20 else 0
        if 0 <= number - first < SCENE_COUNTS[split]:
            return split, number - first
    return None


def _thing(dice: Dice, cell: int, split: str) -> Thing:
    colors = tuple(dice.shuffled(list(COLORS))[: 2 if dice.chance() < 0.25 else 1])
    if split != "test" and set(colors) in TEST_ONLY_PAIRS:
        colors = colors[:1]
    size = dice.pick(list(SIZES))
    side = SIZES[size]
    x, y = (CELL * n + 1 + dice.below(CELL - side - 1) for n in (cell % 3, cell // 3))
    return Thing(dice.pick(SHAPES), colors, size, PLACES[cell], (x, y, x + side, y + side))
