"""optbinning's BinningProcess, which gives each bin, special code and category one value."""

from typing import Any

import numpy as np

from whytree._columns.floats import as_float64
from whytree._errors import class_name
from whytree._models.steps.sources import (
    Handler,
    Route,
    Source,
    Thresholds,
    Trace,
    opaque,
    outputs,
    single_values,
    use_as_categories,
    use_as_numbers,
)

_STEPWISE = {f"optbinning.{task}OptimalBinning" for task in ("", "Continuous", "Multiclass")}


def _process(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    names = [*step.variable_names]
    given = found.sample(route)  # it finds a frame's columns by name, and an array's by place
    named = dict(zip(getattr(given, "columns", names), inputs, strict=False))
    chosen = []
    for name in step.get_support(names=True):
        binning = step.get_binned_variable(name)
        if class_name(binning) not in _STEPWISE or name not in named:
            raise opaque(step, "its bins are not constant")
        source = named[name]
        codes = _codes(binning.special_codes)
        if binning.dtype == "numerical":
            use_as_numbers([source], found)
            # A split belongs to the upper bin.
            edges = np.nextafter(as_float64(binning.splits), -np.inf)
            found.stages.append([Thresholds(source, as_float64, edges)])
            found.stages.append([single_values(source, codes)])
            if source.shape == "raw":
                found.sentinels[source.position] += codes
        else:
            categories = [category for group in binning.splits for category in group]
            use_as_categories([(source, [*categories, *codes])], found, rejects_others=False)
        chosen.append(source)
    return outputs(step, route, [(source, "stepwise") for source in chosen])


def _codes(special: Any) -> list[Any]:
    """List special codes, which may be given by name, and one or several to a name."""
    if isinstance(special, dict):
        return [code for group in special.values() for code in np.ravel(group).tolist()]
    return [] if special is None else np.array(special, object).tolist()


HANDLERS: dict[str, Handler] = {"BinningProcess": _process}
