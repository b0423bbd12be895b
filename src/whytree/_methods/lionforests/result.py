"""A rule made of a forest's own decision paths, and what it records of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._errors import InputError, listing
from whytree._options import check_choice
from whytree._proofs.rule import (
    IfThen,
    Rule,
    caveats_line,
    coverage,
    entries,
    if_then,
    notes,
    remarks,
)
from whytree._render.panel import Listing, Note, for_row
from whytree._statements.claims import given
from whytree._statements.conditions import Edit, old_and_new
from whytree._stored.codec import NOT_STORED, PERSONAL, Stored
from whytree._stored.values import Category, MalformedError, OneRow, Prediction

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Guarantee = Literal["sound", "quorum"]

_MOST_CATEGORIES = 5
_NOT_PROVED = {"refuted": "(Refuted.)", "unknown": "(Not proved.)"}


class CategoryChoices(NamedTuple):
    """The known categories of one column: those that the rule admits, and the others."""

    feature: str
    preserving: tuple[Category, ...]
    may_change: tuple[Category, ...]


@dataclass(frozen=True, kw_only=True)
class NearMiss:
    """The search for an input that meets all conditions but one, and gets another answer.

    Attributes
    ----------
    feature : str
        The column of the condition that is missed.
    status : {"found", "impossible", "unknown"}
        The live model confirmed such an input; it is proved that there is none; or neither.
    changes : tuple of Edit
        How the input differs from the explained row.
    prediction : object
        The live model's answer for it.
    row : DataFrame or None
        The input. It is stored only with `include_row`.
    """

    feature: str
    status: Literal["found", "impossible", "unknown"]
    changes: tuple[Edit, ...] = field(default=(), compare=False)
    prediction: Prediction = None
    row: Annotated[OneRow | None, Stored(personal=True, blank=True)] = field(
        default=None, compare=False
    )

    def _fault(self) -> str | None:
        complete = bool(self.changes) and self.prediction is not None
        return None if complete == (self.status == "found") else "a near miss belies its status"


class _StoredPath(NamedTuple):
    kept: bool
    lower: float | None
    upper: float | None
    numbers: bool  # whether it admits any
    admitted: list[int]  # places among the categories

    @property
    def ends(self) -> tuple[float, float]:
        """Its row of `PathRanges.ends`."""
        if not self.numbers:
            return np.nan, np.nan
        lower = -np.inf if self.lower is None else self.lower
        return lower, np.inf if self.upper is None else self.upper


class _StoredRanges(NamedTuple):
    categories: tuple[Any, ...]
    paths: list[_StoredPath]


@dataclass(frozen=True, eq=False)
class PathRanges:
    """What each path that tests one column admits there, before the reduction. For display only.

    A numeric column has `ends`, and a categorical one `categories` and `admitted`.
    """

    kept: np.ndarray  # (paths) whether the reduction kept the path
    ends: np.ndarray  # (paths, 2) infinite on an open side, and NaN if no number is admitted
    categories: tuple[Any, ...]  # the known ones, and the row's own; None for missing
    admitted: np.ndarray  # (paths, categories)

    def _to_stored(self) -> _StoredRanges:
        paths = [
            _StoredPath(
                kept,
                lower if np.isfinite(lower) else None,
                upper if np.isfinite(upper) else None,
                lower <= upper,
                np.flatnonzero(admitted).tolist(),
            )
            for kept, (lower, upper), admitted in zip(
                self.kept.tolist(), self.ends.tolist(), self.admitted, strict=True
            )
        ]
        return _StoredRanges(self.categories, paths)

    @classmethod
    def _from_stored(cls, stored: _StoredRanges) -> "PathRanges":
        categories, paths = stored
        admitted = np.zeros((len(paths), len(categories)), bool)
        for flags, path in zip(admitted, paths, strict=True):
            if not all(0 <= place < len(categories) for place in path.admitted):
                raise MalformedError("a path admits a category that its column lacks")
            flags[path.admitted] = True
        kept = np.array([path.kept for path in paths], bool)
        ends = np.array([path.ends for path in paths]).reshape(-1, 2)
        return cls(kept, ends, categories, admitted)


@dataclass(frozen=True, kw_only=True, repr=False)
class LionForestsRule(Rule):
    """The intersection of some of the paths that a row takes through a forest.

    It has all that a `Rule` has, and the following.

    Attributes
    ----------
    guarantee : {"sound", "quorum"}
        The test by which the kept paths were judged to be enough.
    steps : tuple of str
        The reductions that were tried, in order.
    n_trees : int
    n_voters : int or None
        The trees whose own answer is the claimed one. None for a numeric output.
    n_paths_before, n_paths : int
        The paths before and after the reduction.
    n_columns_before : int
        The columns that the paths tested before it.
    n_freed : int or None
        The columns that the kept paths test and the step "bound" took out of the rule, if any.
    local_error : float or None
        For a numeric output, how far the dropped trees can move it (the most, over several
        targets). Under "quorum" this is the published estimate, which is no bound. If columns
        were freed, it is the tolerance.
    alternatives : tuple
        For each categorical column, its `feature`, the `preserving` categories that the rule
        admits, and those that `may_change` the answer.
    near_misses : tuple of NearMiss, or None
        One for each condition, if they were asked for and the rule is proved.
    counterexample_prediction : object
        The live model's answer for `counterexample`, or None.
    """

    _method: ClassVar[str] = "lionforests"
    _statuses: ClassVar[tuple[str, ...]] = ("proved", "refuted", "unknown")

    guarantee: Guarantee
    steps: tuple[str, ...]
    n_trees: int
    n_paths_before: int
    n_paths: int
    n_columns_before: int
    n_voters: int | None
    local_error: float | None
    alternatives: tuple[CategoryChoices, ...]
    n_freed: Annotated[int | None, Stored(since=3, optional=True)] = None
    near_misses: Annotated[tuple[NearMiss, ...] | None, Stored(since=3, optional=True)] = None
    counterexample_prediction: Prediction = None
    _counterexample: Annotated[
        OneRow | None, Stored(personal=True, blank=True, after="alternatives")
    ] = field(default=None, compare=False)
    # The background row that it was made from, and how.
    _source_label: Annotated[object, NOT_STORED] = field(default=None, compare=False)
    _changes: Annotated[tuple[Edit, ...], NOT_STORED] = field(default=(), compare=False)
    # Like `_views`.
    _ranges: Annotated[tuple[PathRanges, ...], PERSONAL] = field(default=(), compare=False)

    @property
    def counterexample(self) -> pd.DataFrame | None:
        """For a refuted rule, one row that meets the conditions and breaks the claim."""
        return None if self._counterexample is None else self._counterexample.copy()

    def plot_paths(
        self,
        feature: str | None = None,
        *,
        kind: Literal["bars", "area"] = "bars",
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw what the paths admit in one column, with their intersection and the row.

        Parameters
        ----------
        feature : str, optional
            A column of the rule. By default the first.
        kind : {"bars", "area"}, default "bars"
            One bar for each path that tests the column, or how many of them admit each value.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        check_choice("kind", kind, ("bars", "area"))
        features = [condition.feature for condition in self.conditions]
        if not features:
            raise InputError("This rule has no conditions, so it has no ranges to draw.")
        if feature is not None and feature not in features:
            raise InputError(f"feature must be one of {listing(features)}, not {feature!r}.")
        if not self._ranges:
            raise InputError("This rule was stored without its paths. Use include_row=True.")
        from whytree._methods.lionforests.plot import ColumnPaths, draw_ranges

        place = 0 if feature is None else features.index(feature)
        paths = ColumnPaths(**vars(self._ranges[place]))
        return draw_ranges(self.conditions[place], paths, self._views[place], kind == "area", ax)

    def _wording(self) -> IfThen:
        """Word the rule, how far it can be trusted, and how it was reduced."""
        conditions = entries(self.conditions, self._views)
        lines = [*_outcome(self), *_reduction(self), *(_near_misses(self) or _alternatives(self))]
        warning = _NOT_PROVED.get(self.status) or caveats_line(self.caveats)
        return if_then(self.status, self.claim, conditions, lines, warning=warning)

    def _oldest_version(self, include_row: bool) -> int:
        """Version 3 adds two fields, and lets a refuted rule go without its counterexample."""
        if self.n_freed or self.near_misses is not None:
            return 3
        if self.status == "refuted" and (self._counterexample is None or not include_row):
            return 3
        return super()._oldest_version(include_row)

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        if fields["status"] == "refuted" and version < 3 and fields["_counterexample"] is None:
            raise MalformedError("it is refuted, but has no counterexample")

    def _fault(self) -> str | None:
        if self._ranges and len(self._ranges) != len(self._views):
            return "its paths do not match its conditions"
        if self.status == "refuted" and self.counterexample_prediction is None:
            return "it is refuted, but has no answer for its counterexample"
        return super()._fault()


def _outcome(rule: LionForestsRule) -> Sequence[Note]:
    """Write the status, with the counterexample of a refuted rule."""
    if rule.status == "proved":
        return notes(rule)
    status: Note = "Not proved: the search ended with neither a proof nor a counterexample."
    if rule.status == "refuted":
        found = f"Refuted: the model gives {given(rule.claim, rule.counterexample_prediction)}"
        status = f"{found} for an input that meets the conditions."
        if rule._source_label is not None:
            status = for_row(found, None, rule._source_label, rule._changes, discreet=True)
    return [status, coverage(rule), *remarks(rule)]


def _reduction(rule: LionForestsRule) -> list[str]:
    """Write the counts before and after, and a numeric output's local error."""
    paths = f"{rule.n_paths:,} of {words.count(rule.n_paths_before, 'path')}"
    freed = rule.n_freed or 0
    columns = f"{len(rule) + freed:,} of {words.count(rule.n_columns_before, 'column')}"
    line = f"LionForests kept {paths} and {columns}"
    if freed:
        return [f"{line}. The prover then showed that the rule can do without {freed:,} of those."]
    if rule.n_voters is not None:
        votes = f"{rule.n_voters:,} of {words.count(rule.n_trees, 'vote')}"
        return [f"{line}; this answer has {votes}."]
    error = words.rounded_up(rule.local_error or 0.0)
    if rule.guarantee == "quorum":
        return [f"{line}. Its published local error, which is no bound, is {error}."]
    return [
        f"{line}. The local error, the most that the other trees can move it, is about {error}."
    ]


