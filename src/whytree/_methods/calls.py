"""The one path from a call's options to its method, with groups of dummies joined on the way."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from whytree._columns.meanings import using
from whytree._columns.tables import own_name
from whytree._methods.registry import METHODS, About
from whytree._models.context import Context
from whytree._options import Options, Typed
from whytree._proofs.groups import (
    by_groups,
    grouped_for_row,
    grouped_for_table,
    read_conditions,
    trusted,
)
from whytree._proofs.plan import Plan, explain_row
from whytree._proofs.written import listed
from whytree._running import one_clock

OptionsT = TypeVar("OptionsT", bound=Options)

_BY_OPTIONS = {method.options: method for method in METHODS.values()}


def run(context: Context, options: Options, *arguments: Any) -> Any:
    """Call the method that has these options, and return its result."""
    method = _BY_OPTIONS[type(options)]
    options = _with_names(context, options)
    if method.about is About.MODEL:
        arguments = tuple(_as_name(context, argument) for argument in arguments)
    with one_clock(getattr(options, "time_limit", None)):
        if method.about is About.EACH_ROW:
            return explain_row(context, plan_of(context, options), *arguments)
        if method.about is not About.MODEL and options.joins_dummies:
            context = _joined(context, options, method.about, arguments[0])
        with using(context.dictionary):
            return method.load()(context, options, *arguments)


def plan_of(context: Context, options: Options) -> Plan[Any]:
    """Check the options of a method for each row against a model, and say how it is run."""
    entry: Callable[[Context, Options], Plan[Any]] = _BY_OPTIONS[type(options)].load()
    options = _with_names(context, options)
    with using(context.dictionary):
        if not options.joins_dummies:
            return entry(context, options)
        context = _trusted(context, options)
        options = with_conditions_read(context, options)
        return by_groups(context, lambda own: entry(own, options))


def with_conditions_read(context: Context, options: OptionsT) -> OptionsT:
    """Read conditions before any group is joined, since they may name groups or their dummies."""
    written = options.holding(Typed.CONDITIONS)
    return replace(options, **{name: read_conditions(context, x) for name, x in written.items()})


def _with_names(context: Context, options: Options) -> Options:
    given = options.holding(Typed.COLUMNS).items()
    named = {key: _as_name(context, x) for key, x in given if isinstance(x, tuple)}
    return replace(options, **named) if named else options


def _as_name(context: Context, given: Any) -> Any:
    """Tell the label of a column with two levels from a tuple of several names."""
    known = context.ensemble.schema.names
    name = own_name(given, known) if isinstance(given, tuple) else None
    return name if name in known else given


def _trusted(context: Context, options: Options) -> Context:
    """Give up the groups that a table among the options breaks."""
    for table in options.holding(Typed.TABLE).values():
        context = trusted(context, table)
    return context


def _joined(context: Context, options: Options, about: About, data: Any) -> Context:
    """Join the groups that the data does not break, and of which no option names a dummy."""
    context = _trusted(context, options)
    named = [name for names in options.holding(Typed.COLUMNS).values() for name in listed(names)]
    if about is About.ROW:
        return grouped_for_row(context, data, named)
    return grouped_for_table(context, data, named)
