"""Where a column of an intermediate table comes from, and what was learnt on the way there."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from whytree._columns.floats import as_float32, as_float64, before
from whytree._columns.tables import is_missing, plain
from whytree._errors import UnsupportedModelError, class_name

# The way from the model's input to some intermediate table: transformers and column selections.
Route = tuple[Callable[[Any], Any], ...]
# "raw": an input column's own values, perhaps imputed. Between the thresholds of the steps,
# "monotone" only rises or only falls, and "stepwise" is constant, as it is for each category.
Shape = Literal["raw", "monotone", "stepwise"]
_SHAPES = ("raw", "monotone", "stepwise")


class Source(NamedTuple):
    """One column of an intermediate table."""

    position: int  # the input column that it comes from
    shape: Shape
    route: Route  # the shortest way to compute it ...
    place: int  # ... and its place in what that returns
    roundings: tuple["Rounding", ...] = ()  # on the way, in order


class Thresholds(NamedTuple):
    """Levels of an intermediate column at which something downstream jumps or turns."""

    source: Source
    see: Callable[[np.ndarray], np.ndarray]
    levels: np.ndarray


class Rounding(NamedTuple):
    """A computation that keeps numbers in order only up to its last bits."""

    source: Source  # its input
    # Given some inputs, where near them its result steps the wrong way. None if it cannot tell.
    turns: Callable[[np.ndarray], list[Thresholds] | None]


class TakenRange(NamedTuple):
    """The numbers that a step takes. It raises an error for any other."""

    source: Source
    low: float
    high: float
    takes_nan: bool = False
    see: Callable[[np.ndarray], np.ndarray] = as_float64


class Vouched(NamedTuple):
    """A step, under the name that the user gave in `columnwise`."""

    name: str
    step: Any

    def refusal(self, finding: str) -> UnsupportedModelError:
        """Return the error for a step that does not do what the user said."""
        return UnsupportedModelError(
            f"columnwise names the step {self.name!r}, but {finding}. Leave it out of columnwise."
        )


class OpaqueStepError(UnsupportedModelError):
    """A step that cannot be followed. The importer makes derived columns of its outputs."""

    step: Any
    inputs: list[Source]
    route: Route  # to the table that it takes
    partly: "Partly | None" = None

    def at(self, step: Any, inputs: list[Source], route: Route) -> "OpaqueStepError":
        """Note where the step stands, unless this is already about a step inside it."""
        if not hasattr(self, "step"):
            self.step = step
            self.inputs = inputs
            self.route = route
        return self


class Partly(NamedTuple):
    """The outputs that can be followed of a step which treats each column alone."""

    inputs: dict[int, int]  # for each of those outputs, its input
    sources: Callable[[Any, list[Source], Route, "Trace"], dict[int, Source]]


@dataclass
class Trace:
    """What the steps do with each input column."""

    vouched: Sequence[Vouched] = ()
    sample: Callable[[Route], Any] = lambda route: None  # some rows of an intermediate table
    names: Sequence[str] = ()  # of the input columns, if there is a background
    sources: list[Source] = field(default_factory=list)  # of the final estimator's inputs
    # In the order of the steps. A step's limits come before anything that is measured behind it.
    stages: list[Sequence[Thresholds | TakenRange]] = field(default_factory=list)
    categories: dict[int, list[Any]] = field(default_factory=lambda: defaultdict(list))
    sentinels: dict[int, list[Any]] = field(default_factory=lambda: defaultdict(list))
    numeric: set[int] = field(default_factory=set)  # input columns that are used as numbers
    listed: set[int] = field(default_factory=set)  # columns in which an encoder rejects new values
    closed: set[int] = field(default_factory=set)  # columns whose new values do not all act alike
    # Closed columns for which a step does not tell what values it was fitted on.
    unnamed: set[int] = field(default_factory=set)
    # As in `EstimatorFeature.spare`.
    spare: dict[int, list[Any]] = field(default_factory=lambda: defaultdict(list))
    objects: set[int] = field(default_factory=set)  # columns that an encoder takes only as objects
    # Columns that reach a step which does not first turn None and pd.NA into NaN.
    tells_gaps: set[int] = field(default_factory=set)
    opaque: set[int] = field(default_factory=set)  # columns that reach a step which is cut out
    # Columns that pandas widens from float32, but for some tables only.
    widened: set[int] = field(default_factory=set)
    need_float64: set[int] = field(default_factory=set)  # else their rounding cannot be followed
    curves: list[Source] = field(default_factory=list)  # may be NaN or infinite for a plain number
    # For a column, the step to give up on if its numbers turn out too hard to follow.
    suspects: dict[int, tuple[Any, list[Source], Route]] = field(default_factory=dict)

    def giving_up(self, position: int, cause: str) -> OpaqueStepError:
        """Return the error for a step that probes could not follow in some column."""
        step, inputs, route = self.suspects[position]
        return opaque(step, cause).at(step, inputs, route)


Handler = Callable[[Any, list[Source], Route, Trace], list[Source]]


def opaque(step: Any, cause: str = "it may mix columns") -> OpaqueStepError:
    """Return the error for a step that cannot be followed."""
    return OpaqueStepError(f"whytree cannot see through the step {class_name(step)}: {cause}.")


def follow(route: Route, data: Any) -> Any:
    """Compute an intermediate table."""
    for call in route:
        data = call(data)
    return data


def outputs(step: Any, route: Route, columns: Iterable[tuple[Source, Shape]]) -> list[Source]:
    """Return a step's outputs, given each one's input and the shape that the step gives it."""
    route = (*route, step.transform)
    return [
        source._replace(shape=max(source.shape, shape, key=_SHAPES.index), route=route, place=place)
        for place, (source, shape) in enumerate(columns)
    ]


def outputs_by_name(
    step: Any, route: Route, inputs: dict[Any, Source], made: Sequence[tuple[Any, Source, Shape]]
) -> list[Source]:
    """Return the outputs of a step that makes the named columns, and passes the others on."""
    columns = {name: (source, shape) for name, source, shape in made}
    names = list(step.get_feature_names_out())
    if len(columns) < len(made) or len(set(names)) < len(names):
        raise opaque(step, "two of its outputs have one name")
    if not set(names) <= columns.keys() | inputs.keys():
        raise opaque(step, "it makes columns that whytree does not know")
    found = outputs(step, route, [columns.get(name) or (inputs[name], "raw") for name in names])
    return [
        new if name in columns else inputs[name] for name, new in zip(names, found, strict=True)
    ]


def inputs_by_name(step: Any, inputs: list[Source]) -> dict[Any, Source]:
    """Return a step's inputs under the names that it knows them by."""
    return dict(zip(step.feature_names_in_, inputs, strict=True))


def use_as_numbers(inputs: Iterable[Source], found: Trace) -> None:
    """Note that a step computes with these columns."""
    positions = {source.position for source in inputs if source.shape != "stepwise"}
    found.numeric |= positions
    found.need_float64 |= positions & found.widened


def use_as_categories(
    known: Sequence[tuple[Source, Sequence[Any]]], found: Trace, rejects_others: bool
) -> None:
    """Note that a step looks these columns' values up, and treats all that it lacks alike."""
    found.stages.append([single_values(source, values) for source, values in known])
    for source, values in known:
        if source.shape == "raw":
            found.categories[source.position] += [plain(v) for v in values if not is_missing(v)]
            found.tells_gaps.add(source.position)
            if rejects_others:
                found.listed.add(source.position)


def single_values(source: Source, values: Sequence[Any]) -> Thresholds:
    """Set single values apart, as compared in either precision."""
    numbers = as_float64([v for v in map(plain, values) if isinstance(v, int | float) and v == v])
    numbers = np.union1d(numbers, as_float32(numbers))
    return Thresholds(source, as_float64, np.union1d(numbers, [before(x) for x in numbers]))
