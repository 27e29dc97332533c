"""A scene's pixels. Integer arithmetic alone, so that every platform draws the same."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from vqabench.io.columns import Mask
from vqabench.shapes.scenes import CANVAS, COLORS, Scene, place_of, scenes

BACKGROUND = (20, 20, 28)


@cache
def _outline(shape: str, side: int) -> Mask:
    radius = side // 2
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    outlines: dict[str, Mask] = {
        "circle": x * x + y * y <= radius * radius + radius,
        "square": np.ones((side, side), bool),
        "triangle": 2 * abs(x) <= y + radius,
        "diamond": abs(x) + abs(y) <= radius,
        "cross": np.minimum(abs(x), abs(y)) <= radius // 3,
    }
    return outlines[shape]


def draw(scene: Scene) -> NDArray[np.uint8]:
    pixels = np.empty((CANVAS, CANVAS, 3), np.uint8)
    pixels[:] = BACKGROUND
    for thing in scene.things:
        x1, y1, x2, y2 = thing.box
        side = x2 - x1
        outline, left = _outline(thing.shape, side), np.arange(side) <= side // 2
        pixels[y1:y2, x1:x2][outline & left] = COLORS[thing.colors[0]]
        pixels[y1:y2, x1:x2][outline & ~left] = COLORS[thing.colors[-1]]
    return pixels


def picture_of(image_id: str) -> NDArray[np.uint8] | None:
    """The scene with this id, if there is one."""
    place = place_of(image_id)
    return draw(scenes(place[0])[place[1]]) if place else None
