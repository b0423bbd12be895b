"""A rule made of a forest's own decision paths, and what it records of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._errors import InputError, listing
from whytree._methods.checks.verdict import for_row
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
from whytree._render.panel import Note
from whytree._statements.claims import given, load_prediction, stored_prediction
from whytree._statements.conditions import Edit
from whytree._stored import NONE, NUMBER, SCALAR, Fields, storable, stored_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Guarantee = Literal["sound", "quorum"]
GUARANTEES = ("sound", "quorum")
_COUNTS = ("n_trees", "n_paths_before", "n_paths", "n_columns_before")

_MOST_CATEGORIES = 5
_NOT_PROVED = {"refuted": "(Refuted.)", "unknown": "(Not proved.)"}


class CategoryChoices(NamedTuple):
    """The known categories of one column: those that every kept path admits, and the others."""

    feature: str
    preserving: tuple[Any, ...]
    may_change: tuple[Any, ...]

    def _stored(self) -> dict[str, Any]:
        return {
            "feature": self.feature,
            "preserving": [*map(storable, self.preserving)],
            "may_change": [*map(storable, self.may_change)],
        }

    @classmethod
    def _load(cls, stored: Fields) -> "CategoryChoices":
        lists = (stored.items(key, *SCALAR) for key in ("preserving", "may_change"))
        return cls(stored.get("feature", str), *lists)


@dataclass(frozen=True, eq=False)
class PathRanges:
    """What each path that tests one column admits there, before the reduction. For display only.

    A numeric column has `ends`, and a categorical one `categories` and `admitted`.
    """

    kept: np.ndarray  # (paths) whether the reduction kept the path
    ends: np.ndarray  # (paths, 2) infinite on an open side, and NaN if no number is admitted
    categories: tuple[Any, ...]  # the known ones, and the row's own; None for missing
    admitted: np.ndarray  # (paths, categories)

    def _stored(self) -> dict[str, Any]:
        paths = [
            {
                "kept": kept,
                "lower": lower if np.isfinite(lower) else None,
                "upper": upper if np.isfinite(upper) else None,
                "numbers": lower <= upper,
                "admitted": np.flatnonzero(admitted).tolist(),
            }
            for kept, (lower, upper), admitted in zip(
                self.kept.tolist(), self.ends.tolist(), self.admitted, strict=True
            )
        ]
        return {"categories": [*map(storable, self.categories)], "paths": paths}

    @classmethod
    def _load(cls, stored: Fields) -> "PathRanges":
        paths, categories = stored.children("paths"), stored.items("categories", *SCALAR, NONE)
        admitted = np.zeros((len(paths), len(categories)), bool)
        for flags, path in zip(admitted, paths, strict=True):
            places = path.items("admitted", int)
            if not all(0 <= place < len(categories) for place in places):
                raise path.error("a path admits a category that its column lacks")
            flags[list(places)] = True
        kept = np.array([path.get("kept", bool) for path in paths], bool)
        return cls(kept, np.array([*map(_load_ends, paths)]).reshape(-1, 2), categories, admitted)


def _load_ends(path: Fields) -> tuple[float, float]:
    if not path.get("numbers", bool):
        return np.nan, np.nan
    lower, upper = (path.get(key, *NUMBER, NONE) for key in ("lower", "upper"))
    return -np.inf if lower is None else float(lower), np.inf if upper is None else float(upper)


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
        The columns that the paths tested before it. Afterwards they test `len(rule)`.
    local_error : float or None
        For a numeric output, how far the dropped trees can move it (the most, over several
        targets). Under "quorum" this is the published estimate, which is no bound.
    alternatives : tuple
        For each categorical column, its `feature`, the `preserving` categories that every kept
        path admits, and those that `may_change` the answer.
    counterexample_prediction : object
        The live model's answer for `counterexample`, or None.
    """

    _method: ClassVar[str] = "lionforests"
    _statuses: ClassVar[tuple[str, ...]] = ("proved", "refuted", "unknown")

    guarantee: Guarantee
    steps: tuple[str, ...]
    n_trees: int
    n_voters: int | None
    n_paths_before: int
    n_paths: int
    n_columns_before: int
    local_error: float | None
    alternatives: tuple[CategoryChoices, ...]
    counterexample_prediction: Any = None
    _counterexample: pd.DataFrame | None = field(default=None, compare=False)
    # The background row that it was made from, and how. Neither is stored.
    _source_row: int | None = field(default=None, compare=False)
    _changes: tuple[Edit, ...] = field(default=(), compare=False)
    _ranges: tuple[PathRanges, ...] = field(default=(), compare=False)  # like `_views`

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

    def _wording(self) -> "IfThen":
        return wording(self)

    def _stored_extras(self, include_row: bool) -> dict[str, Any]:
        found = self._counterexample if include_row else None  # made from a background row
        return {
            "guarantee": self.guarantee,
            "steps": [*self.steps],
            **{name: getattr(self, name) for name in (*_COUNTS, "n_voters", "local_error")},
            "alternatives": [choices._stored() for choices in self.alternatives],
            "counterexample": None if found is None else stored_row(found),
            "counterexample_prediction": stored_prediction(self.counterexample_prediction),
            **({"ranges": [ranges._stored() for ranges in self._ranges]} if include_row else {}),
        }

    @classmethod
    def _load_extras(cls, stored: Fields) -> dict[str, Any]:
        ranges = stored.children("ranges") if "ranges" in stored.data else []
        if ranges and len(ranges) != len(stored.children("row")):
            raise stored.error("its paths do not match its conditions")
        return {
            "guarantee": stored.choice("guarantee", GUARANTEES),
            "steps": stored.items("steps", str),
            **{name: stored.get(name, int) for name in _COUNTS},
            "n_voters": stored.get("n_voters", int, NONE),
            "local_error": stored.get("local_error", *NUMBER, NONE),
            "alternatives": tuple(map(CategoryChoices._load, stored.children("alternatives"))),
            "_ranges": tuple(map(PathRanges._load, ranges)),
            **(_load_refutation(stored) if stored.get("status", str) == "refuted" else {}),
        }


