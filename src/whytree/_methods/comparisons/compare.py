"""What a newer model does differently on the rows of a table."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, logit, ndtr

from whytree import _words as words
from whytree._columns.tables import plain
from whytree._errors import InputError
from whytree._methods.comparisons.findings import (
    ChangeFindings,
    Moves,
    OneCutOff,
    Outcome,
    Swap,
    ways,
)
from whytree._methods.comparisons.moves import Attribution
from whytree._methods.comparisons.options import CompareOptions
from whytree._methods.comparisons.result import Comparison
from whytree._methods.comparisons.sides import Answers, Entrant, Side, predicted
from whytree._methods.segments.labels import changed_segments, directions
from whytree._methods.segments.segment import Subject
from whytree._models.context import Context
from whytree._models.importing.codes import with_codes
from whytree._models.quantity import checked_tolerance
from whytree._proofs.groups import grouped, grouped_for_table
from whytree._proofs.questions import Question, default_tolerance, truths
from whytree._proofs.written import named_quantities
from whytree._statements.claims import Promise
from whytree._types import Label, Table

_EXPLAINED = 6  # directions, the commonest first
_NEAR = 0.1  # of the way from a cut-off to the nearer of 0 and 1; or between the two best classes
_TIE = 1e-6  # libraries round a probability that lies on the cut-off either way
_SCALES = {"log-odds": logit, "probability": float}  # of a score, from a probability
_FEWEST_ERRORS = 10  # from which the normal curve will do for a sum of differences


def compare(own: Context, options: CompareOptions, X: Table, other: Entrant) -> Comparison:
    """See `Explainer.compare`."""
    pair = [Entrant(own, X), other]
    older, newer = pair if options.other_is == "newer" else pair[::-1]
    entrants = {"older": older, "newer": newer}
    sides = _sides(own, options, entrants)
    first = next(iter(sides.values()))  # which spells the classes
    answers = []
    for which, entrant in entrants.items():
        with _naming(which):
            if which in sides:
                answers.append(sides[which].answers(first.classes))
            else:
                answers.append(predicted(*entrant, options.other_threshold, first))
    before, after = (one.given for one in answers)
    about = first.quantity.subject
    tolerance = _tolerance(options.tolerance, [*sides.values()])
    if first.classes:
        about = Promise("class", about.output, about.output_name)

    def differ(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return np.asarray(old != new if tolerance is None else np.abs(new - old) > tolerance, bool)

    def replayed(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return differ(sides["older"].replayed(old), sides["newer"].replayed(new))

    changed = differ(before, after)
    margin, near = _nearness(answers, first.classes)
    details = _probabilities(answers, first.classes)
    losses = None
    if options.y is not None:
        mine = sides["older" if options.other_is == "newer" else "newer"]
        details["true"] = _truths(mine, options, X)
        losses = _losses(details["true"], before, after, bool(first.classes))
    alike = None if margin is None else _one_cut_off(answers, first.classes, details.get("true"))
    attribution = Attribution(sides)
    by_direction = _by_direction(ways(before[changed], after[changed], tolerance), changed)
    swaps = []
    for place, ((was, now), rows) in enumerate(by_direction.items()):
        counts = () if near is None else tuple(np.bincount(near[rows], minlength=3).tolist())
        outcome = None if losses is None else _outcome(losses[rows])
        moves = attribution.moves(rows, was, now) if place < _EXPLAINED else ()
        if alike is not None:
            moves = tuple(_with_cut_off(one, alike, now == first.classes[1]) for one in moves)
        swaps.append(Swap(was, now, len(rows), counts, outcome, moves))
    findings = ChangeFindings(
        tuple(swaps),
        margin,
        first.classes,
        None if losses is None else _outcome(losses),
        None if losses is None else _chance(losses, bool(first.classes)),
        len(attribution.reference),
        attribution.notes,
        one_cut_off=alike,
    )
    names = _class_names(sides)
    models = [(side.context, side.rows) for side in sides.values()]
    moved = directions([*map(plain, before)], [*map(plain, after)], bool(first.classes))
    drawn = replayed if len(sides) == 2 else None
    subject = Subject("change", None, tolerance, about.output_name, tuple(names.items()))
    offsets = tuple(
        sides[one].context.dictionary.offset if one in sides else None for one in entrants
    )
    return Comparison(
        segments=changed_segments(models, X, subject, changed, moved, drawn),
        changed=changed,
        before=before,
        after=after,
        index=first.labels,
        subject=about,
        tolerance=tolerance,
        unit=first.quantity.unit,
        fingerprints=(_fingerprint(older), _fingerprint(newer)),
        _models=(_described(older), _described(newer)),
        _shifts=_shifts(swaps),
        _shifted_rows=sum(swap.moves[0].rows for swap in swaps if swap.moves),
        _cut_offs=tuple(one.threshold for one in answers),
        _offsets=offsets if any(offsets) else None,
        _class_names=names,
        _findings=findings,
        _details=pd.DataFrame(details) if details else None,
    )


@contextmanager
def _naming(which: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"For the {which} model: {error}") from error


def _sides(own: Context, options: CompareOptions, entrants: dict[str, Entrant]) -> dict[str, Side]:
    """Read the table for each model whose trees are known, the older first."""
    read = {
        which: Entrant(_declared_like(own, model), table)
        for which, (model, table) in entrants.items()
        if isinstance(model, Context)
    }
    # Columns are matched by name, so a group of dummies is joined on both sides or on neither.
    apart = [
        one.name for each in read.values() for one in grouped_for_table(*each).ensemble.columns
    ]
    sides: dict[str, Side] = {}
    for which, (model, table) in read.items():
        context = grouped(model, apart)
        quantity = named_quantities(Question.about(context, options), None)[0]
        with _naming(which):
            sides[which] = Side.of(context, quantity, table, sides.get("older"))
    return sides


def _declared_like(own: Context, other: Context) -> Context:
    if other.dictionary.columns or not own.dictionary.columns:
        return other
    coded = with_codes(other.ensemble, {one.name: one for one in own.dictionary.columns})
    dictionary = replace(own.dictionary, offset=other.dictionary.offset)
    return replace(other, ensemble=coded, dictionary=dictionary)


def _class_names(sides: dict[str, Side]) -> dict[Any, str]:
    """Take the names from whichever model has any."""
    for side in sides.values():
        if names := side.context.class_names:
            return {side.spelling[label]: names[label] for label in names if label in side.spelling}
    return {}


def _fingerprint(entrant: Entrant) -> str:
    return entrant.model.ensemble.fingerprint if isinstance(entrant.model, Context) else ""


def _described(entrant: Entrant) -> str:
    if not isinstance(entrant.model, Context):
        return type(entrant.model).__name__
    ensemble = entrant.model.ensemble
    trees = words.count(len(ensemble.trees.roots), "tree")
    columns = words.count(len(ensemble.given_names), "column")
    return f"{ensemble.model_name} with {trees}, on {columns}"


def _tolerance(given: float | None, sides: list[Side]) -> float | None:
    about = sides[0].quantity.subject
    if sides[0].classes:
        if given is not None:
            raise InputError("tolerance is for numeric outputs. Classes are compared as they are.")
        return None
    if given is None:
        given = default_tolerance(sides[0].context, about.output, about.time)
    return checked_tolerance(given, [side.quantity for side in sides])


def _by_direction(
    each: list[tuple[Any, Any]], changed: np.ndarray
) -> dict[tuple[Any, Any], np.ndarray]:
    """Return the positions of each direction's rows, the commonest direction first."""
    found = defaultdict(list)
    for way, row in zip(each, np.flatnonzero(changed), strict=True):
        found[way].append(row)
    return {way: np.array(found[way]) for way in sorted(found, key=lambda way: -len(found[way]))}


