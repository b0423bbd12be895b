"""Cut out the steps that cannot be followed. Their outputs become derived columns."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, NamedTuple

import pandas as pd
from sklearn.pipeline import Pipeline

from whytree import _limits
from whytree._columns.tables import Form, has_names, sample_rows
from whytree._models.ensemble import Ensemble
from whytree._models.importing import fingerprint
from whytree._models.importing.members import Part
from whytree._models.importing.trees import background_frame, not_accepted
from whytree._models.live import on_one_thread
from whytree._models.readers.boosters import Behind
from whytree._models.readers.registry import Parts, take_apart
from whytree._models.steps.dependence import AssumedSources, dependence_of
from whytree._models.steps.front import Entrance, Front, OtherInputsError, StandIn, Whole
from whytree._models.steps.opaque import (
    check_rows_apart,
    handed_on,
    holds,
    name_of,
    read,
    swapped,
)
from whytree._models.steps.sources import OpaqueStepError, follow
from whytree._types import Table


@dataclass(eq=False)
class _Hidden:
    """A step in a class that nothing sees through."""

    step: Any

    def transform(self, X: Table) -> Any:
        return self.step.transform(X)


class _Stage(NamedTuple):
    """The model after some of its steps were cut out."""

    back: Any  # a copy of the user's, with stand-ins for those steps
    front: Front
    table: pd.DataFrame  # the background, and its derived columns


class OpaqueSteps:
    """Keeps the `model` that the trees are read from, and the `table` that it takes.

    These are the user's own until a step is cut out.
    """

    def __init__(self, model: Any, background: Table, feature_names: Sequence[str] | None) -> None:
        self.model = self._user_model = self._live = model
        self.table = background
        self.feature_names = feature_names
        self._stages: list[_Stage] = []  # before any cut, and after each
        self._hidden: list[Any] = []

    def cut_out(self, found: OpaqueStepError) -> None:
        """Put a stand-in in a step's place, and add the step's outputs to the table."""
        if not self._stages:
            # A stand-in needs the route from the `Entrance`, so the step must be met behind one.
            self._go_to(self._uncut())
            return
        step = found.step.step if isinstance(found.step, _Hidden) else found.step
        if any(one.step is step for one in self._stages[-1].front.stand_ins):
            raise found  # the model keeps it where it cannot be replaced
        self._undo_later_members(found.step)
        back, front, table = self._stages[-1]
        with on_one_thread():
            stand_in, derived = _stand_in(step, found, name_of(self._user_model, step), table)
        _limits.check_limit("columns", table.shape[1] + derived.shape[1], _limits.COLUMNS)
        front = replace(
            front,
            derived=(*front.derived, *derived.columns),
            stand_ins=(*front.stand_ins, stand_in),
        )
        table = pd.concat([table, derived], axis=1)
        self._go_to(_Stage(swapped(back, found.step, stand_in), front, table))

    def start_with_last(self, error: OtherInputsError) -> None:
        """Begin again, since the last cut changed the inputs of a step that was cut out earlier.

        Probes found that step late. It is now hidden, so that it is met in its turn.
        """
        last = self._stages[-1].front.stand_ins[-1].step
        if any(step is last for step in self._hidden):
            raise error
        self._hidden.append(last)
        first = self._stages[0]
        self._stages.clear()
        self._go_to(first._replace(back=swapped(first.back, last, _Hidden(last))))

    @property
    def sample(self) -> pd.DataFrame:
        """Some rows of the table, once a step is cut out."""
        table = self._stages[-1].table
        return table.iloc[sample_rows(len(table))]

    def put_in_front(self, ensemble: Ensemble) -> Ensemble:
        """Return the user's model, given the one that was read."""
        if not self._stages:
            return ensemble
        with on_one_thread():
            front = _with_dependences(self._stages[-1], ensemble)
        columns = tuple(replace(c, derived_by=front.steps.get(c.name)) for c in ensemble.columns)
        return replace(
            ensemble,
            schema=replace(ensemble.schema, columns=columns),
            fingerprint=fingerprint.with_front(ensemble.fingerprint, front),
            _front=front,
            _whole_model=Whole(self._live, front),
        )

    def _uncut(self) -> _Stage:
        parts = take_apart(Part.of(self.model).single_members[0].model)
        frame = background_frame(parts, self.table, self.feature_names)
        if isinstance(parts.live, Behind) and not Part.of(self.model).combined:
            self._live = parts.live
        form = _working_form(self._live, frame, _forms(parts, self.table, frame))
        return _Stage(self.model, Front(tuple(frame.columns), tuple(frame.dtypes), form), frame)

    def _undo_later_members(self, step: Any) -> None:
        """Keep the derived columns in the members' order, on which the fingerprint depends."""
        members = Part.of(self._stages[-1].back).single_members
        last = len(members)

        def place(thing: Any) -> int:
            return next((i for i, member in enumerate(members) if holds(member.model, thing)), last)

        while len(self._stages) > 1 and place(self._stages[-1].front.stand_ins[-1]) > place(step):
            self._stages.pop()

    def _go_to(self, stage: _Stage) -> None:
        self._stages.append(stage)
        entrance = Entrance(tuple(stage.table.columns), len(stage.front.names), stage.front.form)
        self.model = Pipeline([("0", entrance), ("1", stage.back)])
        self.table = stage.table
        self.feature_names = None  # the table has them


