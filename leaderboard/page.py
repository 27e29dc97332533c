"""The leaderboard as one sortable page, with a plot of the intervals."""

import math
from collections.abc import Sequence

from vqabench.report.document import Document, interval, number

Mark = tuple[str, float, tuple[float, float] | None]


def _ticks(low: float, high: float) -> list[float]:
    """Round values, at most about ten, from below `low` to above `high`."""
    span = max(high - low, 0.5)
    unit = 10.0 ** math.floor(math.log10(span / 8))
    step = next(unit * times for times in (1, 2, 5, 10) if span / (unit * times) <= 8)
    first = math.floor(low / step)
    return [n * step for n in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def render_board(document: Document, label: str, marks: Sequence[Mark]) -> str:
    from vqabench.report.pages import render_page

    values = [value for _, middle, ends in marks for value in (middle, *(ends or ()))]
    ticks = _ticks(min(values), max(values))

    def percent(value: float) -> float:
        return round(100 * (value - ticks[0]) / (ticks[-1] - ticks[0]), 2)

    lines = [
        {
            "name": name,
            "at": percent(middle),
            "ends": ends and list(map(percent, ends)),
            "title": number(middle) + (f" ({interval(ends)})" if ends else ""),
        }
        for name, middle, ends in marks
    ]
    scale = [(percent(tick), f"{tick:g}") for tick in ticks]
    return render_page("leaderboard.html", document=document, label=label, lines=lines, ticks=scale)