def _load_refutation(stored: Fields) -> dict[str, Any]:
    fields = {"counterexample_prediction": load_prediction(stored, "counterexample_prediction")}
    if stored.data["version"] >= 3 and stored.get("counterexample", dict, NONE) is None:
        return fields
    row = stored.child("counterexample")
    values = {name: row.get(name, *SCALAR, NONE) for name in row.data}
    frame = pd.DataFrame([{n: np.nan if v is None else v for n, v in values.items()}])
    return fields | {"_counterexample": frame}


def wording(rule: LionForestsRule) -> IfThen:
    """Word the rule, how far it can be trusted, and how it was reduced."""
    return if_then(
        rule.status,
        rule.claim,
        entries(rule.conditions, rule._views),
        [*outcome(rule), *reduction(rule), *alternatives(rule)],
        warning=_NOT_PROVED.get(rule.status) or caveats_line(rule.caveats),
    )


def outcome(rule: LionForestsRule) -> Sequence[Note]:
    """Write the status, with the counterexample of a refuted rule."""
    if rule.status == "proved":
        return notes(rule)
    status: Note = "Not proved: the search ended with neither a proof nor a counterexample."
    if rule.status == "refuted":
        found = f"Refuted: the model gives {given(rule.claim, rule.counterexample_prediction)}"
        status = f"{found} for an input that meets the conditions."
        if rule._source_row is not None:
            status = for_row(found, rule._source_row, rule._changes, discreet=True)
    return [status, coverage(rule), *remarks(rule)]


def reduction(rule: LionForestsRule) -> list[str]:
    """Write the counts before and after, and a numeric output's local error."""
    paths = f"{rule.n_paths:,} of {words.count(rule.n_paths_before, 'path')}"
    columns = f"{len(rule):,} of {words.count(rule.n_columns_before, 'column')}"
    line = f"LionForests kept {paths} and {columns}"
    if rule.n_voters is not None:
        return [
            f"{line}; this answer has {rule.n_voters:,} of {words.count(rule.n_trees, 'vote')}."
        ]
    error = words.rounded_up(rule.local_error or 0.0)
    if rule.guarantee == "quorum":
        return [f"{line}. Its published local error, which is no bound, is {error}."]
    return [
        f"{line}. The local error, the most that the other trees can move it, is about {error}."
    ]


def alternatives(rule: LionForestsRule) -> list[str]:
    """Write the categories that may change the answer. The conditions give the others."""
    return [
        f"In {words.name(choices.feature)}, {_some(choices.may_change)} may change the answer."
        for choices in rule.alternatives
        if choices.may_change
    ]


def _some(categories: Sequence[Any]) -> str:
    if len(categories) <= _MOST_CATEGORIES:
        return words.series([*map(words.value, categories)], "or")
    shown = categories[: _MOST_CATEGORIES - 1]
    rest = f"{len(categories) - len(shown):,} others"
    return words.series([*map(words.value, shown), rest], "or")
