"""Concepts: named, disjoint groups of columns, as a user gives them or by correlation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.tables import as_frame, as_numbers, has_names, is_missing, own_name, repeated
from whytree._errors import InputError, listing
from whytree._options import check_choice

Groups = list[tuple[str, tuple[str, ...]]]
Measure = str | Callable[[np.ndarray, np.ndarray], float]


@dataclass(frozen=True)
class Concepts:
    """Named groups of columns. No column is in two of them.

    Attributes
    ----------
    groups : tuple of (str, tuple of str)
        Each concept's name and its columns, in order.
    """

    groups: tuple[tuple[str, tuple[str, ...]], ...]

    def __post_init__(self) -> None:
        if twice := repeated([name for name, _ in self.groups]):
            raise InputError(f"Several concepts are named {listing(twice)}. Rename them.")
        if empty := [name for name, columns in self.groups if not columns]:
            raise InputError(f"The concept {listing(empty)} has no columns. Add some or drop it.")
        if twice := repeated([column for _, columns in self.groups for column in columns]):
            owners = [name for name, columns in self.groups if set(columns) & set(twice)]
            raise InputError(
                f"The column {listing(twice)} is listed more than once, under {listing(owners)}. "
                "Keep each column in one concept."
            )

    def of(self, column: str) -> str:
        """Return the name of the concept that holds a column."""
        if column not in self._owners:
            raise InputError(
                f"No concept holds the column {column!r}. They hold {listing(self._owners)}."
            )
        return self._owners[column]

    @cached_property
    def _owners(self) -> dict[str, str]:
        return {column: name for name, columns in self.groups for column in columns}


def resolve_concepts(
    spec: Any,
    frame: pd.DataFrame,
    *,
    columns: Sequence[str] | None = None,
    threshold: float = 0.9,
    measure: Measure = "pearson",
    recognised: Sequence[Column] = (),
) -> Concepts:
    """Return concepts that hold each of `columns`, by default the frame's, exactly once.

    `spec` is a dict from concept to columns, a table whose first two columns are a column's name
    and its concept, "correlation", or a `Concepts`. A name in `columns` that the frame lacks is a
    one-hot group. Only "correlation" reads the frame's rows, `threshold` and `measure`. The name
    of a `recognised` group stands for its dummies.
    """
    names = list(frame.columns if columns is None else columns)
    dummies = {group.name: group.dummy_names for group in recognised}
    if isinstance(spec, str) and spec == "correlation":
        grouped = {name for own in dummies.values() for name in own}
        others = [name for name in names if name not in grouped]
        alone = [(name, (name,)) for name in names if name in grouped]
        return Concepts((*_correlated(frame, others, threshold, measure), *alone))
    groups = [
        (name, tuple(column for member in members for column in dummies.get(member, [member])))
        for name, members in _declared(spec)
    ]
    groups = [(name, tuple(own_name(x, names) for x in members)) for name, members in groups]
    listed = [column for _, members in groups for column in members]
    _check_known(listed, names, frame)
    taken = {name for name, _ in groups}
    placed = set(listed)
    groups += [(_unused(name, taken), (name,)) for name in names if name not in placed]
    return Concepts(tuple(groups))


def divides(concepts: Concepts, group: Column) -> bool:
    """Say whether a group's dummies were put into several concepts."""
    return len(_homes(concepts, group)) > 1


def with_groups(concepts: Concepts, groups: Sequence[Column]) -> Concepts:
    """Put each group in the place of its dummies. None may be divided."""
    members = dict(concepts.groups)
    for group in groups:
        homes = _homes(concepts, group)
        for name in dict.fromkeys(map(concepts.of, group.dummy_names)):
            members[name] = tuple(x for x in members[name] if x not in group.dummy_names)
        home = homes[0] if homes else _unused(group.name, set(members))
        members[home] = (*members.get(home, ()), group.name)
    return Concepts(tuple((name, columns) for name, columns in members.items() if columns))


def _homes(concepts: Concepts, group: Column) -> list[str]:
    """List the concepts of a group's dummies, but not those that are just a dummy by itself."""
    names = dict.fromkeys(map(concepts.of, group.dummy_names))
    return [name for name in names if name not in group.dummy_names]


