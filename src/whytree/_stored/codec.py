"""One codec, which writes results as versioned dictionaries and reads them back strictly.

The fields of a dataclass or a named tuple, and their type hints, are its format. A hint may be
annotated with `Stored`, for how the field is kept, and with `Via`, to keep it as another type.
A property is stored too if its return hint has `Stored`. A class may also define:

- `_restore(fields, version)`, a static method that completes the fields before they are used;
- `_fault()`, which says what is wrong with a loaded value, if anything;
- `_to_stored()` and `_from_stored(stored)`, to be kept as another type wherever it occurs.
"""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from whytree import _limits
from whytree._columns.meanings import PLAIN, UNDECLARED, Dictionary, Meaning, in_use, using
from whytree._errors import InputError
from whytree._stored.values import (
    CONVERSIONS,
    LEAVES,
    SCALAR,
    Leaf,
    MalformedError,
    MismatchError,
    Via,
    expect,
)

Write = Callable[[Any], Any]
Read = Callable[[Any, set[str]], Any]  # it adds the personal keys that it misses to the set


@dataclass(frozen=True)
class Stored:
    """How a field is kept."""

    key: str | None = None  # by default its name, without a leading underscore
    since: int = 1  # the version that added it
    personal: bool = False  # it is written only with `include_row`
    blank: bool = False  # a personal field is otherwise written as null, and not left out
    optional: bool = False  # it is left out where it is None
    absent: Any = None  # what it loads as where it was left out, if the field has no default
    include_row: bool | None = None  # overrules the caller, for all that the field holds
    after: str | None = None  # the key that it follows, or "" to come first
    last: bool = False  # it follows even the fields of a subclass
    skip: bool = False


NOT_STORED = Stored(skip=True)
PERSONAL = Stored(personal=True)

_FLAT = frozenset([*SCALAR, NoneType])


class _Mode(NamedTuple):
    """What is being written."""

    version: int = 1
    include_row: bool = False
    absent: frozenset[str] = frozenset()  # the personal keys that a loaded result came without


class Storable:
    """A class with a format of its own, declared as `class A(Storable, format="a", version=2)`.

    `discreet_since` is the first version that can leave out personal data. A loaded value keeps
    its version, since it lacks what later ones add. A class that defines
    `_oldest_version(include_row)` is instead always written in the oldest version that holds it.
    """

    _formats: ClassVar[dict[str, type["Storable"]]] = {}
    _format: ClassVar[str] = "result"
    _version: ClassVar[int] = 0
    _discreet_since: ClassVar[int] = 1
    _limited: ClassVar[bool] = True  # False if the limits on size apply only to its parts
    _origin: _Mode | None = None  # how a loaded value was written

    def __init_subclass__(
        cls, format: str | None = None, version: int = 1, discreet_since: int = 1
    ) -> None:
        super().__init_subclass__()
        if format is not None:
            cls._format = format
            cls._version = version
            cls._discreet_since = discreet_since
            cls._formats[f"whytree.{format}"] = cls

    @classmethod
    def _class_for(cls, data: Mapping[str, Any]) -> type["Storable"]:
        """Choose among the classes that share this format."""
        return cls


def dump(value: Storable, include_row: bool = False) -> dict[str, Any]:
    """Return a value's versioned dictionary."""
    version = value._version
    absent = frozenset[str]()
    if hasattr(value, "_oldest_version"):
        version = value._oldest_version(include_row)
    elif value._origin and (include_row or value._origin.version >= value._discreet_since):
        version, _, absent = value._origin
    cls: Any = type(value)
    stored: dict[str, Any] = _class_writer(cls, _Mode(version, include_row, absent))(value)
    return stored


def load(data: Any, *kinds: type[Storable]) -> Any:
    """Return the value that `dump` wrote, which must have the format of one of these classes."""
    name = data.get("format") if isinstance(data, Mapping) else None
    kind = Storable._formats.get(name) if isinstance(name, str) else None
    if kind is None or not (issubclass(kind, kinds) or issubclass(kinds[0], kind)):
        kind = kinds[0]  # whose format the error names
    if not kind._version:
        raise InputError(f"Malformed stored result: its format, {name!r:.60}, is unknown.")
    if kind._limited:
        _check_size(data, f"stored {kind._format}")
    version = version_of(data, kind._format, kind._version)
    absent: set[str] = set()
    try:
        cls: Any = kind._class_for(data)
        with using(_dictionary_in(data)):
            value = _class_reader(cls, version)(data, absent)
    except MalformedError as error:
        raise InputError(f"Malformed stored {kind._format}: {error}.") from None
    except RecursionError:
        raise InputError(f"Malformed stored {kind._format}: it nests too deeply.") from None
    if not hasattr(value, "_oldest_version"):
        object.__setattr__(value, "_origin", _Mode(version, absent=frozenset(absent)))
    return value


