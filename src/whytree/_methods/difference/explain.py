"""Share the gap between two tables' mean scores among the columns."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy.sparse
from scipy import stats

from whytree import _words as words
from whytree._columns.observed import FEW_ROWS
from whytree._columns.tables import has_names, spread_over
from whytree._errors import InputError
from whytree._methods.difference.moves import Sample, Shifts
from whytree._methods.difference.options import DifferenceOptions
from whytree._methods.difference.result import MOST_CARRIERS, Difference, GapPart, Group
from whytree._models.context import Context, sampled_sums
from whytree._models.outputs import ClassOutput
from whytree._models.rows import ParsedRows, read_row, read_table
from whytree._proofs.contributions import Baseline, Game
from whytree._proofs.groups import grouped, trusted
from whytree._types import Row, Table

_TALLY_WORK = 10**9  # leaves times the rows of one table: a few seconds
_WALK_WORK = 10**7  # trees times pairs of rows, where the trees are too deep for a tally
_LEAST_SAMPLE = 200
_CURVE_ROWS = 2000  # of the second table, to see which of its values raise the score
_SPREAD_ROWS = 1000
_MOST_BROKEN = 3  # parts that are told for a break alone
_NOISE = 1e-12  # a difference this small beside the scores is rounding
_PLACES = ("first", "second")


def difference(
    context: Context, options: DifferenceOptions, first: "Table | Row", second: "Table | Row"
) -> Difference:
    """See `Explainer.difference`."""
    tables = [_as_table(context, *pair) for pair in zip((first, second), _PLACES, strict=True)]
    for table in tables:
        context = trusted(context, table)
    context = grouped(context)
    game = Game.of(context, options)
    rows = [_read(game, *pair) for pair in zip(tables, _PLACES, strict=True)]
    names = options.names or [
        f"the {place} {'row' if len(own) == 1 else 'table'}"
        for place, own in zip(_PLACES, rows, strict=True)
    ]
    scores = [game.scale.of(game.sums(own.points)) for own in rows]
    noise = _NOISE * max(np.abs(own).max() for own in scores)

    chosen, reference, baseline = _within_budget(game, rows[1], scores)
    values = baseline.values(rows[0].points[chosen])
    contributions = _without_noise(values.mean(axis=0), noise)
    gap = _without_noise(contributions.sum(), noise)

    seen = spread_over(reference, min(len(chosen), _CURVE_ROWS))
    samples = (
        Sample(words.name(names[0]), rows[0], chosen, values),
        Sample(words.name(names[1]), rows[1], seen, baseline.values(rows[1].points[seen])),
    )
    order = np.argsort(-np.abs(contributions), kind="stable").tolist()
    shifts = Shifts(game, samples)
    with_break = set(game.players.of_column[list(shifts.breaks)].tolist())
    broken = [i for i in order if i in with_break][:_MOST_BROKEN]
    told = {*broken, *(i for i in order[:MOST_CARRIERS] if contributions[i])}
    moves = tuple(shifts.describe(i, contributions[i]) if i in told else "" for i in order)
    personal = min(map(len, rows)) < FEW_ROWS
    background = sampled_sums(context, game.time, _SPREAD_ROWS, weighted=True)[1]
    return Difference(
        gap=float(gap),
        margin=_margin(scores),
        first=_group(game, names[0], rows[0], len(chosen)),
        second=_group(game, names[1], rows[1], len(reference)),
        score_name=game.score_name,
        subject=game.quantity.subject,
        by=options.by,
        fingerprint=game.ensemble.fingerprint,
        _parts=tuple(GapPart(game.players.names[i], float(contributions[i])) for i in order),
        _moves=() if personal else moves,
        _row_moves=moves if personal else (),
        _answer_name=game.answer_name,
        _classes=tuple(context.class_names.get(one, one) for one in game.output.classes),
        _cut_off=getattr(game.output, "threshold", None),
        _spread=float(game.scale.of(background).std()),
        _notes=(*game.notes, *context.dictionary.notes(of_background=False)),
        _broken=tuple(game.players.names[i] for i in broken) or None,
    )


def _as_table(context: Context, given: "Table | Row", place: str) -> Table:
    """Return a table as it is, and a row as a table of one."""
    if has_names(given) or scipy.sparse.issparse(given):
        return given
    if not isinstance(given, pd.Series | Mapping) and np.asarray(given, object).ndim != 1:
        return given
    try:
        row = read_row(context, given, probabilities=True)
    except InputError as error:
        raise InputError(f"In the {place} row: {error}") from error
    return context.ensemble.row_frame(row.values)


def _read(game: Game, table: Table, place: str) -> ParsedRows:
    try:
        rows, _ = read_table(game.context, table, bool(game.output.probabilities))
    except InputError as error:
        raise InputError(f"In the {place} table: {error}") from error
    if not len(rows):
        raise InputError(f"The {place} table has no rows.")
    return rows


def _within_budget(
    game: Game, second: ParsedRows, scores: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, Baseline]:
    """Return the positions of the rows to use in each table, and the second's as a baseline."""
    trees = game.ensemble.trees
    most = max(2 * _TALLY_WORK // len(trees.nodes), _LEAST_SAMPLE)
    chosen, reference = (_across_scores(own, most) for own in scores)
    baseline = game.against(second.points[reference])
    if baseline.shapley.tally is None or baseline.used_rows < len(reference):
        pairs = _WALK_WORK // len(trees.roots)
        fewest = min(len(chosen), len(reference), math.isqrt(pairs))
        most = min(max(pairs // fewest, _LEAST_SAMPLE), most)
        chosen = _across_scores(scores[0], most)
        if baseline.used_rows < len(reference):
            most = min(most, baseline.used_rows)
        reference = _across_scores(scores[1], most)
        baseline = game.against(second.points[reference])
    return chosen, reference[baseline.shapley.rows], baseline


def _across_scores(scores: np.ndarray, most: int) -> np.ndarray:
    """Take the middle row of each of so many slices by score, which keeps the mean very close."""
    count = min(len(scores), most)
    middles = (2 * np.arange(count) + 1) * len(scores) // (2 * count)
    return np.argsort(scores, kind="stable")[middles]


def _without_noise(values: np.ndarray, noise: float) -> np.ndarray:
    return np.where(np.abs(values) > noise, values, 0.0)


def _margin(scores: list[np.ndarray]) -> float | None:
    """Return half the width of a cautious 95% interval for the gap.

    A few rows may look alike by luck, so neither table counts as less varied than both together.
    """
    fewest = min(map(len, scores))
    if fewest == 1:
        return None
    together = np.concatenate(scores).var(ddof=1)
    variance = sum(max(own.var(ddof=1), together) / len(own) for own in scores)
    return float(stats.t.ppf(0.975, fewest - 1) * math.sqrt(variance))


def _group(game: Game, name: str, rows: ParsedRows, used_rows: int) -> Group:
    """Ask the live model about all the rows."""
    data = game.ensemble.schema.as_input(rows.values)
    mean = None
    if game.answer_name is not None:
        mean = float(game.quantity.live(data, rows.points).mean())
    counts = []
    if isinstance(game.output, ClassOutput):
        answers = game.ensemble.live.answers(data)[game.place].tolist()
        counts = [answers.count(label) for label in game.output.classes]
    return Group(name, len(rows), used_rows, mean, tuple(counts))
