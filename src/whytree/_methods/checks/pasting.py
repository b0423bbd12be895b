"""A verdict's terms as a policy's TOML, which reads back as the very same check."""

import re
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from whytree._methods.checks.verdict import PairVerdict, Verdict
from whytree._statements.claims import Promise
from whytree._statements.conditions import Condition


def as_toml(name: str, verdict: Verdict | PairVerdict) -> str | None:
    """Write one [[check]] for each output, or return None if a policy cannot say the same."""
    where = {condition.feature: _condition(condition) for condition in verdict.conditions}
    if len(where) < len(verdict.conditions) or any(c.missing_as for c in verdict.conditions):
        return None
    domain = None if verdict.domain == "any" else verdict.domain
    lines = []
    for terms in _terms(verdict):
        table = {"name": name, **terms, "domain": domain}
        try:
            lines += ["[[check]]", *(f"{key} = {value}" for key, value in _items(table))]
            lines += [f"if.{key} = {value}" for key, value in _items(where)]
        except TypeError:
            return None
    return "\n".join(lines)


def _terms(verdict: Verdict | PairVerdict) -> Iterator[dict[str, Any]]:
    if isinstance(verdict, PairVerdict):
        terms: dict[str, Any] = {"no_influence": verdict.columns}
        if verdict.direction is not None:
            terms = {"monotone": {verdict.columns[0]: verdict.direction}}
        if verdict.limits is not None:
            below, above = verdict.limits
            terms = {"no_swing": verdict.columns, "below": below, "above": above}
        yield terms | {"tolerance": verdict.tolerance} | _about(verdict.subject)
        return
    for promise in verdict.claim.promises:
        if promise.kind == "class":
            yield {"prediction": promise.label, "output": promise.output_name}
        else:
            yield {"between": {"min": promise.lower, "max": promise.upper}} | _about(promise)


def _about(promise: Promise) -> dict[str, Any]:
    return {"label": promise.label, "output": promise.output_name, "survival_time": promise.time}


def _condition(condition: Condition) -> dict[str, Any]:
    table = {
        "min" if condition.lower_inclusive else "above": condition.lower,
        "max" if condition.upper_inclusive else "below": condition.upper,
        "in": condition.categories or None,
        "not": condition.excluded or None,
    }
    if condition.categories is None and all(value is None for value in table.values()):
        return {"missing": False}
    return table | {"missing": condition.missing or None}


def _items(table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if value is not None:
            yield key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key), _value(value)


def _value(value: Any) -> str:
    """Write a value on one line. The standard library only reads TOML."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{key} = {item}' for key, item in _items(value))} }}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str):
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in escaped) + '"'
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, int | float):
        return str(value).lower()
    raise TypeError(value)
