"""How a model works: each column's effect, and those of pairs."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TypeVar, cast

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from whytree import _words as words
from whytree._columns.meanings import Worded, in_use, meaning
from whytree._columns.observed import Distribution, Observed, nameable
from whytree._columns.weights import variance
from whytree._errors import InputError
from whytree._methods.checks.monotone import brief_monotone
from whytree._methods.effects.options import EffectsOptions
from whytree._methods.effects.result import CellEffects, Effect, Effects, Interaction
from whytree._methods.effects.study import Study
from whytree._methods.effects.wording import Band, Direction, Disagreement, PairExample, Terms
from whytree._models.context import Context
from whytree._models.regions import region_of
from whytree._models.rows import ParsedRows, read_table
from whytree._proofs.contributions import Game
from whytree._proofs.groups import grouped_for_table
from whytree._render.strips import NO_BACKGROUND
from whytree._types import Table

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_ROUNDING = 1e-9  # relative
_STORED_PAIRS = 10
_SLIGHT = 0.1  # of the rows' mean move: a row that moves less counts neither way
_SPREAD = (0.1, 0.9)


class OnDemand(Worded, Mapping[K, V]):
    """Values that are worked out when first asked for, also for keys that it does not list."""

    def __init__(self, listed: Iterable[K], build: Callable[[K], V]) -> None:
        self._listed = list(listed)
        self._build = cache(build)

    def __getitem__(self, key: K) -> V:
        return self._build(key)

    def __iter__(self) -> Iterator[K]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the listed values, and so neither the model nor the rows."""
        return dict, (dict(self),)


def effects(context: Context, options: EffectsOptions, X: "Table | None") -> Effects:
    """See `Explainer.effects`."""
    joined = grouped_for_table(context, X)
    game = Game.of(joined, options)
    rows = ParsedRows.background(joined.ensemble) if X is None else read_table(joined, X)[0]
    if len(rows) == 0:
        raise InputError("X has no rows. Pass some, or leave it out to use the background.")
    study = Study(game, rows)
    scores = game.scale.of(game.sums(study.rows.points[study.scored]))
    noise = _ROUNDING * np.abs(scores).max()
    pairs = {pair: size for pair, size in study.strengths().items() if size > noise}
    pairs = dict(sorted(pairs.items(), key=lambda item: -item[1]))
    alone = {}
    rest = scores.copy()
    for name in study.names:
        separate = study.separate(name)
        alone[name] = variance(separate, study.rows.sizes)
        rest -= separate[study.scored]
    variances = alone.copy()
    for (first, second), size in pairs.items():
        variances[first] += size**2
        variances[second] += size**2
    importance = pd.Series(variances) ** 0.5
    importance = importance.where(importance > noise, 0.0)
    importance = importance.sort_values(ascending=False, kind="stable")
    terms = _terms(study, len(rows))
    fit = cache(partial(_table_fit, study, terms, importance.index[importance > 0]))

    def effect_of(name: str) -> Effect:
        partner = None
        if 2 * alone[name] < importance[name] ** 2:
            partner = next(a if b == name else b for a, b in pairs if name in (a, b))
        return _effect(context, study, terms, name, partner)

    return Effects(
        additive_share=max(1 - float(rest.var() / scores.var()), 0.0) if np.ptp(scores) else 1.0,
        fingerprint=game.ensemble.fingerprint,
        _importance=tuple(importance.items()),
        _strengths=tuple((*pair, size) for pair, size in pairs.items()),
        _spread=float(scores.std()),
        _terms=terms._replace(notes=(*_sample_note(study), *terms.notes)),
        _table=cast("dict[str, float]", OnDemand(["base", "error"], lambda key: fit()[key])),
        _effects=OnDemand(importance.index, effect_of),
        _pairs=OnDemand(list(pairs)[:_STORED_PAIRS], partial(_interaction, study, terms)),
    )


def _table_fit(study: Study, terms: Terms, names: Iterable[str]) -> dict[str, float]:
    """Return the base that gives the bands' table the model's total, and how far off it then is.

    The mean score would not do: where columns are correlated, their effects do not average to 0.
    """
    scores = study.game.scale.of(study.game.sums(study.rows.points))
    table = np.zeros(len(scores))
    for name in names:
        table += study.band_effects(name)[study.bands(name).of_row]
    if terms.kind == "ratio":
        base = logsumexp(scores, b=study.sizes) - logsumexp(table, b=study.sizes)
        errors = np.expm1(base + table - scores)
    else:
        base = np.average(scores - table, weights=study.sizes)
        errors = base + table - scores
    return {"base": float(base), "error": float(np.quantile(abs(errors[study.scored]), 0.9))}


def _sample_note(study: Study) -> list[str]:
    paired = len(study.counted_strengths.rows)
    if paired >= study.sizes.sum():
        return []
    share = f", and the explained share is measured on {len(study.scored):,}"
    share = share if len(study.scored) < study.sizes.sum() else ""
    return [f"Pairs are ranked on a sample of {study.count(paired)}{share}."]