@lru_cache(maxsize=8)
def _dictionary_json(dictionary: Dictionary) -> str:
    fields = {key: item for key, item in written(dictionary).items() if item is not None}
    return json.dumps(stamp("dictionary", 1) | fields)


def stored_dictionary(dictionary: Dictionary) -> dict[str, Any]:
    """Return the field that ends a stored result, if anything was declared of its columns."""
    if dictionary is UNDECLARED:
        return {}
    return {"dictionary": json.loads(_dictionary_json(dictionary))}


def _write_meaning(meaning: Meaning) -> dict[str, Any]:
    """Leave out what was not declared, since every row of a whole table's output repeats this."""
    fields = written(meaning)
    return {key: item for key, item in fields.items() if item or type(item) is int or key == "name"}


def _read_meaning(data: Any) -> Meaning:
    fields = written(PLAIN) | dict(expect(data, Mapping))
    meaning: Meaning = _class_reader(Meaning, 1)(fields, set())
    return meaning


LEAVES[Meaning] = Leaf(_write_meaning, _read_meaning)


def _dictionary_in(data: Mapping[str, Any]) -> Dictionary:
    """Read a stored result's dictionary. A result inside another shares that one's."""
    if "dictionary" not in data:
        return in_use()
    version = version_of(data["dictionary"], "dictionary", 1)
    fields = {"weight": None, "offset": None, **data["dictionary"]}
    dictionary: Dictionary = _class_reader(Dictionary, version)(fields, set())
    return dictionary


def written(part: Any) -> Any:
    """Return the stored fields of a part of a result, such as a condition."""
    cls: Any = type(part)
    return _class_writer(cls, _Mode())(part)


def compact_json(value: object) -> str:
    """Write a stored form as whole-table output holds it."""
    return json.dumps(value, separators=(",", ":"))


def stamp(kind: str, version: int) -> dict[str, Any]:
    """Return the first fields of a stored result."""
    return {"format": f"whytree.{kind}", "version": version}


def version_of(data: Any, kind: str, newest: int) -> int:
    """Check the first fields of a stored result, and return its version."""
    if not isinstance(data, Mapping):
        cause = f"expected a dictionary, not {data!r:.60}"
    elif missing := [key for key in ("format", "version") if key not in data]:
        cause = f"the field {missing[0]!r} is missing"
    elif data["format"] != f"whytree.{kind}":
        cause = f"its format is {data['format']!r:.60}, not 'whytree.{kind}'"
    elif type(data["version"]) is not int:
        cause = f"the field 'version' cannot hold {data['version']!r:.60}"
    elif not 1 <= data["version"] <= newest:
        raise InputError(
            f"This stored {kind} has version {data['version']}, but this release reads "
            f"versions 1 to {newest}. Upgrade whytree."
        )
    else:
        return int(data["version"])
    raise InputError(f"Malformed stored {kind}: {cause}.")


def _check_size(data: Any, what: str) -> None:
    level = [data]
    count = 0
    for _ in range(_limits.STORED_DEPTH):
        groups = [x for x in level if type(x) not in _FLAT and isinstance(x, list | Mapping)]
        count += sum(map(len, groups))
        _limits.check_limit(f"items in a {what}", count, _limits.STORED_ITEMS)
        if not groups:
            return
        level = [x for g in groups for x in (g if isinstance(g, list) else g.values())]
    raise InputError(f"Malformed {what}: it nests deeper than {_limits.STORED_DEPTH} levels.")


class _Entry(NamedTuple):
    """One key of a stored class."""

    key: str
    name: str
    hint: Any
    how: Stored
    required: bool  # it has no default


def _note(hint: Any, kind: type) -> Any:
    """Return a hint's annotation of some kind, or None."""
    notes = getattr(hint, "__metadata__", ())
    return next((note for note in notes if isinstance(note, kind)), None)