def _nearness(
    answers: list[Answers], classes: tuple[Label, ...]
) -> tuple[float | None, np.ndarray | None]:
    """Return what counts as near the cut-off, and in how many of the models each row lies so."""
    gaps = []
    for given, chances, _, cut in answers:
        if chances is None:
            return None, None
        if len(classes) == 2:
            gap = np.where(given == classes[1], 1, -1) * (chances[:, 1] - cut)
        else:
            chosen = given[:, None] == np.array(classes, object)
            gap = chances[chosen] - np.where(chosen, 0, chances).max(axis=1)
        if (gap < -_TIE).any():  # it decides in some other way, so its cut-off is not known
            return None, None
        gaps.append(gap)
    room = min(min(one.cut, 1 - one.cut) for one in answers) if len(classes) == 2 else 1
    margin = float(f"{_NEAR * room:.2g}")
    return margin, (np.array(gaps) <= margin + _TIE * margin).sum(axis=0)


def _one_cut_off(
    answers: list[Answers], classes: tuple[Label, ...], true: np.ndarray | None
) -> OneCutOff | None:
    """Tell a change of model from a change of cut-off, by giving the older the newer's."""
    older, newer = answers
    if len(classes) != 2 or older.chances is None or abs(older.cut - newer.cut) <= _TIE:
        return None
    chance = older.chances[:, 1]
    by_majority = newer.threshold is None and newer.cut == 0.5  # where a tie goes to the first
    second = chance > newer.cut if by_majority else chance >= newer.cut
    given = np.array(classes, object)[second.astype(int)]
    outcome = None if true is None else _outcome(_losses(true, given, newer.given, True))
    return OneCutOff(older.cut, newer.cut, int((given != newer.given).sum()), outcome)