def _terms(study: Study, given_rows: int) -> Terms:
    game = study.game
    notes = []
    if not game.scale.additive:
        notes.append(
            "The model's answer is no plain sum of its trees. Ranks, shares and effects are those "
            "of a weighted sum of them, which it follows only roughly."
        )
    if (used := len(study.dependence.rows)) < given_rows:
        notes.append(f"A sample of {used:,} of the {given_rows:,} rows stands in for them.")
    if study.ranked:
        notes.append("Ranks order the rows by the effect of their values, the lowest first.")
    if study.tied:
        names = [in_use().player(name, game.by).title for name in study.tied]
        listed = words.series(names) if len(names) <= 5 else f"{len(names)} of them"
        notes.append(
            f"Some columns are derived, so the effects of {listed} are estimates, from "
            f"{study.count(len(study.sample))} with a few values tried in each. Their "
            "pairs were sought only among the strongest."
        )
    if study.rejected:
        notes.append("Where a step refuses a changed row, that row counts as unchanged.")
    weighted = study.rows.sizes is not None
    ratio = game.scale.multiplies and not game.quantity.is_share
    return Terms(
        score=game.score_name,
        answer=game.answer_name or game.score_name,
        kind="ratio" if ratio else "share" if game.quantity.is_share else "number",
        by=game.by,
        rows=len(study.rows),
        sampled=None if (game.score_is_answer or ratio) and not study.tied else len(study.sample),
        base=float(study.dependence.mean),
        notes=(*notes, *in_use().notes(of_background=weighted)),
        weighted=weighted or None,
    )


def _effect(context: Context, study: Study, terms: Terms, name: str, partner: str | None) -> Effect:
    sweep = study.sweep(name)
    banding = study.bands(name)
    counts = np.bincount(banding.of_row)
    sizes = np.bincount(banding.of_row, study.sizes)
    weights = np.zeros((sweep.scores.shape[1], len(counts)))
    np.add.at(weights, (sweep.places, banding.of_row), study.sizes / sizes[banding.of_row])
    answers = sweep.answers @ weights  # (sample, bands)
    effects = study.band_effects(name)
    exact = study.game.score_is_answer and not study.tied
    means = terms.base + effects if exact else answers.mean(axis=0)
    offsets = sweep.scores - sweep.scores.mean(axis=0)  # how each row differs from the mean curve
    held = np.bincount(sweep.places, study.sizes)
    offsets -= np.average(offsets, axis=1, weights=held, keepdims=True)
    lows, highs = effects + np.quantile(offsets @ weights, _SPREAD, axis=0)
    figures = [column.tolist() for column in (counts, effects, means, lows, highs)]
    if terms.weighted:
        figures.append((sizes / sizes.sum()).tolist())
    direction, caveats = _direction(context, study, name)
    order = None if direction is None else _order(study, name, banding.labels)
    if not (banding.edges or order):  # the proof says nothing of the values that are shown
        direction, caveats = None, ()
    return Effect(
        name=name,
        columns=tuple(study.ensemble.columns[i].name for i in study.members[name]),
        direction=direction,
        estimated=name in study.tied,
        _bands=tuple(map(Band, banding.labels, banding.names, *figures)),
        _edges=banding.edges,
        _curve=None if name in study.ranked else _curve(study, name, offsets),
        _disagreement=_disagreement(answers, sizes),
        _partner=partner,
        _caveats=caveats,
        _order=order,
        _terms=terms,
    )


def _curve(study: Study, name: str, offsets: np.ndarray) -> CellEffects:
    """Return a column's effect in each cell, without the cells of free text or identifiers."""
    [i] = study.members[name]
    column, cells = study.grid(name)
    effects = study.curve(name)
    spread = None
    rows = NO_BACKGROUND
    if column.numeric:  # a cell without rows takes after the next that has some
        nearest = np.unique(cells).searchsorted(np.arange(len(column.uppers)))
        spread = np.quantile(offsets, _SPREAD, axis=0).take(nearest, axis=1, mode="clip")
        own = study.rows
        seen = Observed.of(study.ensemble.columns[i], own.values[i], own.points[:, i], own.sizes)
        rows = Distribution(seen.edges, (), seen.heights, 0)
    public = nameable(column, study.ensemble.observed[i], study.rows.values[i])
    hidden = [cell for cell, x in enumerate(column.levels, len(column.uppers)) if not public(x)]
    if hidden or name in study.tied:  # the other values do not all act alike
        effects[column.unseen_cell : column.missing_cell] = np.nan
    return CellEffects(
        cuts=tuple(column.uppers[:-1].tolist()) if column.numeric else None,
        levels=tuple(filter(public, column.levels)),
        unseen=bool(column.unseen),
        spellings=column.spellings,
        effects=np.delete(effects, hidden),
        spread=spread,
        rows=rows,
    )


