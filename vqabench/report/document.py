"""What a result shows, apart from the format that shows it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vqabench.errors import require_choice

FORMATS = ("table", "json", "csv", "markdown", "latex")
TOO_FEW = "too few images"


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False
    mark: str = ""  # a footnote sign, raised in LaTeX
    link: str = ""  # where the text leads, in the formats that have links


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    text_columns: Sequence[int] = (0,)  # the others hold numbers, and align right
    rules_before: Sequence[int] = ()

    def cells(self) -> list[list[Cell]]:
        return [[c if isinstance(c, Cell) else Cell(c) for c in row] for row in self.rows]


@dataclass(frozen=True)
class Document:
    title: str
    tables: Sequence[Table]
    remarks: Sequence[str] = field(default_factory=list)
    signature: str = ""


class Renderable(ABC):
    """A result that renders to every output format, and in notebooks."""

    formats: Sequence[str] = FORMATS

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The content of `--format json`."""

    @abstractmethod
    def summary_rows(self) -> list[dict[str, Any]]:
        """The content of `--format csv`, with unrounded numbers."""

    @abstractmethod
    def document(self) -> Document:
        """The content of the formats that people read."""

    def render(self, format: str = "table") -> str:
        from vqabench.report import formats

        require_choice("format", format, self.formats)
        if format == "json":
            return formats.json_text(self.to_dict())
        if format == "csv":
            rows = self.summary_rows()
            titles = list(dict.fromkeys(title for row in rows for title in row))
            return formats.csv_text({title: [row.get(title) for row in rows] for title in titles})
        if format == "table":
            from vqabench.report.terminal import plain_text

            return plain_text(self.document())
        return (formats.markdown if format == "markdown" else formats.latex)(self.document())

    def __str__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from vqabench.report.pages import render_page

        return render_page("fragment.html", document=self.document())


def number(value: float | None, sign: str = "") -> str:
    return "n/a" if value is None else f"{value:{sign}z.2f}"


def interval(bounds: tuple[float, float] | None, sign: str = "") -> str:
    return f"{number(bounds[0], sign)} to {number(bounds[1], sign)}" if bounds else TOO_FEW


def p_value(p: float | None) -> str:
    if p is None:
        return "n/a"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
