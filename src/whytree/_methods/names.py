"""The names that users give to classes, targets and groups of columns, checked."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from sklearn.ensemble import IsolationForest

from whytree._errors import InputError, listing
from whytree._methods.concepts.grouping import resolve_concepts
from whytree._models.ensemble import Ensemble
from whytree._models.outputs import ClassOutput
from whytree._results.concepts import Concepts
from whytree._space.tables import plain


def class_names_of(ensemble: Ensemble, names: Any) -> dict[Any, str]:
    """Return the names by class."""
    if names is None:
        return {-1: "anomaly", 1: "normal"} if type(ensemble.estimator) is IsolationForest else {}
    outputs = [output for output in ensemble.outputs if isinstance(output, ClassOutput)]
    classes = list(dict.fromkeys(label for output in outputs for label in output.classes))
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
