"""A policy: checks that a model must pass, read from a TOML file."""

import hashlib
import json
import math
import os
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree import _limits
from whytree import _words as words
from whytree._columns.tables import is_missing, plain
from whytree._errors import InputError, WhytreeError, listing
from whytree._methods.checks.checklist import Check, CheckResults, Record
from whytree._methods.checks.influence import no_influence, no_swing
from whytree._methods.checks.monotone import monotone
from whytree._methods.checks.options import (
    CheckOptions,
    MonotoneOptions,
    NoInfluenceOptions,
    NoSwingOptions,
    VerifyOptions,
)
from whytree._methods.checks.unused import without_unused
from whytree._methods.checks.verdict import PairVerdict, Verdict
from whytree._methods.checks.verify import verify
from whytree._models.context import Context
from whytree._models.ensemble import Ensemble
from whytree._options import Options, check_keys, finite_number
from whytree._proofs.groups import grouped
from whytree._proofs.rule import Rule
from whytree._proofs.written import column_index, written_conditions
from whytree._release import __version__
from whytree._results.batch import Batch, explained
from whytree._running import one_clock

Policy = str | os.PathLike[str] | Mapping[str, Any] | Rule | Sequence[Rule]

_FILE_BYTES = 64 * 2**20
_DIGITS = 16  # of a digest, in hexadecimal
_OPEN = (None, -math.inf, math.inf)
_ALWAYS = ("name", "domain", "time_limit")
# The key that makes each kind of check, and whose options are its further keys.
_KINDS: dict[str, type[Options] | None] = {
    "prediction": VerifyOptions,
    "between": VerifyOptions,
    "monotone": MonotoneOptions,
    "no_influence": NoInfluenceOptions,
    "no_swing": NoSwingOptions,
    "rules": None,
}


class _Planned(NamedTuple):
    """A check that has not been run."""

    name: str
    entry: Callable[..., Verdict | PairVerdict]
    options: VerifyOptions | MonotoneOptions | NoInfluenceOptions | NoSwingOptions
    arguments: tuple[Any, ...]

    def run(self, context: Context, time_limit: float | None) -> Verdict | PairVerdict:
        """Search for this long."""
        options = replace(self.options, time_limit=time_limit)
        with one_clock(time_limit):
            return self.entry(context, options, *self.arguments)


def check(context: Context, options: CheckOptions, policy: Policy) -> CheckResults:
    """See `Explainer.check`. A fault in any check is reported before the first is searched."""
    planned = [*_planned(context, policy)]
    if not planned:
        raise InputError("There is nothing to check. A policy needs at least one [[check]].")
    for one in planned:
        with _in_check(one.name):
            one.run(context, time_limit=0)
    checks = []
    for one in planned:
        own = one.options.time_limit
        checks.append(Check(one.name, one.run(context, options.time_limit if own is None else own)))
    record = record_of(context.ensemble)
    fingerprint = context.ensemble.fingerprint
    return CheckResults(checks=tuple(checks), fingerprint=fingerprint, record=record)


def record_of(ensemble: Ensemble) -> Record:
    """Describe the model and the background that a policy is checked on."""
    kind = ensemble.model_name
    wrappers = "".join(f" in {wrapper}" for wrapper, _ in reversed(ensemble.wrappers))
    return Record(
        model=f"{kind}{wrappers} with {words.count(len(ensemble.trees.roots), 'tree')}",
        cut_off=getattr(ensemble.outputs[0], "threshold", None),
        rows=len(ensemble.points),
        columns=tuple(ensemble.given_names),
        digest=_digest(ensemble),
        release=__version__,
    )


def _digest(ensemble: Ensemble) -> str:
    """Hash the values as the model reads them, so that a table's types and file do not count."""
    found = hashlib.sha256()
    for column, values in zip(ensemble.columns, ensemble.values, strict=True):
        if ensemble.is_input(column):
            codes, distinct = pd.factorize(values)
            found.update(ascii([column.name, *map(plain, distinct)]).encode())
            found.update(np.asarray(codes, "<i8").tobytes())
    return found.hexdigest()[:_DIGITS]


