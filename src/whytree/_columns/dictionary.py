"""Read what a user declares of the columns, and check it against the model's names."""

import math
import os
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from whytree import _words as words
from whytree._columns.columns import Column
from whytree._columns.concepts import Concepts
from whytree._columns.floats import as_float32
from whytree._columns.meanings import MOST_DECIMALS, UNDECLARED, Change, Dictionary, Meaning
from whytree._columns.tables import own_name, plain
from whytree._errors import InputError, first_line, listing

ONLY_OUTPUT = "prediction"
TIME = "survival_time"


def _is_text(given: Any) -> bool:
    return isinstance(given, str) and bool(given.strip())


def _is_names(given: Any) -> bool:
    return isinstance(given, Mapping) and all(map(_is_text, given.values()))


# Each key's test, and what passes it.
_KEYS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "label": (_is_text, "text"),
    "unit": (_is_text, "text"),
    "decimals": (
        lambda given: type(given) is int and 0 <= given <= MOST_DECIMALS,
        f"a whole number from 0 to {MOST_DECIMALS}",
    ),
    "codes": (_is_names, 'values with their names, as in { -1 = "none", "9.5" = "unknown" }'),
    "change": (lambda given: _is_text(given) and given in get_args(Change), "up, down or never"),
    "protected": (lambda given: isinstance(given, bool), "true or false"),
    "formula": (_is_text, "text"),
    "answers": (_is_names, 'answers with their words, as in { refused = "Short history" }'),
}
_NUMBER_KEYS = ("label", "unit", "decimals")
_CONCEPT_KEYS = ("label", "answers")


def read_entries(given: Any) -> dict[str, Meaning]:
    """Read a dict or a TOML file. That needs no model, so the keys of codes stay as written."""
    if isinstance(given, str | os.PathLike):
        try:
            given = tomllib.loads(Path(given).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the columns in {given}: {first_line(error)}") from None
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"columns must be a dict or the path of a TOML file, not {given!r:.60}.")
    return {str(name): _entry(str(name), keys) for name, keys in given.items()}


def _entry(name: str, keys: Any) -> Meaning:
    if not isinstance(keys, Mapping):
        raise InputError(
            f"In columns, {name!r} must have keys such as label and unit, not be {keys!r:.60}."
        )
    if unknown := [key for key in keys if key not in _KEYS]:
        raise InputError(
            f"In columns, {name!r} has the unknown key {listing(unknown)}. "
            f"The keys are {listing(_KEYS)}."
        )
    fields = {key: plain(given) for key, given in keys.items()}
    for key, given in fields.items():
        passes, wanted = _KEYS[key]
        if not passes(given):
            raise InputError(f"In columns, {key} of {name!r} must be {wanted}, not {given!r:.60}.")
    fields["codes"] = {plain(code): text for code, text in fields.get("codes", {}).items()}
    fields["answers"] = {str(key): text for key, text in fields.get("answers", {}).items()}
    return Meaning(name, **fields)


def dictionary_of(
    entries: Mapping[str, Meaning],
    columns: Sequence[Column],
    output_names: Sequence[str | None],
    concepts: Concepts | None,
    answers: Sequence[str],
    survival: bool,
    unused: Collection[str] = (),
) -> Dictionary:
    """Give each entry to the column, concept or output that it names.

    `answers` are those for which a concept may have words. An `unused` column, which only the
    table has, keeps just its words: a check, a group or another model may speak of it.
    """
    if not entries:
        return UNDECLARED
    names = [column.name for column in columns]
    spelled = {own_name(name, names): entry for name, entry in entries.items()}
    entries = {name: replace(entry, name=name) for name, entry in spelled.items()}
    members = dict(concepts.groups) if concepts else {}
    outputs = {name or ONLY_OUTPUT: name or "" for name in output_names}
    known = [*names, *unused, *members, *outputs, *([TIME] if survival else [])]
    if unknown := [name for name in entries if name not in known]:
        raise InputError(
            f"columns names the unknown column {listing(unknown)}. Correct or drop it; the "
            f"columns are {listing(names)}. An entry may also be for a concept, or for "
            f"{listing([*outputs, TIME] if survival else outputs)}."
        )
    own = [_of_column(entries.get(c.name, Meaning(c.name)), c) for c in columns]
    # A group's dummies count one by one in a row that breaks it.
    pairs = zip(columns, own, strict=True)
    owners = {name: one for column, one in pairs for name in column.dummy_names}
    own = _told_apart([_in_group(one, owners.get(one.name, one)) for one in own])
    others = {name: entry for name, entry in entries.items() if name not in names}
    spare = [_words_only(entry) for name, entry in others.items() if name in unused]
    spare = _told_apart([*own, *spare])[len(own) :]
    by_name = {one.name: one for one in own}
    groups = [_of_concept(name, members[name], others, by_name) for name in members]
    for entry in entries.values():
        _check_answers(entry, answers if entry.name in members else ())
    results = [
        replace(_only(others.get(key, Meaning(key)), _NUMBER_KEYS), name=name)
        for key, name in outputs.items()
        if key not in members
    ]
    time = _only(others.get(TIME, Meaning(TIME)), _NUMBER_KEYS) if survival else Meaning(TIME)
    return Dictionary(
        _declared([*own, *spare]),
        _declared(_told_apart(results)),
        _declared(_told_apart(groups)),
        replace(time, name="time"),
    )


