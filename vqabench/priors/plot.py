"""Stacked bars of the answers to each question type."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vqabench.priors.distributions import Counts, pair_codes
from vqabench.progress import printable
from vqabench.report.plots import saved_figure

if TYPE_CHECKING:
    from vqabench.priors.analysis import PriorsAnalysis

_TYPES, _COLUMNS = 12, 3
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
_REST = "#dddddd"


def _short(text: str, width: int) -> str:
    return printable(text if len(text) <= width else text[: width - 1] + "…") or "(blank)"


def draw_priors(path: Path, analysis: "PriorsAnalysis") -> None:
    bars = [("train", analysis.pair.train), ("test", analysis.test)]
    bars += [(run.name, run.answers) for run in analysis.runs]
    types = analysis.largest_types[:_TYPES]
    columns = min(_COLUMNS, len(types))
    rows = -(-len(types) // columns)
    with saved_figure(path, 1.5 + 3.5 * columns, 0.4 + rows * (0.75 + 0.24 * len(bars))) as figure:
        synthetic = " (synthetic data)" * analysis.train.origin.synthetic
        figure.suptitle(
            f"Answers by question type{synthetic}: shift {analysis.shift:.2f}", fontsize=12
        )
        panels = figure.subplots(rows, columns, squeeze=False, sharey=True).ravel()
        for axes, code in zip(panels, types, strict=False):
            _draw_type(axes, analysis, code, [counts for _, counts in bars])
        for axes in panels[len(types) :]:
            axes.set_axis_off()
        panels[0].set_yticks(range(len(bars)), [_short(name, 22) for name, _ in bars])
        panels[0].invert_yaxis()


def _draw_type(axes: Any, analysis: "PriorsAnalysis", code: int, bars: list[Counts]) -> None:
    names, weight = analysis.pair.answer_names, Counter[int]()
    for counts in bars:
        for answer, share in counts.commonest(code, len(_COLORS) + 1):
            if answer < len(names):
                weight[answer] += round(1e6 * share)
    answers = np.array([answer for answer, _ in weight.most_common(len(_COLORS))])
    shares = np.array([c.share_of(pair_codes(np.full(len(answers), code), answers)) for c in bars])
    places = np.arange(len(bars))
    axes.barh(places, [float(c.totals[code] > 0) for c in bars], color=_REST)
    drawn = [
        axes.barh(places, shares[:, n], left=shares[:, :n].sum(axis=1), color=_COLORS[n])
        for n in range(len(answers))
    ]
    axes.legend(
        drawn,
        [" " + _short(names[answer], 10) for answer in answers],
        ncols=len(answers),
        frameon=False,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        borderaxespad=0,
        fontsize=8,
        handlelength=0.8,
        handletextpad=0,
        columnspacing=0.7,
    )
    title = f"{_short(analysis.pair.type_names[code], 28)} ({analysis.test.totals[code]:,.0f})"
    axes.set_title(title, loc="left", fontsize=10)
    axes.set(xlim=(0, 1), xticks=[], frame_on=False)
    axes.tick_params(left=False)