@contextmanager
def _in_check(name: str) -> Iterator[None]:
    try:
        yield
    except WhytreeError as error:
        raise InputError(f"In the check {name!r}: {error}") from error


def _planned(context: Context, policy: Policy) -> Iterator[_Planned]:
    folder = Path()
    if isinstance(policy, str | os.PathLike):
        folder = Path(policy).parent
        policy = read_policy(Path(policy))
    if not isinstance(policy, Mapping) or "format" in policy:
        for name, rule in _rules(policy):
            yield _Planned(name, verify, VerifyOptions(), (rule,))
        return
    _check_sizes(policy)
    check_keys("A policy", policy, ["check"])
    tables = policy.get("check", [])
    if not isinstance(tables, list) or not all(isinstance(table, Mapping) for table in tables):
        raise InputError("Start each check of a policy with [[check]], in double brackets.")
    for number, table in enumerate(tables, 1):
        name = str(table.get("name", f"Check {number}"))
        with _in_check(name):
            parts = _parts(context, table, folder)
        for part in parts:
            yield part._replace(name=name if len(parts) == 1 else f"{name} ({part.name})")


def _further_keys(kind: str) -> list[str]:
    """List the keys that a kind of check takes, beside its own and those that all take."""
    options = _KINDS[kind]
    if options is None:
        return []
    return ["if", *(key for key in options.declared() if key not in (*_ALWAYS, *_KINDS, "where"))]


def _parts(context: Context, table: Mapping[str, Any], folder: Path) -> list[_Planned]:
    """Return the searches that one [[check]] stands for, each named by what sets it apart."""
    kinds = [kind for kind in _KINDS if kind in table]
    if len(kinds) != 1:
        further = dict.fromkeys(key for kind in _KINDS for key in _further_keys(kind))
        check_keys("A check", table, [*_ALWAYS, *_KINDS, *further])
        found = f", not {listing(kinds)}" if kinds else ""
        raise InputError(f"A check needs exactly one of {listing(_KINDS)}{found}.")
    kind = kinds[0]
    value = table[kind]
    if kind == "monotone" and not (isinstance(value, Mapping) and value):
        raise InputError('monotone maps columns to directions, as { income = "decreasing" }.')
    check_keys(f"A check of {kind}", table, [*_ALWAYS, kind, *_further_keys(kind)])
    where = _conditions(context, table.get("if", {}))
    given = {**table, "where": where}
    if kind == "rules":
        if not isinstance(value, str) or not value or value.lower().endswith(".toml"):
            raise InputError(
                "rules is the path of stored rules: JSON, or what explain --out wrote."
            )
        stored = _rules(read_policy(folder / value))
        if not stored:
            raise InputError(f"{folder / value} holds no rule.")
        return [_Planned(name, verify, VerifyOptions.among(given), (one,)) for name, one in stored]
    if kind in ("no_influence", "no_swing") and isinstance(value, Mapping):
        raise InputError(f'{kind} lists columns by their names alone, as ["sex", "age"].')
    if kind == "no_swing":
        return [_Planned("", no_swing, NoSwingOptions.among(given), (value,))]
    if kind == "no_influence":
        return [_Planned("", no_influence, NoInfluenceOptions.among(given), (value,))]
    if kind == "monotone":
        options = MonotoneOptions.among(given)
        return [_Planned(name, monotone, options, (name, value[name])) for name in value]
    if kind == "between" and isinstance(value, Mapping):
        check_keys("between", value, ["min", "max"])
        given["between"] = [value.get("min"), value.get("max")]
    return [_Planned("", verify, VerifyOptions.among(given), (where,))]


def _conditions(context: Context, table: Any) -> Mapping[str, Any]:
    """Return a check's "if", unless it could be misread."""
    if not isinstance(table, Mapping):
        raise InputError('"if" maps columns to values, as { age = { min = 18 }, job = ["clerk"] }.')
    kept, _ = without_unused(context, table)
    context = grouped(context, kept)
    for condition, spec in zip(written_conditions(context, kept), kept.values(), strict=True):
        if isinstance(spec, list) and _may_be_range(context, condition.feature, spec):
            raise InputError(_two_readings(condition.feature, spec))
    return table


