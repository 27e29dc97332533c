"""Keep a spreadsheet from running a CSV cell as a formula, in a way that can be undone."""

import re

# Apostrophes before a formula get one more, so that every text reads back unchanged.
_FORMULA = re.compile(r"'*(?:\s*+(?![-+]?[0-9]+(?:\.[0-9]+)?\Z)[=+\-@]|[\t\r])")


def escaped(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