def _alternatives(rule: LionForestsRule) -> list[str]:
    """Write the categories that may change the answer. The conditions give the others."""
    return [
        f"In {meaning(choices.feature).title}, {_some(choices)} may change the answer."
        for choices in rule.alternatives
        if choices.may_change
    ]


def _near_misses(rule: LionForestsRule) -> list[Note]:
    """Write what lies outside each condition."""
    if not rule.near_misses:
        return []
    items = [f"{meaning(one.feature).title}: {_outside(rule, one)}" for one in rule.near_misses]
    return [Listing("Outside one condition, while all the others hold:", items)]


def _outside(rule: LionForestsRule, miss: NearMiss) -> str:
    if miss.status == "impossible":
        return "the rule stays true if this condition alone is dropped (proved)"
    if miss.status == "unknown":
        return "no input that breaks the rule was found, but there may be one"
    new = [f"{meaning(one.feature).title} set to {old_and_new(one)[1]}" for one in miss.changes]
    return f"this row gets {given(rule.claim, miss.prediction)} with {words.series(new)}"


def _some(choices: CategoryChoices) -> str:
    names = [*map(meaning(choices.feature).exact, choices.may_change)]
    if len(names) > _MOST_CATEGORIES:
        names[_MOST_CATEGORIES - 1 :] = [f"{len(names) - _MOST_CATEGORIES + 1:,} others"]
    return words.series(names, "or")
