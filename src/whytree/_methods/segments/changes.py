"""The segments of the rows on which two models differ."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._methods.context import Context
from whytree._methods.derived.raw import feeding, raw_columns
from whytree._methods.rows import Rows
from whytree._methods.segments.explain import Columns, Labels, find_segments
from whytree._methods.segments.labels import drawn_points
from whytree._methods.written import blank_condition
from whytree._results.segment import Direction, Subject
from whytree._results.segments import Segments
from whytree._space.columns import Column
from whytree._space.tables import has_names, select

_MAX_RULES = 5
_MAX_CONDITIONS = 4


class Side(NamedTuple):
    """One of the two models, and the table as it reads it."""

    context: Context
    rows: Rows


def changed_segments(
    sides: Sequence[Side],
    X: Any,
    subject: Subject,
    changed: np.ndarray,
    ways: Sequence[Direction],
    differ: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Segments:
    """Describe the changed rows by the columns that either model tests.

    `differ` says which rows change, given their cells in the older model and in the newer.
    """

    def key(column: Column) -> tuple[Any, ...]:
        return column.name if has_names(X) else column.position, column.numeric, column.dummies

    keys = [[*map(key, side.context.ensemble.columns)] for side in sides]
    tested = [_raw_tested(side.context) for side in sides]
    owners = {k: (sides[n], i) for n in (1, 0) for i, k in enumerate(keys[n])}  # the older wins
    used = dict.fromkeys(own[i] for own, some in zip(keys, tested, strict=True) for i in some)
    places, chosen = {k: place for place, k in enumerate(used)}, [owners[k] for k in used]

    def of_drawn(sources: np.ndarray) -> np.ndarray:
        return differ(
            *(
                drawn_points(side.rows, some, sources[[places[own[i]] for i in some]])
                for side, own, some in zip(sides, keys, tested, strict=True)
            )
        )

    frame = pd.concat([select(X, side.context.ensemble.given_names) for side in sides], axis=1)
    table = Columns(
        frame.loc[:, ~frame.columns.duplicated()],
        [blank_condition(side.context, i) for side, i in chosen],
        [side.rows.values[i] for side, i in chosen],
        [side.context.view(i, None) for side, i in chosen],
    )
    # If the models read an input in two ways, a drawn row would give it two different values.
    inputs = [name for c in table.blanks for name in [d.name for d in c.dummies] or [c.feature]]
    derives = any(side.context.ensemble.front is not None for side in sides)
    drawn = of_drawn if len(set(inputs)) == len(inputs) and not derives else None
    labels = Labels(subject, changed, drawn, ways)
    return find_segments(table, labels, _MAX_RULES, _MAX_CONDITIONS, sides[0].context.random_state)


def _raw_tested(context: Context) -> list[int]:
    """Two models may derive other things under one name, so only raw columns are shared."""
    return sorted(
        set(context.ensemble.tested_columns).intersection(raw_columns(context.ensemble))
        | feeding(context)
    )
