"""What every method starts from: the imported model, the user's names, and one row."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from itertools import compress
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

from whytree._columns.concepts import Concepts, resolve_concepts
from whytree._columns.dictionary import dictionary_of
from whytree._columns.meanings import UNDECLARED, Dictionary, Meaning, using
from whytree._columns.observed import ColumnView, Distribution, Observed
from whytree._columns.tables import or_none, plain, sample_rows
from whytree._columns.unused import follows, ranks
from whytree._columns.weights import read_weights
from whytree._engine.route import point_sums, sums_by_column, sums_of
from whytree._errors import InputError, listing
from whytree._models.ensemble import Ensemble
from whytree._models.importing.check import check_at_time
from whytree._release import SameRelease

P = ParamSpec("P")
T = TypeVar("T")

_FEW_ROWS = 64  # sets of rows pay from about so many more rows than a tree has nodes


class ParsedRow(NamedTuple):
    """One row: its value in each column, and its cells."""

    values: list[Any]
    point: np.ndarray


@dataclass(frozen=True, eq=False)
class Context(SameRelease):
    """The model, and the names and the seed that the user gave with it."""

    ensemble: Ensemble
    class_names: dict[Any, str]
    output_names: tuple[str | None, ...]
    concepts: Concepts | None
    random_state: int
    dictionary: Dictionary = UNDECLARED
    index: pd.Index | None = None  # the background's labels, if it has any
    # The ranks of each column that the background has and the model does not take.
    unused: Mapping[str, np.ndarray] = field(default_factory=dict)
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False)
    _checked_times: set[float] = field(default_factory=set, init=False)

    def view(self, column: int, value: Any) -> ColumnView:
        """Return a value beside its column's background, for display."""
        name = self.ensemble.columns[column].name
        return ColumnView(name, or_none(value), self.distributions[name])

    def label_of(self, row: int | None) -> Any:
        """Return what the user calls the background's row at a position."""
        return row if row is None or self.index is None else plain(self.index[row])

    def meaning(self, column: int) -> Meaning:
        """Return what the user declared of a column."""
        return self.dictionary.column(self.ensemble.columns[column].name)

    @cached_property
    def protected(self) -> np.ndarray:
        """For each column, whether it is protected, has a protected dummy, or comes from such."""
        names = {one.name for one in self.dictionary.columns if one.protected}
        flags = np.array(
            [not names.isdisjoint([one.name, *one.dummy_names]) for one in self.ensemble.columns]
        )
        if flags.any():
            flags[self.ensemble.derived_from(np.flatnonzero(flags))] = True
        return flags

    def discreet(self, caveats: Iterable[str]) -> tuple[str, ...]:
        """Take the names of protected columns out of some caveats."""
        hidden = compress(self.ensemble.columns, self.protected)
        names = {name for one in hidden for name in (one.name, *one.dummy_names)}
        if not names:
            return tuple(caveats)
        titles = sorted((self.dictionary.column(x).title for x in names), key=len, reverse=True)
        one = rf"(?<!\w)(?:{'|'.join(map(re.escape, titles))})(?!\w)"
        fewer = (re.sub(rf"{one}(?:(?:,| and) {one})+", "protected columns", x) for x in caveats)
        return tuple(re.sub(one, "a protected column", x) for x in fewer)

    def concept_of(self, column: int) -> str | None:
        """Return a column's concept, if there are concepts."""
        name = self.ensemble.columns[column].name
        return None if self.concepts is None else self.concepts.of(name)

    def held_caveat(self, held: Iterable[int]) -> tuple[str, ...]:
        """Say which columns of free text or identifiers a statement leaves as they are, if any."""
        names = ", ".join(self.meaning(i).title for i in sorted(held))
        return (f"Free text and identifiers stay as they are: {names}.",) if names else ()

    def ensemble_at(self, time: float | None) -> Ensemble:
        """Return the model or, given a time, its probability of surviving that time."""
        if time is None:
            return self.ensemble
        found = self.ensemble.at_time(time)
        if time not in self._checked_times:
            check_at_time(found)
            self._checked_times.add(time)
        return found

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        """What every proof about this model leaves out."""
        return self.caveats_for(range(len(self.ensemble.columns)))

    def caveats_for(self, free: Iterable[int]) -> tuple[str, ...]:
        """Return what a proof leaves out, if only these columns may differ from one row's."""
        caveats = []
        titled = [(self.ensemble.columns[i], self.meaning(i).title) for i in free]
        closed = [title for column, title in titled if column.closed]
        groups = [title for column, title in titled if column.dummies]
        if closed:
            caveats.append(f"It leaves out unknown categories in: {', '.join(closed)}.")
        if partial := [title for column, title in titled if column.partial]:
            caveats.append(
                f"Only the background's categories count as known in: {', '.join(partial)}. "
                "The model may have been fitted on more."
            )
        if groups:
            caveats.append(f"At most one dummy column is set in each of: {', '.join(groups)}.")
        if self.ensemble.columnwise:
            caveats.append(
                "It takes your word that these steps work on one column at a time and keep or "
                f"reverse its order: {', '.join(self.ensemble.columnwise)}."
            )
        for wrapper, _ in self.ensemble.wrappers:
            caveats.append(
                f"It holds where the {wrapper} answers as the model inside it does, as in every "
                "trial. Its own code was not read."
            )
        if self.ensemble.folds > 1:
            caveats.append(f"It is about the average of {self.ensemble.folds} models.")
        with using(self.dictionary):
            return (*self.dictionary.offset_notes, *caveats, *self.ensemble.caveats)

    @cached_property
    def distributions(self) -> dict[str, Distribution]:
        """Each column's background, for display."""
        columns = enumerate(self.ensemble.columns)
        return {column.name: _distribution(self.ensemble, i) for i, column in columns}


