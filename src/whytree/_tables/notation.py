"""How people write numbers and gaps in a table's cells."""

import re

# The spellings that pandas reads as missing, so that a model trained through it never saw them.
MISSING_WORDS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NULL", "null", "None"}
    | {"NaN", "nan", "-NaN", "-nan"}
)
NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII | re.IGNORECASE)
# What is meant as a number, even if it cannot be read: it may have a unit's sign, or brackets.
LIKE_NUMBER = re.compile(
    r"['(]?[-+\u2212]?[$€£¥]?\s?[-+\u2212]?[.,]?\d[\d.,'\u2019\s]*(e[-+]?\d+)?\s?[%$€£¥]?[-)]?"
    r"|[-+]?inf(inity)?",
    re.I,
)
OTHER_MARK = {".": ",", ",": "."}

# One mark between all groups. They have three digits or, in India, two before the last.
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<mark>[,' \xa0\u2009\u202f\u2019])"
    r"((\d{3}(?P=mark))*|(\d\d,)+)\d{3}(\.\d*)?",
    re.ASCII,
)
_SWAP_MARKS = str.maketrans(OTHER_MARK)


def number_of(text: str, decimal: str) -> float | None:
    """Return the float nearest to a number, whose thousands may be grouped, or else None."""
    text = text.replace("\u2212", "-")
    if decimal == ",":
        text = text.translate(_SWAP_MARKS)
    if NUMBER.fullmatch(text):
        return float(text)
    grouped = _GROUPED.fullmatch(text)
    return float(text.replace(grouped["mark"], "")) if grouped else None
