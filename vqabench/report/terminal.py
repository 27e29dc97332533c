"""Documents as terminal tables."""

import io
import sys

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from vqabench.progress import printable
from vqabench.report.document import Document, Table

_UNBOUNDED_WIDTH = 10_000


def show(document: Document) -> None:
    _print(Console(width=None if sys.stdout.isatty() else _UNBOUNDED_WIDTH), document)


def plain_text(document: Document) -> str:
    text = io.StringIO()
    _print(
        Console(file=text, width=_UNBOUNDED_WIDTH, force_jupyter=False, color_system=None), document
    )
    return text.getvalue()


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)  # a Text is never read as rich's markup


def _print(console: Console, document: Document) -> None:
    console.print(_text(document.title, "bold"))
    for table in document.tables:
        console.print()
        console.print(_rich_table(table))
        if table.caption:
            console.print()
            console.print(_text(table.caption, "dim"))
    if document.remarks or document.signature:
        console.print()
    for remark in document.remarks:
        console.print(_text(remark))
    if document.signature:
        console.print(_text(document.signature, "dim"), soft_wrap=True)


def _rich_table(table: Table) -> RichTable:
    grid = RichTable(box=box.HORIZONTALS, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    cells = table.cells()
    marked = [any(row[n].mark for row in cells) for n in range(len(table.header))]
    for n, title in enumerate(table.header):
        is_text = n in table.text_columns
        grid.add_column(_text(title), justify="left" if is_text else "right", overflow="fold")
    for position, row in enumerate(cells):
        texts = [
            _text(cell.text + cell.mark.ljust(has_marks), "bold" if cell.bold else "")
            for cell, has_marks in zip(row, marked, strict=True)
        ]
        grid.add_row(*texts, end_section=position + 1 in table.rules_before)
    return grid