def once_per_explainer(
    build: Callable[Concatenate[Context, P], T],
) -> Callable[Concatenate[Context, P], T]:
    """Keep what a method builds for the first row, for all later ones.

    It may depend only on the explainer and on its further arguments, which are hashable and few,
    so that no row's result depends on the rows before it. It is pickled with the explainer.
    """

    @wraps(build)
    def kept(context: Context, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (build.__module__, build.__qualname__, *args, *kwargs.items())
        if key not in context._kept:
            with using(context.dictionary):
                context._kept[key] = build(context, *args, **kwargs)
        return context._kept[key]

    return kept


@once_per_explainer
def sampled_sums(
    context: Context, time: float | None, most: int, weighted: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of at most so many background rows, and their summed leaf vectors."""
    ensemble = context.ensemble_at(time)
    rows = sample_rows(len(ensemble.points), most, ensemble.sizes if weighted else None)
    return rows, sums_of(ensemble.trees, ensemble.points[rows])


def row_sums(ensemble: Ensemble, point: np.ndarray) -> np.ndarray:
    """Return one point's summed leaf vectors."""
    sums = np.empty(len(ensemble.trees.start))
    point_sums(ensemble.trees, point, sums)
    return sums


def table_sums(ensemble: Ensemble, points: np.ndarray) -> np.ndarray:
    """Return a table's summed leaf vectors, by the quicker of two routes to the same floats."""
    trees = ensemble.trees
    if len(points) < _FEW_ROWS + len(trees.nodes) / len(trees.roots):
        return sums_of(trees, points)
    return sums_by_column(trees, points.T)


def _distribution(ensemble: Ensemble, i: int) -> Distribution:
    column = ensemble.columns[i]
    observed = ensemble.observed[i]
    if ensemble.sizes is not None:
        observed = Observed.of(column, ensemble.values[i], ensemble.points[:, i], ensemble.sizes)
    missing = int(observed.counts[column.missing_cell :].sum())
    if column.numeric:
        return Distribution(observed.edges, (), observed.heights, missing)
    counts = observed.counts[: column.missing_cell if column.dummies else column.unseen_cell]
    shown = Counter[Any]()
    for value, count in zip(column.loose_values, counts.tolist(), strict=False):
        shown[observed.public(value)] += count
    ranked = dict(shown.most_common())
    return Distribution((), tuple(ranked), tuple(ranked.values()), missing)


def made_from(context: Context, name: str) -> list[str]:
    """List the model's columns whose values follow from an unused column's in the background."""
    ensemble = context.ensemble
    if steps := ensemble.unread_first_steps:
        raise InputError(
            f"The model was not fitted on {name!r}, but {steps[0]} would see it, and its "
            "code cannot be read. Select the model's columns first, with a ColumnTransformer."
        )
    found = []
    for column, held in zip(ensemble.columns, ensemble.values, strict=True):
        values = ranks(pd.Series(held, dtype=held.dtype))
        named_after = column.name.startswith(name)
        if ensemble.is_input(column) and follows(context.unused[name], values, named_after):
            found.append(column.name)
    return found


def with_dictionary(context: Context, entries: Mapping[str, Meaning]) -> Context:
    """Return a context with what the user declared, once that is checked against its names."""
    ensemble = context.ensemble
    classes = [str(label) for output in ensemble.outputs for label in output.classes]
    answers = [*dict.fromkeys([*context.class_names.values(), *classes])] or ["higher", "lower"]
    dictionary = dictionary_of(
        entries,
        [*ensemble.columns, *ensemble.recognised],
        context.output_names,
        context.concepts,
        answers,
        survival=ensemble.curves is not None,
        unused=context.unused,
    )
    limited = {one.name for one in dictionary.columns if one.protected or one.change}
    for name, entry in entries.items():
        is_lost = name in context.unused and (entry.protected or entry.change)
        made = made_from(context, name) if is_lost and name not in limited else []
        if free := [one for one in made if one not in limited]:
            raise InputError(
                f"columns limits {name!r}, but the model takes {listing(free)} instead, "
                "whose values follow from it. Declare the same for what the model takes."
            )
    return replace(context, dictionary=dictionary)


def with_weights(context: Context, weights: Any) -> Context:
    """Return a context whose background rows count by their weights."""
    sizes = read_weights(weights, len(context.ensemble.points), context.index)
    name = getattr(weights, "name", None)
    title = context.dictionary.column(name).label or name if isinstance(name, str) else None
    return replace(
        context,
        ensemble=replace(context.ensemble, sizes=sizes),
        dictionary=replace(context.dictionary, weight=title or "weight"),
    )


def class_names_of(ensemble: Ensemble, names: Any) -> dict[Any, str]:
    """Return the names by class."""
    if names is None:
        finds_anomalies = isinstance(ensemble.estimator, IsolationForest)
        return {-1: "anomaly", 1: "normal"} if finds_anomalies else {}
    classes = list(dict.fromkeys(label for output in ensemble.outputs for label in output.classes))
    if not classes:
        raise InputError("class_names is for classifiers. To name a target, use output_names.")
    if not isinstance(names, Mapping):
        if not pd.api.types.is_list_like(names) or len(names) != len(classes):
            raise InputError(f"class_names must have one name for each of {listing(classes)}.")
        names = dict(zip(classes, names, strict=True))
    if not all(label in classes for label in names):
        raise InputError(f"The keys of class_names must be among {listing(classes)}.")
    return {plain(label): str(name) for label, name in names.items()}


def output_names_of(ensemble: Ensemble, names: Any) -> tuple[str | None, ...]:
    """Return a name for each output. A model's only output needs none."""
    count = len(ensemble.outputs)
    if names is None:
        return tuple(f"output {i}" for i in range(count)) if count > 1 else (None,)
    if not pd.api.types.is_list_like(names) or not len(set(map(str, names))) == len(names) == count:
        raise InputError(f"output_names must list {count} different names, one per target.")
    return tuple(map(str, names))


def concepts_of(ensemble: Ensemble, concepts: Any) -> Concepts | None:
    """Return the groups of raw columns, if any were asked for."""
    if concepts is None:
        return None
    names = [column.name for column in ensemble.columns]
    frame = pd.DataFrame(dict(zip(names, ensemble.values, strict=True)))
    return resolve_concepts(concepts, frame, recognised=ensemble.recognised)
