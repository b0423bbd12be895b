"""List what every proof about a model leaves out, so that a rule can check it without the model."""

from typing import Any

import numpy as np

from whytree._methods.context import Context, once_per_explainer
from whytree._methods.derived.raw import feeding
from whytree._results.assumptions import Assumption
from whytree._space.columns import SPELLINGS


@once_per_explainer
def assumptions_of(context: Context) -> tuple[Assumption, ...]:
    """Return one assumption for each one-hot group, and for each set of columns limited alike."""
    ensemble, found = context.ensemble, []
    alike: dict[tuple[Any, ...], dict[str, int]] = {}
    for i in sorted(set(ensemble.feature_columns.tolist()) | feeding(context)):
        column = ensemble.columns[i]
        if column.dummies:
            _, names, positions = zip(*column.dummies, strict=True)
            found.append(Assumption(names, positions, (0, 1), (), one_hot=True))
            continue
        categories = None if column.numeric or column.unseen else column.levels
        gaps = ensemble.schema.proved_gaps(column)
        given = ensemble.schema.given_dtypes[column.position]
        if (
            column.numeric
            and given == np.dtype(object)
            and not column.accepted[column.missing_cell]
        ):
            gaps = ()  # among objects, None slips past scikit-learn's test for NaN
        if categories is not None or len(gaps) < len(SPELLINGS):
            alike.setdefault((categories, gaps), {})[column.name] = column.position
    for (categories, gaps), places in alike.items():
        found.append(Assumption(tuple(places), tuple(places.values()), categories, gaps))
    return tuple(found)