def _words_only(entry: Meaning) -> Meaning:
    codes = {key if (x := _number(key)) is None else x: text for key, text in entry.codes.items()}
    return Meaning(entry.name, entry.label, entry.unit, entry.decimals, codes)


def _in_group(dummy: Meaning, group: Meaning) -> Meaning:
    """Hand a group's protection, and its limit on changes, on to one of its dummies."""
    change = group.change or dummy.change
    return replace(dummy, change=change, protected=dummy.protected or group.protected)


def _declared(meanings: Sequence[Meaning]) -> tuple[Meaning, ...]:
    return tuple(one for one in meanings if one != Meaning(one.name))


def _only(entry: Meaning, keys: Sequence[str]) -> Meaning:
    """Refuse the keys that have no sense for what an entry names."""
    blank = Meaning(entry.name)
    if extra := [k for k in _KEYS if k not in keys and getattr(entry, k) != getattr(blank, k)]:
        raise InputError(
            f"In columns, {entry.name!r} cannot have {listing(extra)}, only {listing(keys)}."
        )
    return entry


def _of_concept(
    name: str, members: Sequence[str], others: Mapping[str, Meaning], own: Mapping[str, Meaning]
) -> Meaning:
    """Return a concept's meaning. One that is just a column has that column's label."""
    if name not in own:
        return _only(others.get(name, Meaning(name)), _CONCEPT_KEYS)
    label = own[name].label if tuple(members) == (name,) else None
    return Meaning(name, label, answers=own[name].answers)


def _check_answers(entry: Meaning, answers: Sequence[str]) -> None:
    if entry.answers and not answers:
        raise InputError(f"In columns, {entry.name!r} has answers, which only a concept can have.")
    if unknown := [key for key in entry.answers if key not in answers]:
        raise InputError(
            f"In columns, {entry.name!r} has words for the unknown answer {listing(unknown)}. "
            f"The answers are {listing(answers)}."
        )


def _of_column(entry: Meaning, column: Column) -> Meaning:
    """Key a column's codes by the values that it holds. Codes of one name also get their value."""
    # A recognised group of dummies has no codes of its own, and its categories are text.
    codes = dict(zip(column.codes or entry.codes, entry.codes.values(), strict=True))
    if len(codes) < len(entry.codes):
        raise InputError(f"In columns, {entry.name!r} lists a code twice: {listing(entry.codes)}.")
    unnamed = [level for level in column.levels if level not in codes]
    uses = Counter([*codes.values(), *unnamed])
    named = {code: f"{text} ({code})" if uses[text] > 1 else text for code, text in codes.items()}
    return replace(entry, codes=named)


def code_of(dtype: Any, column: Column, key: Any) -> Any:
    """Return the value that a code stands for. The keys of a TOML file are always text."""
    number = _number(key)
    if column.numeric:
        if number is None:
            raise InputError(
                f"In columns, the code {key!r} of {column.name!r} is no finite number, but that "
                "column holds numbers."
            )
        single = dtype == np.float32 and type(number) is float
        return float(as_float32(number)) if single else number
    levels = [*map(plain, column.levels)]
    matches = [x for x in levels if x == key or str(x) == str(key)]
    matches += [x for x in levels if not isinstance(x, str) and x == number]
    if matches:
        return matches[0]
    # Neither the model nor the background need know every category.
    return key if number is None or any(isinstance(x, str) for x in levels) else number


def _number(key: Any) -> float | None:
    """Return the finite number that a code's key spells, if any."""
    try:
        number = float({"true": 1, "false": 0}.get(key, key))
    except (TypeError, ValueError, OverflowError):
        return None
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _told_apart(meanings: Sequence[Meaning]) -> list[Meaning]:
    """Add its real name to each label that could be taken for another."""

    def sound(one: Meaning) -> str:
        return " ".join(words.name(one.label or one.name).casefold().split())

    uses = Counter(map(sound, meanings))
    return [
        replace(one, label=f"{one.label} ({one.name})")
        if one.label and uses[sound(one)] > 1
        else one
        for one in meanings
    ]
