"""Find the header among a file's first lines, which may hold a title, comments or units."""

from collections.abc import Callable, Container, Sequence
from statistics import median_high
from typing import NamedTuple

from whytree._tables.notation import LIKE_NUMBER, MISSING_WORDS

HEAD_LINES = 100

Record = tuple[int, list[str]]  # a line's number and its cells


class Header(NamedTuple):
    """The likeliest header under one separator, or in one sheet."""

    line: int
    cells: list[str]
    named: int  # how many of the expected names it has
    above: int  # lines that are not empty
    below: list[Record]

    def splits_rows(self) -> bool:
        """Say whether it has several columns, and most rows have as many."""
        width = len(self.cells)
        fitting = sum(fits(cells, width) for _, cells in self.below)
        return width > 1 and 2 * fitting > len(self.below)

    def size(self) -> int:
        """Count the filled cells below it."""
        return sum(len(_filled(cells)) for _, cells in self.below)

    def has_second_row(self, missing: Container[str]) -> bool:
        """Say whether the next line holds units or labels: words that stand above numbers."""
        if len(self.below) < 3:
            return False
        first, *rows = (cells for _, cells in self.below)
        above_numbers = []
        for position, text in enumerate(map(str.strip, first)):
            column = _filled([row[position] for row in rows if position < len(row)])
            if not text:
                continue
            is_value = text[0].isdigit() or LIKE_NUMBER.fullmatch(text) or text in column
            if is_value or text in MISSING_WORDS or text in missing:
                return False
            if _mostly_numbers(column):
                above_numbers.append(text)
        # One word in every column of numbers, beside other text, may be a row's mark for no value.
        return len(set(above_numbers)) > 1 or len(above_numbers) == len(_filled(first))


def fits(cells: Sequence[str], width: int) -> bool:
    """Say whether a row's cells can be lined up with a header."""
    return len(cells) >= width and not _filled(cells[width:])


def find_header(head: list[Record], count_names: Callable[[list[str]], int], fixed: bool) -> Header:
    """Return the line with most expected names, or else the first that is no title.

    If `fixed`, the user has said that it is the first.
    """
    rows = [cells for _, cells in head]
    width = median_high(len(_filled(cells)) for cells in rows)
    first = next((i for i, cells in enumerate(rows) if not _is_title(cells, width)), 0)

    def named(i: int) -> int:
        count = count_names([x for x in _filled(rows[i]) if not LIKE_NUMBER.fullmatch(x)])
        # A single name may be a category that is spelled like a column.
        is_near = i <= first or (i == first + 1 and _only_words(rows[i]))
        return count if count > 1 or is_near else 0

    usual = first if _only_words(rows[first]) else 0

    def merit(i: int) -> tuple[int, bool]:
        count = named(i)
        return count, i >= first if count else i == usual

    best = 0 if fixed else max(range(len(rows)), key=merit)
    return Header(*head[best], named(best), best, head[best + 1 :])


def _is_title(cells: list[str], width: int) -> bool:
    """Say whether a line is a comment, or has too few cells. An index may lack its name."""
    filled = len(_filled(cells))
    is_short = len(cells) < width or 2 * filled < width or (filled == 1 < width and bool(cells[0]))
    return is_short or cells[0].startswith("# ")


def _filled(cells: Sequence[str]) -> list[str]:
    return [text for text in map(str.strip, cells) if text]


def _only_words(cells: list[str]) -> bool:
    return not any(map(LIKE_NUMBER.fullmatch, _filled(cells)))


def _mostly_numbers(texts: list[str]) -> bool:
    return 2 * sum(bool(LIKE_NUMBER.fullmatch(text)) for text in texts) > len(texts)
