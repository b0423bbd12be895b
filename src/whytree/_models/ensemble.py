"""A model as whytree holds it: trees over the cells of its columns.

A derived column is made by one of the model's steps, or is an input with a declared formula.
Values come as one array for each column, the derived ones included. Frames have only the inputs.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.computed import ComputedColumn, described
from whytree._columns.observed import Observed
from whytree._columns.schema import Schema
from whytree._columns.weights import repeated_count, sizes_of
from whytree._engine.arrays import COLUMN, LEAF, Background, Layout, Trees
from whytree._engine.boxes import box_of, rows_inside
from whytree._engine.build import Forest
from whytree._errors import InputError, listing
from whytree._models.live import Live, Watch
from whytree._models.outputs import Output, Score, ValueOutput
from whytree._models.readers.reading import NodeCurves
from whytree._models.steps.front import Front, Whole
from whytree._statements.conditions import Deriver


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Everything that the methods know about a model and its background. Never changed."""

    schema: Schema
    forest: Forest
    live: Live
    estimator: Any  # the final estimator, behind any preprocessing
    fingerprint: str
    values: Sequence[np.ndarray]  # the background, per column
    points: np.ndarray  # (rows, columns) the background's cells
    observed: tuple[Observed, ...]
    feature_columns: np.ndarray  # the raw column behind each of the estimator's inputs
    samples: np.ndarray | None  # training rows per node; None unless the trees are averaged
    curves: NodeCurves | None
    reader_nodes: np.ndarray  # each node's number in `curves`
    watch: Watch  # whether the user's model is still the one that was read
    block_rows: int  # the most rows to send through the live model at once
    by_position: bool  # the model ignores a frame's column names
    columnwise: tuple[str, ...] = ()  # the steps that the user vouched for
    wrappers: tuple[tuple[str, str], ...] = ()  # that trials tied to a model inside: class and path
    folds: int = 0  # how many models the user gave, if it is their average
    recognised: tuple[Column, ...] = ()  # groups of its columns that look like dummies
    computed: tuple[ComputedColumn, ...] = ()  # inputs with a formula, each after its sources
    sizes: np.ndarray | None = None  # how many rows each background row stands for, if weighted
    # With derived columns, `live` takes them beside the raw ones. `_whole_model` derives its own.
    _front: Front | None = None
    _whole_model: Whole | None = None
    _at_time: dict[float, "Ensemble"] = field(default_factory=dict, init=False)

    @property
    def model_name(self) -> str:
        """What the user would call the final estimator, which may be a stand-in of ours."""
        if self.folds > 1:
            return f"list of {self.folds} models"
        return getattr(self.estimator, "stands_for", type(self.estimator).__name__)

    @property
    def trees(self) -> Trees:
        """The engine's arrays."""
        return self.forest.trees

    @property
    def layout(self) -> Layout:
        """Where each column lies in a box."""
        return self.forest.trees.layout

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that users give, and then any derived ones."""
        return self.schema.columns

    @property
    def outputs(self) -> tuple[Output, ...]:
        """The model's targets."""
        return self.live.outputs

    @property
    def given_names(self) -> tuple[str, ...]:
        """The input columns that users give."""
        return self.schema.names if self._front is None else self._front.names

    @property
    def independent(self) -> bool:
        """Whether every combination of cells is an input. Derived columns rule some out."""
        return self._front is None and not self.computed

    @property
    def deriver(self) -> Deriver | None:
        """What a rule or a segment needs to test users' rows, if their own columns will not do."""
        return self._front

    @property
    def derivations(self) -> tuple[str, ...]:
        """Sentences that name the derived columns."""
        of_steps = () if self._front is None else self._front.derivations
        return (*of_steps, *described(self.computed))

    @property
    def caveats(self) -> tuple[str, ...]:
        """Those sentences, and what is assumed of the steps."""
        return (*(self._front.caveats if self._front else ()), *described(self.computed))

    @property
    def unread_first_steps(self) -> list[str]:
        """The steps of users' own code that are given the whole table."""
        return [one.label for one in self._front.stand_ins if one.sees_all] if self._front else []

    def doubted(self, narrowed: Collection[int]) -> dict[int, str]:
        """See `Front.doubted`."""
        return {} if self._front is None else self._front.doubted(narrowed)

    def is_input(self, column: Column) -> bool:
        """Say whether users' rows have a column, as they have all but those that steps derive."""
        return column.position < len(self.given_names)

    @cached_property
    def settable_columns(self) -> list[int]:
        """The columns that users give, other than those that follow a formula."""
        return [i for i, column in enumerate(self.columns) if not column.derived_by]

    @cached_property
    def tied_columns(self) -> frozenset[int]:
        """The settable columns that cannot change without a derived one that the trees test."""
        felt = self.step_sources.union(self.tested_columns)
        return frozenset(
            i
            for i in self.settable_columns
            if i in self.step_sources or felt.intersection(self.followers(i))
        )

    def followers(self, i: int) -> list[int]:
        """Return the columns whose formulas follow a column, directly or through one another."""
        moved = {self.columns[i].name}
        for one in self.computed:
            if moved.intersection(one.sources):
                moved.add(one.name)
        others = range(len(self.columns)) if len(moved) > 1 else ()
        return [j for j in others if j != i and self.columns[j].name in moved]

    def derived_from(self, sources: Iterable[int]) -> list[int]:
        """Return the columns that steps derive from any of these inputs."""
        if self._front is None:
            return []
        own = [self.columns[i] for i in sources]
        inputs = {one.position for column in own for one in column.dummies or [column]}
        return [
            i
            for i, column in enumerate(self.columns)
            if not self.is_input(column) and inputs & self._front.behind([column.position])
        ]

    def tied_by_formulas(self, i: int) -> bool:
        """Say whether a column is tied, but only through formulas and through no step."""
        return i in self.tied_columns and self.step_sources.isdisjoint([i, *self.followers(i)])

    @cached_property
    def step_sources(self) -> frozenset[int]:
        """The inputs from which a step derives a column that the trees test."""
        if self._front is None:
            return frozenset()
        tested = [self.columns[i] for i in self.tested_columns]
        inputs = self._front.behind([one.position for one in tested if not self.is_input(one)])
        return frozenset(
            i
            for i, column in enumerate(self.columns)
            if inputs & {column.position, *(dummy.position for dummy in column.dummies)}
        )

    @cached_property
    def movable_columns(self) -> list[int]:
        """The settable columns that move alone."""
        return [i for i in self.settable_columns if i not in self.tied_columns]

    @cached_property
    def personal_columns(self) -> frozenset[int]:
        """The settable columns of free text or identifiers that can matter to the answer."""
        used = self.tied_columns.union(self.tested_columns).intersection(self.settable_columns)
        return frozenset(i for i in used if self.observed[i].personal)

    def check_settable(self, chosen: Iterable[int]) -> None:
        """Refuse columns that no one can set."""
        for column in (self.columns[i] for i in chosen):
            if column.derived_by:
                raise InputError(
                    f"Column {column.name!r} is derived by {column.derived_by}, so it cannot be "
                    "moved or held on its own. Name the raw columns behind it."
                )

    def check_move_alone(self, chosen: Sequence[int], what: str) -> None:
        """Refuse columns whose effect passes through a derived column."""
        self.check_settable(chosen)
        tied = [self.columns[i].name for i in chosen if i in self.tied_columns]
        if tied:
            others = [self.columns[i].name for i in self.movable_columns]
            hint = f" It can for: {listing(others)}." if others else ""
            raise InputError(
                f"{what} cannot be proved for {listing(tied)}, from which other columns are "
                f"derived.{hint}"
            )

    def by_name(self, values: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """Key each column's values by its name."""
        return {column.name: held for column, held in zip(self.columns, values, strict=True)}

    def followed(self, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return changed rows in which each column with a formula has followed its sources."""
        named = self.by_name(values)
        for one in self.computed:
            named[one.name] = one.followed(named)
        return [*named.values()]

    def check_formulas(self, values: Sequence[np.ndarray]) -> None:
        """Refuse users' rows that contradict a formula."""
        for one in self.computed:
            one.check(self.by_name(values))

    def frame(self, values: Sequence[np.ndarray]) -> pd.DataFrame:
        """Write rows as the user would give them."""
        if self.computed:
            values = self.followed(values)
        if self._front is None:
            return self.schema.frame(values)
        return self._front.typed(self.schema.frame(values, cast=False))

    def row_frame(self, values: Sequence[Any]) -> pd.DataFrame:
        """Write one row as the user would give it, in types that hold its values."""
        if self.independent:
            return self.schema.row_frame(values, cast=not self.schema.is_unusual(values))
        return self.frame(as_columns(self.columns, values))

    @property
    def user_model(self) -> Live:
        """The user's own model, which derives any columns itself."""
        return self.live if self._front is None else Live(self._whole_model, self.outputs)

    def answers(self, frame: pd.DataFrame) -> list[np.ndarray]:
        """Return, per output, each row's label or number from the user's own model."""
        return self.user_model.answers(self.schema.model_input(frame))

    @cached_property
    def has_groups(self) -> bool:
        """Whether some column is a one-hot group."""
        return any(column.dummies for column in self.columns)

    @cached_property
    def whole(self) -> np.ndarray:
        """The box of all inputs that the model accepts."""
        return box_of(self.layout, [column.accepted for column in self.columns])

    @cached_property
    def tested_columns(self) -> list[int]:
        """The columns that some tree tests."""
        return np.setdiff1d(self.trees.nodes[:, COLUMN], [LEAF]).tolist()

    @cached_property
    def background(self) -> Background:
        """The background as the kernels take it."""
        wanted = []
        for column, observed in zip(self.columns, self.observed, strict=True):
            flags = column.accepted.copy()
            # "Or missing" would only be clutter where the background has no gaps.
            flags[column.missing_cell :] &= observed.counts[column.missing_cell :].any()
            flags[column.unseen_cell - len(column.spare) : column.unseen_cell] = False
            wanted.append(flags)
        counts = np.concatenate([[0], *(observed.counts for observed in self.observed)])
        cells = np.ascontiguousarray(self.points.T)
        return Background(cells, np.cumsum(counts, dtype=np.int64), np.concatenate(wanted))

    def share_of(self, rows: np.ndarray) -> float:
        """Return the share of the background that some of its rows make up."""
        return repeated_count(len(rows), sizes_of(rows, self.sizes)) / self._total

    @cached_property
    def _total(self) -> int:
        return repeated_count(len(self.points), self.sizes)

    def coverage(self, box: np.ndarray, columns: Sequence[int]) -> float:
        """Return the share of the background that lies in a box on these columns."""
        rows = np.empty(len(self.points), np.int32)
        count = rows_inside(self.layout, self.background, box, np.array(columns, np.int64), rows)
        return self.share_of(rows[:count])

    def at_time(self, time: float) -> "Ensemble":
        """Return this survival forest with the probability of surviving a time as its output."""
        if self.curves is None:
            raise InputError(
                "survival_time needs a survival forest that keeps its curves (low_memory=False)."
            )
        if not 0 <= time <= self.curves.times[-1]:
            raise InputError(
                f"survival_time must lie between 0 and {self.curves.times[-1]:g}, the last time "
                f"that the model knows, not {time:g}."
            )
        found = self._at_time.get(time)
        if found is None:
            values = np.ascontiguousarray(self.curves.at(time)[self.reader_nodes, None], float)
            forest = Forest.of(self.trees._replace(values=values), replayable=True)
            live = Live(self.live.model, (ValueOutput(Score(0), "survival", time),))
            found = replace(self, forest=forest, live=live)
            self._at_time.clear()  # each takes as much memory as the trees
            self._at_time[time] = found
        return found


def as_columns(columns: Sequence[Column], row: Sequence[Any]) -> list[np.ndarray]:
    """Turn one row's values into an array for each column."""
    pairs = zip(columns, row, strict=True)
    return [np.fromiter([value], float if column.numeric else object, 1) for column, value in pairs]


def points_of(columns: Sequence[Column], values: Sequence[np.ndarray]) -> np.ndarray:
    """Return the cells of a table's rows."""
    points = np.empty((len(values[0]), len(columns)), np.int32)
    for column, held, cells in zip(columns, values, points.T, strict=True):
        cells[:] = column.cells_of(held)
    return points
