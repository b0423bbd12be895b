"""How often the model gives a report's rows a wrong class, or how far off its values are."""

from collections import Counter
from collections.abc import Sequence
from decimal import ROUND_CEILING
from typing import NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import in_use
from whytree._methods.segments.balance import Balance
from whytree._report.review import Case
from whytree._statements.claims import measure, output_title

_MOST_KINDS = 8


class Mistakes(NamedTuple):
    """How often or how far the model is wrong, and the commonest kinds."""

    summary: str
    kinds: list[str]


def wrong_classes(confused: Sequence[tuple[str, str]], judged: int) -> Mistakes:
    """Count the pairs of a wrong answer and its truth, among so many rows with a true class."""
    kinds = Counter(confused)
    listed = kinds.most_common(_MOST_KINDS)
    lines = [
        f"{words.count(count, 'row')}: it predicts {answer}, and the truth is {truth}"
        for (answer, truth), count in listed
    ]
    if rest := len(confused) - sum(count for _, count in listed):
        others = words.count(len(kinds) - len(listed), "other kind")
        lines.append(f"{words.count(rest, 'row')}: {others} of mistake")
    rows = words.count(judged, "row")
    summary = f"The model is wrong about {len(confused):,} of the {rows} with a true answer."
    return Mistakes(summary, lines)


def wrong_values(cases: Sequence[Case]) -> Mistakes | None:
    """Compare the predictions of one numeric target with its true values."""
    promise, *others = cases[0].findings.proved.claim.promises
    known = [case for case in cases if case.truth is not None]
    if others or promise.kind != "value" or not known:
        return None
    predicted, actual = (side[:, 0] for side in _values(known))
    own = measure(promise)
    most = words.shortened(np.abs(predicted - actual).max(), ROUND_CEILING)
    balance = Balance.of(predicted, actual).text(own)
    return Mistakes(f"{_typical(known)}, and by at most {own.quantity(most)}. {balance}", [])


def expected_error(cases: Sequence[Case]) -> str:
    """Tell the reader of one row how far a predicted value tends to be from the truth."""
    if cases[0].findings.proved.claim.promises[0].kind != "value":
        return ""
    known = [case for case in cases if case.truth is not None]
    if not known:
        return "This report has no true values, so it cannot tell."
    alike = " Each row counts alike." if in_use().weight else ""
    offset = " All are predicted with that one offset." if in_use().offset else ""
    return f"{_typical(known)}.{alike}{offset} If it was trained on them, expect more for new rows."


def _typical(known: Sequence[Case]) -> str:
    promises = known[0].findings.proved.claim.promises
    predicted, actual = _values(known)
    medians = np.median(np.abs(predicted - actual), axis=0)
    sizes = [measure(p).rounded(x, 3) for p, x in zip(promises, medians, strict=True)]
    if len(promises) > 1:
        sizes = [f"{x} for {output_title(p)}" for p, x in zip(promises, sizes, strict=True)]
    return (
        f"On this report's {words.count(len(known), 'row')} with a true value, the model is "
        f"typically off by {words.series(sizes)} (the median)"
    )


def _values(known: Sequence[Case]) -> tuple[np.ndarray, np.ndarray]:
    """Return the predictions and the true values, with a column for each target."""
    predicted = np.vstack([case.findings.proved.prediction for case in known])
    return predicted, np.vstack([case.truth for case in known])
