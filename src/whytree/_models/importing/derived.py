"""From any model that ends in trees to a checked `Ensemble`, with derived columns if need be."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from whytree import _limits
from whytree._columns.tables import has_names, sample_rows
from whytree._errors import InputError, UnsupportedModelError, first_line
from whytree._models.confirm import confirm_table
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.importing import combined, fingerprint
from whytree._models.importing.importer import background_frame
from whytree._models.importing.members import Part
from whytree._models.live import Watch, on_one_thread
from whytree._models.readers.boosters import Behind
from whytree._models.readers.registry import Parts, native_state, take_apart
from whytree._models.steps import opaque as trials
from whytree._models.steps.front import Entrance, Front, OtherInputsError, StandIn, Whole
from whytree._models.steps.opaque import Form, check_rows_apart, name_of, read, swapped
from whytree._models.steps.sources import OpaqueStepError, follow


@dataclass(eq=False)
class _Hidden:
    """A step in a class that nothing sees through."""

    step: Any

    def transform(self, X: Any) -> Any:
        return self.step.transform(X)


def import_model(
    model: Any, background: Any, *, feature_names: Sequence[str] | None = None, **options: Any
) -> Ensemble:
    """Read a model, and check the result against it. See `combined.import_model` for options."""
    with suppress(OpaqueStepError):
        return combined.import_model(model, background, feature_names=feature_names, **options)
    parts = take_apart(Part((), None).holding(model).first_member.model)
    frame = background_frame(parts, background, feature_names)
    live = parts.live if isinstance(parts.live, Behind) else model
    form = _working_form(live, frame, _forms(parts, background, frame))
    return _import(model, live, form, frame, options)


def _import(
    model: Any,
    live: Any,
    form: Form,
    frame: pd.DataFrame,
    options: dict[str, Any],
    early: Sequence[Any] = (),
) -> Ensemble:
    """Put a stand-in for each opaque step as it is met, until the model can be read.

    Some steps prove opaque only when they are probed, after those behind them have their
    stand-ins. Then all begins again, with those steps hidden so that they are met `early`.
    """
    front, table, back = Front(tuple(frame.columns), tuple(frame.dtypes), form), frame, model
    for step in early:
        back = swapped(back, step, _Hidden(step))
    while True:
        entry = Entrance(tuple(table.columns), len(front.names), form)
        try:
            ensemble = combined.import_model(
                Pipeline([("0", entry), ("1", back)]), table, **options
            )
            break
        except OtherInputsError:
            last = front.stand_ins[-1].step
            if any(step is last for step in early):
                raise
            return _import(model, live, form, frame, options, (*early, last))
        except OpaqueStepError as error:
            step = error.step.step if isinstance(error.step, _Hidden) else error.step
            if any(one.step is step for one in front.stand_ins):  # it could not be replaced
                raise
            with on_one_thread():
                stand_in, derived = _stand_in(step, error, name_of(model, step), table)
            back = swapped(back, error.step, stand_in)
        _limits.check_limit("columns", table.shape[1] + derived.shape[1], _limits.COLUMNS)
        table = pd.concat([table, derived], axis=1)
        front = replace(
            front,
            derived=(*front.derived, *derived.columns),
            stand_ins=(*front.stand_ins, stand_in),
        )
    columns = tuple(replace(c, derived_by=front.steps.get(c.name)) for c in ensemble.columns)
    hashed = _fingerprint(ensemble.fingerprint, front)
    sample = table.iloc[sample_rows(len(table))]
    again = partial(_fingerprint_now, partial(_import, model, live, form, frame, options), sample)
    ensemble = replace(
        ensemble,
        schema=replace(ensemble.schema, columns=columns),
        fingerprint=hashed,
        front=front,
        whole_model=Whole(live, front),
    )
    _check(ensemble, front.widen(sample))
    return replace(ensemble, watch=Watch(model, hashed, again, native_state))


def _forms(parts: Parts, background: Any, frame: pd.DataFrame) -> Iterator[Form]:
    """Yield the forms in which the model may take its rows, since a user's step need not say."""
    named, given = Form("pandas", tuple(frame.columns)), Form.of(background)
    if given.kind == "sparse":
        yield given
    if parts.names is None and (parts.width is not None or not has_names(background)):
        yield Form("array")
    if given.kind == "pandas" and parts.names is None:
        yield given  # whose labels need not be text
    yield named
    if given.kind == "foreign":
        yield replace(given, labels=named.labels)
    yield Form("array")