def _fields(cls: Any) -> dict[str, bool]:
    """Return the fields of a dataclass or a named tuple, and whether each lacks a default."""
    if not dataclasses.is_dataclass(cls):
        if not hasattr(cls, "_fields"):
            raise TypeError(f"{cls} has no stored form. Annotate it with Via or NOT_STORED.")
        return {name: name not in cls._field_defaults for name in cls._fields}
    none = dataclasses.MISSING
    return {
        f.name: f.default is none and f.default_factory is none for f in dataclasses.fields(cls)
    }


@cache
def _entries(cls: Any) -> list[_Entry]:
    """List what a class stores, in the order in which it is written."""
    fields = _fields(cls)
    declared = get_type_hints(cls, include_extras=True)
    hints = {name: declared[name] for name in fields}
    for base in reversed(cls.__mro__):
        for name, member in vars(base).items():
            if isinstance(member, property):
                hint = getattr(member.fget, "__annotations__", {}).get("return")
                if _note(hint, Stored):
                    hints[name] = hint
    entries = []
    for name, hint in hints.items():
        how = _note(hint, Stored) or Stored()
        if not how.skip:
            key = how.key or name.lstrip("_")
            entries.append(_Entry(key, name, hint, how, fields.get(name, True)))
    for entry in [entry for entry in entries if entry.how.after is not None]:
        entries.remove(entry)
        keys = ["", *(other.key for other in entries)]
        entries.insert(keys.index(entry.how.after or ""), entry)
    return sorted(entries, key=lambda entry: entry.how.last)


def _via(hint: Any) -> tuple[Via, Any] | None:
    """Return the conversion of a type that is kept as another, and that other type."""
    via = _note(hint, Via) or CONVERSIONS.get(get_origin(hint) or hint)
    if via is None and isinstance(hint, type) and hasattr(hint, "_to_stored"):
        via = Via(hint._to_stored, hint._from_stored)  # type: ignore[attr-defined]
    if via is None:
        return None
    return (via, get_type_hints(via.write, include_extras=True)["return"])


def _is_storable(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Storable)


def _same(value: Any) -> Any:
    return value


def _writer(hint: Any, mode: _Mode) -> Write:
    """Build the function that writes values of a type."""
    origin = get_origin(hint)
    args = get_args(hint)
    if _is_storable(hint):
        return lambda value: dump(value, mode.include_row)
    if leaf := _note(hint, Leaf) or LEAVES.get(hint):
        return leaf.write or _same
    if found := _via(hint):
        return _converting_writer(*found, mode)
    if origin is Annotated:
        return _writer(args[0], mode)
    if origin is Literal:
        return _same
    if origin in (Union, UnionType):
        return _union_writer(args, mode)
    if origin is dict and args[0] is str:
        item = _writer(args[1], mode)
        return lambda value: {key: item(one) for key, one in value.items()}
    if origin is dict:  # JSON's keys are text, so it becomes a list of pairs
        pair = _writer(tuple[args], mode)  # type: ignore[valid-type]
        return lambda value: [*map(pair, value.items())]
    if origin is tuple and args[-1] is not ...:
        each = [_writer(arg, mode) for arg in args]
        return lambda value: [write(one) for write, one in zip(each, value, strict=True)]
    if origin in (tuple, list):
        item = _writer(args[0], mode)
        return list if item is _same else lambda value: [*map(item, value)] if value else []
    return _class_writer(hint, mode)


def _converting_writer(via: Via, hint: Any, mode: _Mode) -> Write:
    write = _writer(hint, mode)
    return lambda value: write(via.write(value))


def _union_writer(options: Sequence[Any], mode: _Mode) -> Write:
    """Write None, or one type, or a tuple beside one other type, or one of several results."""
    writers = {get_origin(x) is tuple: _writer(x, mode) for x in options if x is not NoneType}
    kinds = [option for option in options if option is not NoneType]
    if len(writers) < len(kinds) and not all(map(_is_storable, kinds)):
        raise TypeError(f"The stored forms of {kinds} cannot be told apart.")
    if len(writers) > 1:
        return lambda value: None if value is None else writers[isinstance(value, tuple)](value)
    [write] = writers.values()
    return _same if write is _same else lambda value: None if value is None else write(value)