def _disagreement(answers: np.ndarray, counts: np.ndarray) -> Disagreement | None:
    """Count the rows that rise and that fall, between the two bands that set them most apart."""
    moves = answers[:, None, :] - answers[:, :, None]  # (sample, start, end)
    sizes = np.triu((moves**2).mean(axis=0) / np.add.outer(1 / counts, 1 / counts))
    start, end = np.unravel_index(sizes.argmax(), sizes.shape)
    move = moves[:, start, end]
    size = float(np.abs(move).mean())
    if size <= _ROUNDING * np.abs(answers).max():
        return None
    rises = float((move > _SLIGHT * size).mean())
    falls = float((move < -_SLIGHT * size).mean())
    return Disagreement(int(start), int(end), rises, falls)


def _direction(
    context: Context, study: Study, name: str
) -> tuple[Direction | None, tuple[str, ...]]:
    """Return the direction that a brief search proves, and what the proof leaves out.

    `context` has the dummies apart, so that no proof rests on a guess about them.
    """
    i = study.column_of(name)
    if i is None or name in study.tied or i not in study.ensemble.tested_columns:
        return None, ()
    column = study.ensemble.columns[i]
    intervals = np.unique(study.rows.points[:, i]) < len(column.uppers)
    answers = study.sweep(name).answers
    steps = np.diff(answers[:, intervals])
    noise = _ROUNDING * np.abs(answers).max()
    broken: dict[Direction, bool] = {
        "increasing": (steps < -noise).any(),
        "decreasing": (steps > noise).any(),
    }
    subject = study.game.quantity.subject
    verdicts = []
    # The values may have no order, the class no probability, or the model may have changed since.
    with suppress(InputError):
        study.ensemble.watch.check()
        untried = [way for way in broken if not broken[way]]
        verdicts = [brief_monotone(context, subject, column.name, way) for way in untried]
    standing = [verdict for verdict in verdicts if verdict.status != "refuted"]
    if len(standing) != 1 or standing[0].status != "proved":  # a level column is proved both ways
        return None, ()
    said = context.dictionary.offset_notes  # among the notes of every effect
    return standing[0].direction, tuple(x for x in standing[0].caveats if x not in said)


def _order(study: Study, name: str, labels: Sequence[str]) -> tuple[str, str] | None:
    """Name the ends of a proof along categories. A code or an unseen one has no place in it."""
    [i] = study.members[name]
    allowed = region_of(study.game.context, None, (), realistic=False).columns[i]
    column = allowed.column
    if column.numeric:
        return None
    placed = [meaning(column.name).exact(x) for x in allowed.order if x in column.levels]
    shown = [label for label in placed if label in labels]
    return (shown[0], shown[-1]) if len(shown) > 1 else None


def _interaction(study: Study, terms: Terms, pair: tuple[str, str]) -> Interaction:
    counts, table = study.pair_table(*pair)
    down, across = (pd.Index(study.bands(name).names, name=name) for name in pair)
    return Interaction(
        first=pair[0],
        second=pair[1],
        estimated=any(name in study.tied for name in pair),
        _table=pd.DataFrame(table, down, across),
        _counts=counts,
        _contrast=_contrast(study, terms, pair, counts, table),
        _terms=terms,
    )


def _contrast(
    study: Study, terms: Terms, pair: tuple[str, str], counts: np.ndarray, table: np.ndarray
) -> PairExample | None:
    """Find the two bands of each player that show most clearly what they do together.

    All four combinations must hold rows, and well-filled ones are preferred.
    """
    moves = table[None] - table[:, None]  # (start, end, the second's band)
    gaps = moves[..., None] - moves[..., None, :]
    rarity = 1 / np.maximum(counts, 1)
    rarity = rarity[None] + rarity[:, None]
    clarity = np.nan_to_num(np.abs(gaps)) / np.sqrt(rarity[..., None] + rarity[..., None, :])
    best = np.unravel_index(clarity.argmax(), clarity.shape)
    first, second = pair
    steps = sorted(map(int, best[:2]))
    cases = sorted(map(int, best[2:]))
    firsts = study.donors(first)[np.tile(steps, 2)]
    seconds = study.donors(second)[np.repeat(cases, 2)]
    sums = study.changed({first: firsts, second: seconds})
    scores = study.game.scale.of(sums).reshape(4, -1).mean(axis=1)
    if clarity[best] == 0 or abs(scores @ [1, -1, -1, 1]) <= _ROUNDING * np.abs(scores).max():
        return None
    means = study.answers(sums).reshape(4, -1).mean(axis=1)
    figures = (np.exp(scores - terms.base) if terms.kind == "ratio" else means).tolist()
    start, end = (study.bands(first).labels[band] for band in steps)
    here, there = (study.bands(second).labels[band] for band in cases)
    examples = ((here, figures[0], figures[1]), (there, figures[2], figures[3]))
    return PairExample(first, start, end, second, examples)
