"""JSON, CSV, Markdown and LaTeX. Users' text stays text in each."""

import csv
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from vqabench.errors import UsageError
from vqabench.io.formulas import escaped
from vqabench.io.storage import atomic_file, write_file
from vqabench.progress import printable
from vqabench.report.document import Cell, Document, Table

Columns = Mapping[str, Sequence[Any]]
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet")

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#]")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # at the start of a row these would be read as arguments of \\
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "→": r"$\rightarrow$",
    "†": r"\dag{}",
    "–": r"\textendash{}",
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi"
_LATEX |= {chr(0x3B1 + n): f"$\\{name}$" for n, name in enumerate(_GREEK.split())}
_LATEX_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030c\u0327",
        "`'^~=u.\"rvc",
        strict=True,
    )
)


def json_text(content: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(content)).decode() + "\n"


def csv_text(columns: Columns, separator: str = ",") -> str:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cells: Sequence[Any]) -> list[Any]:
        risky = {cell for cell in set(cells) if isinstance(cell, str) and escaped(cell) != cell}
        return [f"'{cell}" if cell in risky else cell for cell in cells] if risky else list(cells)

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\r\n")
    writer.writerow(as_text(list(columns)))
    writer.writerows(zip(*map(as_text, columns.values()), strict=True))
    return text.getvalue()


def require_table_suffix(path: Path) -> None:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise UsageError(f"{path} needs one of these endings: {', '.join(TABLE_SUFFIXES)}.")


def write_table(path: Path, columns: Columns) -> None:
    """Write columns in the format that the file's name asks for."""
    require_table_suffix(path)
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        write_file(path, csv_text(columns, "," if suffix == ".csv" else "\t"))
    elif suffix == ".parquet":
        import pyarrow.parquet

        with atomic_file(path) as scratch:
            pyarrow.parquet.write_table(pyarrow.table(dict(columns)), scratch)
    else:
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        encoder = msgspec.json.Encoder()
        write_file(path, encoder.encode_lines(rows) if suffix == ".jsonl" else encoder.encode(rows))


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", _one_line(text))


def markdown(document: Document) -> str:
    def cell_text(cell: Cell) -> str:
        text = _markdown_text(cell.text)
        return (f"**{text}**" if cell.bold else text) + _markdown_text(cell.mark)

    blocks = [f"**{_markdown_text(document.title)}**"]
    for table in document.tables:
        aligns = [":--" if n in table.text_columns else "--:" for n in range(len(table.header))]
        rows = [map(_markdown_text, table.header), aligns]
        rows += [map(cell_text, row) for row in table.cells()]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        blocks.append(_markdown_text(table.caption))
    blocks += map(_markdown_text, (*document.remarks, document.signature))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[accents[0]]}{{{base}}}"
    # pdfLaTeX stops at a character that it has no glyph for.
    return character if character in "ßøØæÆœŒłŁ" else f"{{[}}U+{ord(character):04X}{{]}}"


def _latex_text(text: str) -> str:
    composed = unicodedata.normalize("NFC", _one_line(text))
    return re.sub(r"-(?=-)", "-{}", "".join(map(_latex_character, composed)))


def _latex_table(table: Table, caption: str) -> list[str]:
    def cell_text(cell: Cell) -> str:
        text = rf"\textbf{{{_latex_text(cell.text)}}}" if cell.bold else _latex_text(cell.text)
        return text + (rf"\textsuperscript{{{_latex_text(cell.mark)}}}" if cell.mark else "")

    aligns = "".join("l" if n in table.text_columns else "r" for n in range(len(table.header)))
    lines = [r"\begin{table}[t]", r"\centering", r"\small", rf"\caption{{{_latex_text(caption)}}}"]
    lines += [r"\smallskip", rf"\begin{{tabular}}{{{aligns}}}", r"\toprule"]
    lines += [" & ".join(map(_latex_text, table.header)) + r" \\", r"\midrule"]
    for position, row in enumerate(table.cells()):
        if position in table.rules_before:
            lines.append(r"\midrule")
        start = "{}" if row[0].text.startswith("(") else ""  # booktabs reads ( after a rule
        lines.append(start + " & ".join(map(cell_text, row)) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}"]


def latex(document: Document) -> str:
    lines = [r"% Needs \usepackage{booktabs}"]
    if document.signature:
        lines.append(f"% {_one_line(document.signature)}")
    for position, table in enumerate(document.tables):
        lead = [f"{document.title}.", table.caption, *document.remarks]
        lines += _latex_table(table, table.caption if position else " ".join(lead))
    return "\n".join(lines) + "\n"