@cache
def _class_writer(cls: Any, mode: _Mode) -> Write:
    first = stamp(cls._format, mode.version) if _is_storable(cls) else {}
    if found := _via(cls):
        whole = _converting_writer(*found, mode)
        return lambda value: first | whole(value)
    blank = first.copy()  # copying it is quicker than adding keys
    plan = []
    optional = []
    for key, name, hint, how, _ in _entries(cls):
        withheld = how.personal and (not mode.include_row or key in mode.absent)
        if how.since > mode.version or (withheld and not how.blank):
            continue
        blank[key] = None
        if not withheld:
            inner = mode if how.include_row is None else _Mode(mode.version, how.include_row)
            plan.append((key, name, _writer(hint, inner)))
        if how.optional:
            optional.append(key)

    def write(value: Any) -> dict[str, Any]:
        stored = blank.copy()
        for key, name, convert in plan:
            if (item := getattr(value, name)) is not None:
                stored[key] = item if convert is _same else convert(item)
        for key in optional:
            if stored[key] is None:
                del stored[key]
        return stored

    return write


def _reader(hint: Any, version: int) -> Read:
    """Build the function that checks and reads values of a type."""
    origin = get_origin(hint)
    args = get_args(hint)
    if _is_storable(hint):
        return lambda data, _: load(expect(data, Mapping), hint)
    if leaf := _note(hint, Leaf) or LEAVES.get(hint):
        return lambda data, _: leaf.read(data)
    if found := _via(hint):
        return _converting_reader(*found, version)
    if origin is Annotated:
        return _reader(args[0], version)
    if origin is Literal:
        return lambda data, _: _choice(data, args)
    if origin in (Union, UnionType):
        return _union_reader(args, version)
    if origin is dict and args[0] is str:
        item = _reader(args[1], version)
        return lambda data, absent: {
            expect(key, str): item(one, absent) for key, one in expect(data, Mapping).items()
        }
    if origin is dict:
        pairs = _reader(list[tuple[args]], version)  # type: ignore[valid-type]
        return lambda data, absent: dict(pairs(data, absent))
    if origin is tuple and args[-1] is not ...:
        return _tuple_reader([_reader(arg, version) for arg in args])
    if origin in (tuple, list):
        item = _reader(args[0], version)
        return lambda data, absent: origin([item(one, absent) for one in expect(data, list)])
    return _class_reader(hint, version)


def _converting_reader(via: Via, hint: Any, version: int) -> Read:
    read = _reader(hint, version)
    return lambda data, absent: via.read(read(data, absent))


def _choice(data: Any, choices: tuple[str, ...]) -> Any:
    if expect(data, str) not in choices:
        raise MismatchError(data, f", only one of {choices}")
    return data


def _tuple_reader(each: Sequence[Read]) -> Read:
    def read(data: Any, absent: set[str]) -> tuple[Any, ...]:
        if len(expect(data, list)) != len(each):
            raise MismatchError(data)
        return tuple(item(one, absent) for item, one in zip(each, data, strict=True))

    return read


def _union_reader(options: Sequence[Any], version: int) -> Read:
    kinds = [option for option in options if option is not NoneType]
    nullable = len(kinds) < len(options)
    readers = {get_origin(kind) is tuple: _reader(kind, version) for kind in kinds}
    if all(map(_is_storable, kinds)):
        readers = {False: lambda data, _: load(expect(data, Mapping), *kinds)}
    first = next(iter(readers.values()))

    def read(data: Any, absent: set[str]) -> Any:
        if data is None and nullable:
            return None
        return readers.get(isinstance(data, list), first)(data, absent)

    return read


@cache
def _class_reader(cls: Any, version: int) -> Read:
    if found := _via(cls):
        return _converting_reader(*found, version)
    entries = _entries(cls)
    plan = [
        (e.key, e.name, _reader(e.hint, version), e.how) for e in entries if e.how.since <= version
    ]
    defaults = {entry.name: entry.how.absent for entry in entries if entry.required}
    properties = {entry.name for entry in entries} - _fields(cls).keys()
    restore = getattr(cls, "_restore", None)
    check = getattr(cls, "_fault", None)

    def read(data: Any, absent: set[str]) -> Any:
        expect(data, Mapping)
        fields = defaults.copy()
        for key, name, convert, how in plan:
            if key in data:
                try:
                    fields[name] = convert(data[key], absent)
                except MismatchError as error:
                    raise MalformedError(f"the field {key!r} cannot hold {error}") from None
            elif how.personal and not how.blank and not how.optional:
                absent.add(key)
            elif not how.optional:
                raise MalformedError(f"the field {key!r} is missing")
        if restore:
            restore(fields, version)
        for name in properties:
            fields.pop(name, None)
        value = cls(**fields)
        if check and (fault := check(value)):
            raise MalformedError(fault)
        return value

    return read