def _declared(spec: Any) -> Groups:
    if isinstance(spec, Concepts):
        return list(spec.groups)
    if isinstance(spec, Mapping):
        return [(str(name), _members(name, members)) for name, members in spec.items()]
    if has_names(spec):
        return _from_table(as_frame(spec, "The table of concepts"))
    raise InputError(
        "concepts must be a dict from each concept to its columns, a table of columns and their "
        f"concepts, or 'correlation', not {spec!r:.60}."
    )


def _members(name: Any, members: Any) -> tuple[str, ...]:
    if isinstance(members, str):
        return (members,)
    if not isinstance(members, Iterable):
        raise InputError(f"The concept {name!r} must list its columns, not be {members!r:.60}.")
    names = tuple(str(member) for member in members)
    # A set's order changes from one process to the next, and order breaks ties.
    return tuple(sorted(names)) if isinstance(members, set | frozenset) else names


def _from_table(table: pd.DataFrame) -> Groups:
    if table.shape[1] < 2:
        raise InputError("A table of concepts needs two columns: a column's name, its concept.")
    groups: dict[str, list[str]] = {}
    for column, concept in zip(table.iloc[:, 0], table.iloc[:, 1], strict=True):
        if is_missing(column) or is_missing(concept) or concept == "":
            raise InputError(
                f"The table of concepts has a gap in the row ({column!r}, {concept!r}). "
                "Fill it in, or drop the row to give that column a concept of its own."
            )
        groups.setdefault(str(concept), []).append(str(column))
    return [(name, tuple(members)) for name, members in groups.items()]


def _check_known(listed: list[str], names: list[str], frame: pd.DataFrame) -> None:
    known = set(names)
    if unknown := [column for column in listed if column not in known]:
        dummies = all(column in frame.columns for column in unknown)
        remedy = "Name its one-hot group instead" if dummies else "Correct or drop it"
        raise InputError(
            f"The concepts list the unknown column {listing(unknown)}. {remedy}; "
            f"the columns are {listing(names)}."
        )


def _unused(name: str, taken: set[str]) -> str:
    """Reserve a name for a concept that the user did not name."""
    while name in taken:
        name += " (other)"
    taken.add(name)
    return name


def _correlated(
    frame: pd.DataFrame, names: list[str], threshold: float, measure: Measure
) -> Groups:
    """Put each column into the first concept with all of whose members it is correlated."""
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 < threshold <= 1:
        raise InputError(f"The correlation threshold must be in (0, 1], not {threshold!r}.")
    numeric = [name for name in names if name in frame and frame[name].dtype.kind in "biuf"]
    strength = _strengths(frame[numeric], measure)
    place = {name: i for i, name in enumerate(numeric)}
    clusters: list[list[str]] = []
    for name in names:
        # The slack lets a copy of a column reach a threshold of 1 despite rounding.
        close = strength[place[name]] >= threshold - 1e-12 if name in place else []
        near = {numeric[i] for i in np.flatnonzero(close)}
        home = next((cluster for cluster in clusters if near.issuperset(cluster)), None)
        if home is None:
            clusters.append([name])
        else:
            home.append(name)
    taken: set[str] = set()
    return [(_unused(_title(c, strength, place), taken), tuple(c)) for c in clusters]


def _strengths(frame: pd.DataFrame, measure: Measure) -> np.ndarray:
    """Return each pair's absolute dependence, on the rows that have both. Undefined is 0."""
    if not callable(measure):
        check_choice("correlation", measure, ("pearson", "spearman"))
    numbers = pd.DataFrame({name: as_numbers(frame[name]) for name in frame.columns})
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(numbers.corr(measure, min_periods=2).to_numpy()))


def _title(cluster: list[str], strength: np.ndarray, place: dict[str, int]) -> str:
    """Name a concept after its columns, or after the most central of many."""
    if len(cluster) <= 2:
        return " and ".join(cluster)
    members = [place[name] for name in cluster]
    centre = cluster[int(strength[np.ix_(members, members)].sum(axis=1).argmax())]
    return f"{centre} and {len(cluster) - 1} related"
