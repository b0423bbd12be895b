"""The steps of category_encoders and skrub that encode each column alone."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from whytree._columns.tables import is_missing, plain
from whytree._errors import UnsupportedModelError, class_name
from whytree._models.steps.sources import (
    Handler,
    Partly,
    Route,
    Shape,
    Source,
    Trace,
    inputs_by_name,
    opaque,
    outputs,
    outputs_by_name,
    use_as_categories,
    use_as_numbers,
)

# category_encoders' encoders that give one column for each, and those that give several.
_IN_PLACE = "Ordinal Target WOE MEstimate JamesStein GLMM Quantile Count CatBoost LeaveOneOut"
_SPREAD = "OneHot BaseN Binary Gray Helmert Sum Polynomial BackwardDifference"

# The parts that skrub's TableVectorizer may apply to a column.
_NEUTRAL = {"skrub.DropUninformative", "skrub.PassThrough", "skrub.Drop"}
_SCALERS = {f"sklearn.{kind}Scaler" for kind in ("Standard", "MinMax", "MaxAbs", "Robust")}
_FOR_NUMBERS = {"skrub.ToFloat", *_SCALERS}
_CLEANERS = {"skrub.CleanNullStrings", "skrub.CleanCategories", "skrub.ToStr"}
_FOR_TEXT = {"skrub.StringEncoder", "skrub.MinHashEncoder"}
_ENCODERS = {"sklearn.OneHotEncoder", "sklearn.OrdinalEncoder", "sklearn.TargetEncoder", *_FOR_TEXT}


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
    found = []
    numbering = getattr(step, "ordinal_encoder", step)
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


CATEGORY_ENCODERS: dict[str, Handler] = {
    f"{name}Encoder": _encoder for name in f"{_IN_PLACE} {_SPREAD}".split()
}


def _vectorizer(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    if step._preprocessors[0].module_name_ != "pandas":
        raise UnsupportedModelError(
            "This skrub.TableVectorizer was fitted on Polars, so it refuses whytree's probes, "
            "which are pandas frames."
        )
    followed = _followed(step, inputs, route, found)
    if len(followed) == len(step.all_outputs_):
        return [*followed.values()]
    error = opaque(step, "it parses a column, or encodes one in a way that whytree does not know")
    if followed:
        owners = _owners(step)
        error.partly = Partly({place: owners[place] for place in followed}, _followed)
    raise error


def _owners(step: Any) -> list[int]:
    """Return the input behind each of a vectorizer's outputs."""
    places = {name: i for i, name in enumerate(step.feature_names_in_)}
    return [places[step.output_to_input_[name]] for name in step.all_outputs_]


def _followed(step: Any, inputs: list[Source], route: Route, found: Trace) -> dict[int, Source]:
    """Return by place the outputs that can be followed, which those of a date cannot."""
    owners = _owners(step)
    names = step.feature_names_in_
    shapes = {i: _shape(step, names[i], inputs[i], found) for i in dict.fromkeys(owners)}
    made = outputs(step, route, [(inputs[i], shapes[i] or "raw") for i in owners])
    return {place: made[place] for place, i in enumerate(owners) if shapes[i]}


def _shape(step: Any, name: str, source: Source, found: Trace) -> Shape | None:
    # A dictionary at the end holds the casts of the outputs to float32.
    parts = [part for part in step.all_processing_steps_[name] if not isinstance(part, Mapping)]
    kinds = {class_name(part) for part in parts} - _NEUTRAL
    if kinds and kinds <= _FOR_NUMBERS:
        use_as_numbers([source], found)
        return "monotone"
    if kinds & _CLEANERS and kinds <= {*_CLEANERS, *_ENCODERS, "skrub.ToCategorical"}:
        if source.shape != "raw":
            return "stepwise" if source.shape == "stepwise" else None
        # Cleaning makes some new names missing, and text encoders give each its own numbers.
        found.closed.add(source.position)
        found.tells_gaps.add(source.position)
        known = [value for part in parts for value in getattr(part, "categories_", [[]])[0]]
        found.categories[source.position] += [plain(v) for v in known if not is_missing(v)]
        if kinds & _FOR_TEXT:
            found.unnamed.add(source.position)
        if "skrub.CleanNullStrings" in kinds:
            found.spare[source.position].append("N/A")  # for all the words that it reads as missing
        return "stepwise" if kinds & _ENCODERS else "raw"
    return None


SKRUB: dict[str, Handler] = {"TableVectorizer": _vectorizer}
