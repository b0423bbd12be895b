"""Which columns and concepts a batch of results uses, for each outcome."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._methods.counterfactuals.result import Counterfactual
from whytree._proofs.rule import Rule
from whytree._statements import claims as claim_text
from whytree._statements.claims import Promise

MOST_NAMES = 12
MOST_OUTCOMES = 7
_LEADING = 3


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
    shown = sorted((outcome for outcome, _ in rows.most_common(MOST_OUTCOMES)), key=in_order)
    ordered = [list(dict.fromkeys(names)) for names in used]
    anywhere, early = (
        Counter(
            (name, outcome)
            for held, names in zip(outcomes, ordered, strict=True)
            for name in names[:most]
            for outcome in held
        )
        for most in (None, _LEADING)
    )
    shares = {
        name: [Share(anywhere[name, o] / rows[o], early[name, o] / rows[o]) for o in shown]
        for name in dict.fromkeys(name for name, _ in anywhere)
    }
    top = sorted(shares, key=lambda name: -sum(map(sum, shares[name])))[:MOST_NAMES]
    cuts = (len(top), len(shares), "most used"), (len(shown), len(rows), "commonest answers")
    notes = [f"The {n} {which} of {total} are shown." for n, total, which in cuts if n < total]
    return Usage([(o, rows[o]) for o in shown], {words.name(n): shares[n] for n in top}, notes)


def summary(results: Sequence[Any]) -> str:
    """Say how many results there are of each status."""
    counts = Counter(result.status for result in results if hasattr(result, "status"))
    listed = ", ".join(f"{n:,} {status}" for status, n in counts.most_common())
    rows = words.count(len(results), "row")
    return f"{rows}: {listed}." if listed else f"{rows}."


def columns_of(result: Any) -> list[str]:
    """List the columns that a rule, a counterfactual or a path summary speaks of."""
    if isinstance(result, Rule):
        return [condition.feature for condition in result.conditions]
    if isinstance(result, Counterfactual):
        return [change.feature for change in result.changes]
    return [condition.feature for path in result.paths for condition in path.conditions]


def outcomes_of(results: Sequence[Any]) -> list[list[str]]:
    """Name each result's outcomes: its class, its labels, or the third that its number is in."""
    first = results[0] if results else None
    if isinstance(first, Rule) and first.claim.promises[0].kind == "class":
        return [_claimed(rule.claim.promises) for rule in results]
    answers = [
        r.original_prediction if isinstance(r, Counterfactual) else r.prediction for r in results
    ]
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
    outputs = [words.name(promise.output_name) for promise in promises]
    if all(label in (0, 1) and not names.get(label) for label in labels):
        return [o for o, label in zip(outputs, labels, strict=True) if label] or ["no label"]
    return [f"{output} = {text}" for output, text in zip(outputs, texts, strict=True)]


def _claimed(promises: Sequence[Promise]) -> list[str]:
    return classes(promises, [p.label for p in promises], {p.label: p.label_name for p in promises})


def _bare(answer: Any) -> str:
    return words.name(answer) if isinstance(answer, str) else claim_text.answer(answer)


_THIRDS = ("low", "middle", "high")


def _thirds(numbers: list[float]) -> list[list[str]]:
    cuts = [float(f"{cut:.3g}") for cut in np.quantile(numbers, [1 / 3, 2 / 3])]
    low, high = map(words.number, cuts)
    ranges = f"under {low}", f"{low} to {high}", f"{high} or more"
    return [[f"{_THIRDS[i]}: {ranges[i]}"] for i in np.searchsorted(cuts, numbers, "right")]


def in_order(outcome: str) -> tuple[int, str]:
    """Return a key that sorts thirds from low to high, and other outcomes by name."""
    third = outcome.partition(":")[0]
    return _THIRDS.index(third) if third in _THIRDS else len(_THIRDS), outcome
