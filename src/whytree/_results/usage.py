"""Which columns and concepts a batch of results uses, for each outcome."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._statements import claims
from whytree._statements.claims import Promise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMES = 12
_MOST_OUTCOMES = 7
_LEADING = 3  # so many of a result's columns count as its first few
_THIRDS = ("low", "middle", "high")
_BAR = 76.0  # points
_CELL = _BAR + 46.0
_RANKED = "The dark part of a bar counts only the first three columns of each result."


class RowOutcome(NamedTuple):
    """The model's answer for a row and, where its result can name them, the classes in it."""

    answer: Any
    classes: Sequence[str] = ()


class Share(NamedTuple):
    """The share of an outcome's rows whose result uses a name, and has it among its first few."""

    used: float
    leading: float


class Usage(NamedTuple):
    """The most used names, for each outcome."""

    outcomes: list[tuple[str, int]]  # with how many rows have each
    shares: dict[str, list[Share]]
    notes: list[str]  # what is left out

    @property
    def ranked(self) -> bool:
        """Whether some names come late in their results, so that the two shares differ."""
        return any(s.leading < s.used for shares in self.shares.values() for s in shares)


def usage(outcomes: Sequence[Sequence[str]], used: Sequence[Iterable[str]]) -> Usage:
    """Count, given each row's outcomes and the names that its result uses, in order."""
    rows = Counter(outcome for held in outcomes for outcome in held)
    shown = commonest_outcomes(rows)
    ordered = [list(dict.fromkeys(names)) for names in used]
    anywhere = _uses(outcomes, ordered)
    early = _uses(outcomes, [names[:_LEADING] for names in ordered])
    shares = {
        name: [Share(anywhere[name, o] / rows[o], early[name, o] / rows[o]) for o in shown]
        for name in dict.fromkeys(name for name, _ in anywhere)
    }
    top = sorted(shares, key=lambda name: -sum(map(sum, shares[name])))[:MOST_NAMES]
    notes = []
    if len(top) < len(shares):
        notes.append(f"The {len(top)} most used of {len(shares)} are shown.")
    if len(shown) < len(rows):
        notes.append(f"The {len(shown)} commonest answers of {len(rows)} are shown.")
    titled = {meaning(name).title: shares[name] for name in top}
    return Usage([(o, rows[o]) for o in shown], titled, notes)


def _uses(
    outcomes: Sequence[Sequence[str]], used: Sequence[Sequence[str]]
) -> Counter[tuple[str, str]]:
    """Count the rows for each pair of a name and an outcome."""
    rows = zip(used, outcomes, strict=True)
    return Counter(pair for names, held in rows for pair in product(names, held))


def commonest_outcomes(rows: Counter[str]) -> list[str]:
    """Return the outcomes that a table has room for, in the order of its columns."""
    return sorted((outcome for outcome, _ in rows.most_common(_MOST_OUTCOMES)), key=in_order)


def summary(results: Sequence[Any]) -> str:
    """Say how many results there are of each status."""
    counts = Counter(result.status for result in results if hasattr(result, "status"))
    listed = ", ".join(f"{n:,} {status}" for status, n in counts.most_common())
    rows = words.count(len(results), "row")
    return f"{rows}: {listed}." if listed else f"{rows}."


def named(outcomes: Sequence[RowOutcome]) -> list[list[str]]:
    """Name each row's outcomes: its class, its labels, or the third that its number is in."""
    if all(outcome.classes for outcome in outcomes):
        return [[*outcome.classes] for outcome in outcomes]
    answers = [outcome.answer for outcome in outcomes]
    if all(isinstance(answer, float) for answer in answers) and len(set(answers)) > 3:
        return _thirds(answers)
    if any(isinstance(answer, tuple) for answer in answers):
        return [["all rows"] for _ in answers]
    return [[_bare(answer)] for answer in answers]


def classes(
    promises: Sequence[Promise], labels: Sequence[Any], names: Mapping[Any, str | None]
) -> list[str]:
    """Name one class per promise. Of several yes-or-no labels, name those that are on."""
    texts = [_bare(names.get(label) or label) for label in labels]
    if len(promises) == 1:
        return texts
    outputs = [*map(claims.output_title, promises)]
    if all(label in (0, 1) and not names.get(label) for label in labels):
        return [o for o, label in zip(outputs, labels, strict=True) if label] or ["no label"]
    return [f"{output} = {text}" for output, text in zip(outputs, texts, strict=True)]


def _bare(answer: Any) -> str:
    return words.name(answer) if isinstance(answer, str) else claims.answer(answer)


def _thirds(numbers: list[float]) -> list[list[str]]:
    cuts = [float(f"{cut:.3g}") for cut in np.quantile(numbers, [1 / 3, 2 / 3])]
    low, high = map(words.number, cuts)
    ranges = f"under {low}", f"{low} to {high}", f"{high} or more"
    return [[f"{_THIRDS[i]}: {ranges[i]}"] for i in np.searchsorted(cuts, numbers, "right")]


def in_order(outcome: str) -> tuple[int, str]:
    """Return a key that sorts thirds from low to high, and other outcomes by name."""
    third = outcome.partition(":")[0]
    return _THIRDS.index(third) if third in _THIRDS else len(_THIRDS), outcome


def draw_usage(found: Usage, title: str, counts: str, ax: "Axes | None") -> "Axes":
    """Draw the shares as a table of bars. The small print starts with `counts`."""
    from whytree._render import style
    from whytree._render.charts import BarTable, draw_shares
    from whytree._render.sheet import PAD

    ranked = [_RANKED] if found.ranked else []
    table = BarTable(
        ax,
        title=title,
        lead="Share of the rows with each answer",
        names=found.shares,
        answers=found.outcomes,
        notes=[counts, *ranked, *found.notes],
        cell=_CELL,
        heading=_CELL - PAD,
        least=400.0,
    )
    for top, shares in zip(table.tops, found.shares.values(), strict=True):
        for left, share in zip(table.lefts, shares, strict=True):
            parts = (0, share.used, style.LINE), (0, share.leading, style.MUTED)
            draw_shares(table.sheet, left, top, _BAR, parts)
            table.sheet.text(left + _BAR + 4, top, words.whole_percent(share.used), style.SMALL)
    return table.sheet.ax