def _working_form(live: Any, frame: pd.DataFrame, forms: Iterator[Form]) -> Form:
    sample, errors = frame.iloc[sample_rows(len(frame))].reset_index(drop=True), []
    for form in forms:
        try:
            with on_one_thread():
                live.predict(form.write(sample))
        except Exception as error:  # libraries refuse with errors of their own classes
            errors.append(error)
        else:
            return form
    raise _not_accepted(errors[0]) from errors[0]


def _not_accepted(error: Exception) -> InputError:
    cause = first_line(error)
    return InputError(f"The model does not accept the background: {cause}")


def _stand_in(
    step: Any, found: OpaqueStepError, name: str, table: pd.DataFrame
) -> tuple[StandIn, pd.DataFrame]:
    """Return a step's stand-in, and the background's values in its derived columns."""
    inputs = tuple(source.position for source in found.inputs)
    kind = type(step).__name__
    label = f"the {kind}" if name == kind.lower() else f"the {kind} in {name!r}"
    try:
        X = follow(found.route, table)
        form, given = Form.of(X), read(X).copy()
        result = step.transform(X)
    except Exception as error:  # steps refuse with errors of their own classes
        raise _not_accepted(error) from error
    own, outputs = Form.of(result), read(result)
    check_rows_apart(step, label, form, given, outputs)
    handed_on = trials.handed_on(step, form, given, outputs, own)
    places = [place for place in outputs.columns if place not in handed_on]
    wanted = own.labels or _names_out(step, [table.columns[i] for i in inputs], outputs.shape[1])
    taken = dict.fromkeys(table.columns)
    for place in places:
        first = str(wanted[place]) if wanted and wanted[place] not in (None, place) else None
        numbered = name if len(places) == 1 else f"{name}_{place}"
        second = numbered if first is None else f"{name}__{first}"
        choices = chain([first or second, second], (f"{second}_{i}" for i in count(2)))
        taken[next(choice for choice in choices if choice not in taken)] = None
    derived = outputs[places].set_axis([*taken][table.shape[1] :], axis="columns")
    positions = dict(zip(places, count(table.shape[1])))
    return StandIn(step, label, found.route, inputs, own, handed_on, positions), derived


def _names_out(step: Any, inputs: list[str], width: int) -> tuple[str, ...]:
    """Ask a step to name its outputs after our columns, or else after those it was fitted on."""
    for given in ([inputs] if len(set(inputs)) == len(inputs) else [], []):
        with suppress(Exception):  # many steps cannot
            if len(names := step.get_feature_names_out(*given)) == width:
                return tuple(names)
    return ()


def _check(ensemble: Ensemble, sample: pd.DataFrame) -> None:
    """Refuse the model unless the whole of it agrees with its two halves."""
    values = ensemble.schema.read_table(sample)
    points = points_of(ensemble.columns, values)
    for _, error in confirm_table(ensemble.as_whole, sample, values, points, True):
        raise UnsupportedModelError(
            "whytree's copy of this pipeline, with derived columns, gives other answers than the "
            "pipeline itself, so it will prove nothing."
        ) from error


def _fingerprint(of_back: str, front: Front) -> str:
    """Add each opaque step's class, and the arrays that it learned. Its code cannot be hashed."""
    digest = hashlib.sha256(of_back.encode())
    for one in front.stand_ins:
        digest.update(type(one.step).__name__.encode())
        for name, value in sorted(getattr(one.step, "__dict__", {}).items()):
            if name.endswith("_") and isinstance(value, np.ndarray) and value.dtype.kind == "f":
                digest.update(name.encode() + value.astype("<f8").tobytes())
    return f"v{fingerprint.VERSION}:{digest.hexdigest()}"


def _fingerprint_now(read_again: Callable[[], Ensemble], sample: pd.DataFrame) -> str:
    """Read the model again. A step that now derives other values has changed it too."""
    ensemble = read_again()
    if tuple(sample.columns) != ensemble.schema.names:
        return ""
    before = ensemble.schema.read_table(sample)
    pairs = zip(before, ensemble.values, strict=True)
    kept = all(pd.Series(old).equals(pd.Series(now[sample.index])) for old, now in pairs)
    return ensemble.fingerprint if kept else ""
