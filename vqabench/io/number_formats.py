"""What a spreadsheet shows for a number: `50%` for 0.5, or `$5` for 5."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

from vqabench.io.columns import ShownNumber

# The formats that workbooks name by number alone (ECMA-376, 18.8.30), less their padding.
_BUILT_IN = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    5: "$#,##0",
    6: "$#,##0",
    7: "$#,##0.00",
    8: "$#,##0.00",
    9: "0%",
    10: "0.00%",
    37: "#,##0",
    38: "#,##0",
    39: "#,##0.00",
    40: "#,##0.00",
}
_LONGEST_FORMAT = 255  # Excel's own limit
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]'
    r"|(?P<layout>[_*].|\[[^\]]*\])|(?P<digits>[#0][#0,]*(?:\.[#0]*)?|\.[#0]+)|(?P<other>.)"
)
_A_FORMAT_OF_ITS_OWN = re.compile(rb'numFmtId="[1-9]')


class NumberFormat(NamedTuple):
    before: str
    digits: str
    after: str
    is_percentage: bool


def styles_that_show(styles_xml: bytes) -> dict[int, NumberFormat]:
    """The format of each cell style that shows numbers in a way of its own."""
    if not _A_FORMAT_OF_ITS_OWN.search(styles_xml):
        return {}
    from xml.etree import ElementTree

    styles = ElementTree.fromstring(styles_xml)
    codes = _BUILT_IN | {
        int(each.get("numFmtId", 0)): each.get("formatCode", "")
        for each in styles.iterfind("{*}numFmts/*")
    }
    formats = (
        _parsed(codes.get(int(style.get("numFmtId", 0)), ""))
        for style in styles.iterfind("{*}cellXfs/*")
    )
    return {number: found for number, found in enumerate(formats) if found}


@lru_cache
def _parsed(code: str) -> NumberFormat | None:
    """The format for positive numbers. None for dates, fractions, exponents and General."""
    texts, digits, is_percentage = [""], "", False
    for token in _TOKEN.finditer(code[:_LONGEST_FORMAT]):
        if token["other"] == ";":
            break
        if token["digits"]:
            digits = token["digits"]
            texts.append("")
        elif token["other"] and (token["other"].isalpha() or token["other"] in "/?@:"):
            return None
        elif not token["layout"]:
            texts[-1] += token[token.lastgroup or 0]
            is_percentage |= token["other"] == "%"
    if len(texts) != 2 or digits.endswith(","):
        return None
    return NumberFormat(texts[0], digits, texts[1], is_percentage)


def shown_number(value: float, style: NumberFormat) -> ShownNumber:
    whole_places, _, decimal_places = style.digits.partition(".")
    size = abs(Decimal(f"{value:.15g}")) * (100 if style.is_percentage else 1)
    if size.is_finite():
        step = Decimal(10) ** -len(decimal_places)
        size = size.quantize(step, ROUND_HALF_UP, Context(prec=1000))
    whole, _, decimals = format(size, ",f" if "," in whole_places else "f").partition(".")
    decimals = decimals.rstrip("0").ljust(decimal_places.count("0"), "0")
    digits = whole.zfill(whole_places.count("0")) + (f".{decimals}" if decimals else "")
    shown = ShownNumber(value)
    shown.text = ("-" if value < 0 else "") + f"{style.before}{digits}{style.after}".strip()
    return shown