def _with_dependences(stage: _Stage, ensemble: Ensemble) -> Front:
    """Study each step's outputs that matter: those that the trees test or later steps draw on."""
    tested = [ensemble.columns[i] for i in ensemble.tested_columns]
    matter = {column.position for column in tested}
    matter |= {dummy.position for column in tested for dummy in column.dummies}
    studied: list[StandIn] = []
    for one in reversed(stage.front.stand_ins):
        X = follow(one.route, stage.table)
        outputs = [j for j, at in one.derived.items() if at in matter]
        kept = {j: i for j, i in one.handed_on.items() if one.inputs[i] in matter}
        if one.partly:  # its structure tells what it draws on
            found = AssumedSources(Form.of(X), tuple(outputs), {})
        else:
            found = dependence_of(one.step, Form.of(X), read(X), outputs, kept)
        studied.insert(0, replace(one, dependence=found))
        if outputs:
            matter.update(studied[0].drawn_on)
    return replace(stage.front, stand_ins=tuple(studied))


def _forms(parts: Parts, background: Table, frame: pd.DataFrame) -> Iterator[Form]:
    """Yield the forms in which the model may take its rows, since a user's step need not say."""
    named = Form("pandas", tuple(frame.columns))
    given = Form.of(background)
    if parts.width is None and frame.shape[1] == 1 and frame.dtypes.iloc[0].kind == "O":
        yield replace(named, flat=True)  # a vectorizer takes the texts themselves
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
    sample = frame.iloc[sample_rows(len(frame))].reset_index(drop=True)
    errors = []
    for form in forms:
        try:
            with on_one_thread():
                live.predict(form.write(sample))
        except Exception as error:  # libraries refuse with errors of their own classes
            errors.append(error)
        else:
            return form
    raise not_accepted(errors[0]) from errors[0]


def _stand_in(
    step: Any, found: OpaqueStepError, name: str, table: pd.DataFrame
) -> tuple[StandIn, pd.DataFrame]:
    """Return a step's stand-in, and the background's values in its derived columns."""
    inputs = tuple(source.position for source in found.inputs)
    kind = type(step).__name__
    label = f"the {kind}" if name == kind.lower() else f"the {kind} in {name!r}"
    try:
        X = follow(found.route, table)
        form = Form.of(X)
        given = read(X).copy()
        result = step.transform(X)
    except Exception as error:  # steps refuse with errors of their own classes
        raise not_accepted(error) from error
    own = Form.of(result)
    outputs = read(result)
    check_rows_apart(step, label, form, given, outputs)
    kept = {} if found.partly else handed_on(step, form, given, outputs, own)
    known = found.partly.inputs if found.partly else kept
    places = [place for place in outputs.columns if place not in known]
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
    return StandIn(step, label, found.route, inputs, own, kept, positions, found.partly), derived


def _names_out(step: Any, inputs: list[str], width: int) -> tuple[str, ...]:
    """Ask a step to name its outputs after our columns, or else after those it was fitted on."""
    for given in ([inputs] if len(set(inputs)) == len(inputs) else [], []):
        with suppress(Exception):  # many steps cannot
            if len(names := step.get_feature_names_out(*given)) == width:
                return tuple(names)
    return ()
