"""A rule made of a forest's own decision paths."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd

from whytree._errors import InputError, listing
from whytree._options import check_choice
from whytree._results.claim import load_prediction, stored_prediction
from whytree._results.edit import Edit
from whytree._results.lionforests_paths import CategoryChoices, PathRanges
from whytree._results.rule import Rule
from whytree._results.stored import NONE, NUMBER, SCALAR, Fields, stored_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from whytree._display.wordings.rule import IfThen

Guarantee = Literal["sound", "quorum"]
GUARANTEES = ("sound", "quorum")
_COUNTS = ("n_trees", "n_paths_before", "n_paths", "n_columns_before")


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
        place = 0 if feature is None else features.index(feature)
        from whytree._display.plots.lionforests_paths import draw

        return draw(self, place, kind == "area", ax)

    def _wording(self) -> "IfThen":
        from whytree._display.wordings.lionforests_rule import wording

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