def _may_be_range(context: Context, name: str, values: list[Any]) -> bool:
    """In a policy, `between = [a, b]` is a range, so a list of two numbers may be meant as one.

    It is safe to read as two values where they are neighbours in the background, as 0 and 1 are.
    """
    i = column_index(context, name)
    if len(values) != 2 or not context.ensemble.columns[i].numeric:
        return False
    if any(map(is_missing, values)):  # None leaves a side of `between` open, and NaN does not
        return any(value is None for value in values)
    seen = np.unique(context.ensemble.values[i])
    return seen[(min(values) <= seen) & (seen <= max(values))].tolist() != sorted(set(values))


def _two_readings(name: str, values: list[Any]) -> str:
    ends = zip(("min", "max"), values, strict=True)
    limits = ", ".join(f"{key} = {value}" for key, value in ends if value not in _OPEN)
    listed = ", ".join("nan" if value is None else str(value) for value in values)
    return (
        f"For {name!r}, {values} could be a range or two values. Write {{ {limits} }} for the "
        f"range, or {{ in = [{listed}] }} for just these values."
    )


def _check_sizes(policy: Mapping[str, Any]) -> None:
    """Refuse what is too deep or too large even to be quoted in a message."""
    waiting: list[tuple[Any, int]] = [(policy, 0)]
    while waiting:
        item, depth = waiting.pop()
        _limits.check_limit("levels of nesting in a policy", depth, _limits.STORED_DEPTH)
        if isinstance(item, Mapping | list | tuple):
            inner = item.values() if isinstance(item, Mapping) else item
            waiting += [(one, depth + 1) for one in inner]
        elif type(item) is int:
            finite_number("A value in the policy", item)


def _rules(stored: Any) -> list[tuple[str, Rule]]:
    """Name the rules of a stored or a live rule, batch or list."""
    if isinstance(stored, Mapping) and stored.get("format") == "whytree.batch":
        stored = Batch.from_dict(stored)
        if not all(isinstance(one, Rule) for one in explained(stored)):
            raise InputError("This stored batch holds other results than rules.")
    if isinstance(stored, Mapping | Rule):
        return [("The rule", stored if isinstance(stored, Rule) else Rule.from_dict(dict(stored)))]
    rules = explained(stored) if isinstance(stored, Batch) else stored
    if not isinstance(rules, Sequence) or not all(isinstance(x, Rule) for x in rules):
        raise InputError(f"Expected the path of a policy, a policy or rules, not {stored!r:.60}.")
    if isinstance(stored, Batch):
        pairs = zip(stored.index, stored, strict=True)
        return [(f"row {label}", rule) for label, rule in pairs if isinstance(rule, Rule)]
    return [(f"Rule {number}", rule) for number, rule in enumerate(stored, 1)]


def read_policy(path: Path) -> Any:
    """Parse a policy or, by the name's ending, stored rules or a whole table's output."""
    from whytree._tables.formats import FORMATS, read_rules  # which loads Arrow

    if os.path.isdir(path) or path.name.lower().endswith(FORMATS):
        return read_rules(path)
    kind = "JSON" if path.suffix.lower() == ".json" else "TOML"
    try:
        if not path.exists():  # nor does one that the system cannot spell, as with a NUL
            raise InputError(f"Cannot read {str(path)!r}: there is no such file.")
        _limits.check_limit(f"bytes in {path}", path.stat().st_size, _FILE_BYTES)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        text = data.decode(json.detect_encoding(data))  # Windows' editors mark their encoding
        if kind == "JSON":
            return json.loads(text, object_pairs_hook=_once_each)
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text in UTF-8. Save it in that encoding.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid {kind}: {error}") from error


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a repeated key, as TOML does. Python's JSON reader would keep only the last."""
    table = dict(pairs)
    if len(table) < len(pairs):
        repeated, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"the key {repeated!r} is given twice")
    return table
