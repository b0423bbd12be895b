"""The encoders of category_encoders that look each column's values up in a table."""

from typing import Any

import pandas as pd

from whytree._models.steps.sources import (
    Handler,
    Route,
    Shape,
    Source,
    Trace,
    inputs_by_name,
    opaque,
    outputs_by_name,
    use_as_categories,
)

_IN_PLACE = "Ordinal Target WOE MEstimate JamesStein GLMM Quantile Count CatBoost LeaveOneOut"
_SPREAD = "OneHot BaseN Binary Gray Helmert Sum Polynomial BackwardDifference"


def _encoder(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    if getattr(step, "composite_cols", None) or getattr(step, "hierarchy", None) is not None:
        raise opaque(step, "it joins columns, or has a hierarchy")
    if callable(step.handle_unknown) or callable(step.handle_missing):
        raise opaque(step, "it calls a function of your own")
    named = inputs_by_name(step, inputs)
    known = [(named[name], _categories(step, name)) for name in step.cols]
    if any(isinstance(value, pd.Timestamp) for _, values in known for value in values):
        raise opaque(step, "what it makes of a missing date depends on the other rows")
    use_as_categories(known, found, step.handle_unknown == "error")
    if type(step).__name__.removesuffix("Encoder") in _SPREAD.split():
        owners = [(new, part["col"]) for part in step.mapping for new in part["mapping"].columns]
    else:
        owners = [(name, name) for name in step.cols]
    shape: Shape = "stepwise"
    return outputs_by_name(step, route, named, [(new, named[old], shape) for new, old in owners])


def _categories(step: Any, name: Any) -> list[Any]:
    """List every value that the encoder may treat otherwise than one that it has never seen."""
    found, numbering = [], getattr(step, "ordinal_encoder", step)
    if isinstance(numbering.mapping, list):
        codes = pd.Series(next(p["mapping"] for p in numbering.mapping if p["col"] == name))
        if (codes.dropna() % 1 != 0).any():  # they are cut off, unless another row is missing
            raise opaque(step, "its mapping has fractions")
        found += [*codes.index]
    if type(step).__name__ in ("CountEncoder", "CatBoostEncoder", "LeaveOneOutEncoder"):
        found += [*step.mapping[name].index]
    for groups in ("min_group_lumping_", "_min_group_categories"):
        found += [*(getattr(step, groups, None) or {}).get(name, {})]
    return list(dict.fromkeys(found))


HANDLERS: dict[str, Handler] = {
    f"{name}Encoder": _encoder for name in f"{_IN_PLACE} {_SPREAD}".split()
}