def _with_cut_off(moves: Moves, alike: OneCutOff, to_second: bool) -> Moves:
    """Count a lower cut-off as a rise of every score, which comes to the same."""
    scale = _SCALES.get(moves.unit)
    if moves.of != "change" or scale is None:
        return moves
    drop = float(scale(alike.older) - scale(alike.newer))
    return moves._replace(cut_off=drop if to_second else -drop)


def _probabilities(answers: list[Answers], classes: tuple[Label, ...]) -> dict[str, np.ndarray]:
    """Return each model's probability of the second class or, among more, of the new answer."""
    after = answers[1].given
    shown = 1 if len(classes) < 3 else [classes.index(label) for label in after]
    return {
        f"probability_{when}": one.chances[np.arange(len(after)), shown]
        for when, one in zip(("before", "after"), answers, strict=True)
        if one.chances is not None
    }


def _truths(side: Side, options: CompareOptions, X: Table) -> np.ndarray:
    if side.quantity.output.kind in ("risk", "survival"):
        raise InputError("A survival model has no true answer for each row, so leave y out.")
    question = Question.about(side.context, options)
    found = truths(question, options.y, X, len(side.rows))
    return np.array([side.spelling.get(true, true) for true in found], object)


def _losses(true: np.ndarray, before: np.ndarray, after: np.ndarray, classes: bool) -> np.ndarray:
    """Return (rows, models): 1 for a wrong class, or the absolute error. NaN is not known."""
    given = np.column_stack([before, after])
    if classes:
        return np.where(pd.isna(true)[:, None], np.nan, (given != true[:, None]).astype(float))
    return np.abs(given - true.astype(float)[:, None])


def _outcome(losses: np.ndarray) -> Outcome:
    return Outcome(int((~np.isnan(losses[:, 0])).sum()), *np.nansum(losses, axis=0).tolist())


def _chance(losses: np.ndarray, classes: bool) -> float:
    """Return how often the totals would differ so much if a coin gave each row's gain its sign."""
    gains = np.nan_to_num(losses[:, 0] - losses[:, 1])
    gains = gains[gains != 0]
    if classes and len(gains):  # McNemar's exact test
        return min(2 * float(bdtr(min((gains > 0).sum(), (gains < 0).sum()), len(gains), 0.5)), 1.0)
    if len(gains) < _FEWEST_ERRORS:
        return 1.0
    return 2 * float(ndtr(-abs(gains.sum()) / np.linalg.norm(gains)))


def _shifts(swaps: list[Swap]) -> dict[str, float]:
    """Return each column's mean absolute change over the explained rows of all directions."""
    changes = [(swap, moves) for swap in swaps for moves in swap.moves if moves.of == "change"]
    rows = sum(swap.rows for swap, _ in changes)
    shifts: dict[str, float] = defaultdict(float)
    for swap, moves in changes:
        for one in moves.columns:
            size = (one.rises * one.rise - one.falls * one.fall) / moves.rows
            shifts[one.name] += size * swap.rows / rows
    return dict(Counter(shifts).most_common())
