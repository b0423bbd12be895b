"""Make derived columns of the inputs for which the user declared a formula."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from whytree._columns.arithmetic import Arithmetic
from whytree._columns.computed import ComputedColumn
from whytree._columns.meanings import Meaning
from whytree._columns.tables import as_numbers
from whytree._errors import InputError, listing
from whytree._models.context import Context
from whytree._models.ensemble import Ensemble


def with_formulas(context: Context) -> Context:
    """Return a context in which each column with a formula follows its sources."""
    declared = {one.name: one for one in context.dictionary.columns}
    formulas = {
        name: Arithmetic.of(one.formula, name) for name, one in declared.items() if one.formula
    }
    if not formulas:
        return context
    ensemble = context.ensemble
    for name, arithmetic in formulas.items():
        _check_names(ensemble, name, arithmetic)
    formulas = _sources_first(formulas)
    meanings = _passed_on(declared, formulas)
    computed = tuple(_fitted(ensemble, meanings, *item) for item in formulas.items())
    columns = tuple(
        replace(column, derived_by="its formula") if column.name in formulas else column
        for column in ensemble.columns
    )
    # A formula needs its columns one by one, so they form no group of dummies.
    used = {name for one in computed for name in (one.name, *one.sources)}
    whole = tuple(one for one in ensemble.recognised if used.isdisjoint(one.dummy_names))
    apart = [name for one in ensemble.recognised if one not in whole for name in one.dummy_names]
    for name in apart:  # changing one alone would put a row in two categories, or in none
        own = meanings.get(name, Meaning(name))
        if own.change is None and name not in formulas:
            meanings[name] = replace(own, change="never")
    schema = replace(ensemble.schema, columns=columns)
    ensemble = replace(ensemble, schema=schema, computed=computed, recognised=whole)
    telling = tuple(one for one in meanings.values() if one != Meaning(one.name))
    dictionary = replace(context.dictionary, columns=telling)
    return replace(context, ensemble=ensemble, dictionary=dictionary)


def _check_names(ensemble: Ensemble, name: str, arithmetic: Arithmetic) -> None:
    inputs = {c.name: c for c in ensemble.columns if not (c.derived_by or c.dummies)}
    if name not in inputs or not inputs[name].numeric:
        raise InputError(
            f"{name!r} has a formula, but is no column that the model is given as a number."
        )
    if not arithmetic.columns:
        raise InputError(f"The formula of {name!r} names no column.")
    grouped = {dummy.name for column in ensemble.columns for dummy in column.dummies}
    if dummies := [source for source in arithmetic.columns if source in grouped]:
        raise InputError(
            f"The formula of {name!r} names {listing(dummies)}, so leave that group out of one_hot."
        )
    if unknown := [source for source in arithmetic.columns if source not in inputs]:
        raise InputError(
            f"The formula of {name!r} names {listing(unknown)}, which the model does not take. "
            f"Its columns are {listing(inputs)}."
        )


def _sources_first(formulas: Mapping[str, Arithmetic]) -> dict[str, Arithmetic]:
    sorter = TopologicalSorter({name: one.columns for name, one in formulas.items()})
    try:
        return {name: formulas[name] for name in sorter.static_order() if name in formulas}
    except CycleError as error:
        circle = listing(dict.fromkeys(error.args[1]))
        raise InputError(
            f"The formulas go in a circle through {circle}. Drop one, so that the rest follow it."
        ) from None


def _passed_on(
    declared: Mapping[str, Meaning], formulas: Mapping[str, Arithmetic]
) -> dict[str, Meaning]:
    """Protect the formulas of protected sources, and hold the sources of one that must stay."""
    meanings = {name: Meaning(name) for one in formulas.values() for name in one.columns}
    meanings |= declared
    inherited = set()
    for name, arithmetic in formulas.items():
        if meanings[name].change in ("up", "down"):
            raise InputError(f"{name!r} follows its formula, so declare change for its sources.")
        if any(meanings[source].protected for source in arithmetic.columns):
            inherited.add(name)
            meanings[name] = replace(meanings[name], protected=True)
    for name, arithmetic in reversed(dict(formulas).items()):
        own = meanings[name]
        if own.change == "never" or (own.protected and name not in inherited):
            for source in arithmetic.columns:
                meanings[source] = replace(meanings[source], change="never")
        meanings[name] = replace(own, change=None)
    return meanings


def _fitted(
    ensemble: Ensemble, meanings: Mapping[str, Meaning], name: str, arithmetic: Arithmetic
) -> ComputedColumn:
    schema = ensemble.schema
    dtypes = dict(zip(schema.names, schema.dtypes, strict=True))
    given = dict(zip(schema.names, schema.given_dtypes, strict=True))
    codes = tuple(
        tuple(code for code in meanings[source].codes if not isinstance(code, str))
        for source in arithmetic.columns
    )
    labels = {one: meanings[one].label or one for one in (name, *arithmetic.columns)}
    equation = f"{labels[name]} = {arithmetic.with_labels(labels)}"
    shown = None if meanings[name].protected else equation
    column = ComputedColumn(name, arithmetic, codes, dtypes[name], shown)
    narrow = any(np.float32 in (dtypes[one], given[one]) for one in (name, *arithmetic.columns))
    background = ensemble.by_name(ensemble.values)
    for source in arithmetic.columns:
        try:
            as_numbers(pd.Series(background[source], name=source))
        except InputError as error:
            raise InputError(f"The formula of {name!r} needs numbers. {error}") from None
    return column.fitted(background, narrow)
