"""From the text of flags to a call's options in Python."""

import csv
import tomllib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from whytree._cli.flags import flag_name
from whytree._columns.columns import Column
from whytree._errors import InputError, listing
from whytree._models.context import Context
from whytree._models.outputs import ClassOutput
from whytree._options import Options, Typed
from whytree._proofs.groups import groups_of
from whytree._proofs.questions import find_label
from whytree._tables.fields import Field
from whytree._tables.tables import CsvDialect
from whytree._types import Label


def python_options(
    kind: type[Options], flags: Mapping[str, Any], context: Context
) -> dict[str, Any]:
    """Convert the flags that were given. The options check the values."""
    options = {}
    for name, value in flags.items():
        if value is None:
            continue
        convert = _CONVERTERS.get(kind.declared()[name].typed)
        try:
            options[name] = value if convert is None else convert(value, context)
        except InputError as error:
            raise InputError(f"{flag_name(name)}: {error}") from error
    return options


def _items(text: str) -> list[str]:
    """Split at commas, except within double quotes."""
    return [item.strip() for item in next(csv.reader([text.replace("\n", " ")]), [])]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number.") from None


def _limits(text: str, _: Context) -> tuple[float | None, ...]:
    if len(_items(text)) != 2:
        raise InputError(f"Write a range as LOW,HIGH or LOW, or ,HIGH, not as {text!r}.")
    return tuple(_number(item) if item else None for item in _items(text))


def _numbers(text: str, _: Context) -> float | list[float]:
    numbers = [*map(_number, _items(text))]
    return numbers[0] if len(numbers) == 1 else numbers


def _words(text: str, _: Context) -> list[str]:
    return [] if text == "none" else _items(text)


def _grid(text: str, _: Context) -> list[float | None]:
    """Read the settings to try."""
    return [*map(_setting, _items(text))]


def _setting(text: str) -> float | None:
    if text == "none":
        return None
    return int(text) if text.isdecimal() else _number(text)


def _output(text: str, context: Context) -> int | str:
    return int(text) if text.isdecimal() and text not in context.output_names else text


def label_among(classes: Iterable[Label], text: str) -> Label:
    """Return the class that is spelled so, or else the text, for the method to judge."""
    labels = {str(label): label for label in classes}
    labels |= {f"{x:g}": x for x in labels.values() if isinstance(x, float)}
    return labels.get(text, text)


def _label(text: str, context: Context) -> Label:
    return label_among([x for output in context.ensemble.outputs for x in output.classes], text)


def only_class(text: str | None, context: Context) -> Label | None:
    """Read `--only`."""
    if text is None:
        return None
    output, *others = context.ensemble.outputs
    if others or not isinstance(output, ClassOutput):
        raise InputError("--only names a class, so it needs a classifier with one target.")
    return find_label(context, output, _label(text, context))


def _prediction(text: str, context: Context) -> Label | list[Label]:
    several = len(context.ensemble.outputs) > 1 and len(_items(text)) > 1
    return [_label(item, context) for item in _items(text)] if several else _label(text, context)


def _columns(texts: Iterable[str], context: Context) -> list[str]:
    names = {column.name for column in (*context.ensemble.columns, *groups_of(context))}
    return [name for text in texts for name in ([text] if text in names else _items(text))]


def _assignments(texts: Iterable[str], context: Context) -> Iterable[tuple[Column, str]]:
    """Split each COLUMN=VALUE, where the name may hold an equals sign too."""
    columns = (*context.ensemble.columns, *groups_of(context))
    seen = set()
    for text in texts:
        matches = [column for column in columns if text.startswith(f"{column.name}=")]
        if not matches:
            names = listing(column.name for column in columns)
            raise InputError(f"{text!r} must start with a column and '='. The columns are {names}.")
        column = max(matches, key=lambda column: len(column.name))
        if column.name in seen:
            raise InputError(f"The column {column.name!r} is given twice.")
        seen.add(column.name)
        yield column, text[len(column.name) + 1 :]


def _column_values(texts: Iterable[str], context: Context) -> dict[str, Any]:
    pairs = _assignments(texts, context)
    return {column.name: _condition(column, text, context) for column, text in pairs}


def _condition(column: Column, text: str, context: Context) -> Any:
    """Return a condition as it is written in Python."""
    if text.startswith("{") and _items(text)[0] not in column.levels:
        return _table(text)
    if column.numeric:
        return _limits(text, context)
    field = Field(column.name, column.levels)
    return [field.parse(item, CsvDialect()) for item in _items(text)]


def _table(text: str) -> Any:
    try:
        (table,) = tomllib.loads(f"condition = {text}").values()
    except (ValueError, RecursionError):
        raise InputError(
            f"{text!r:.60} is not a condition as in a policy, such as {{ min = 18, below = 65 }}."
        ) from None
    return table


def _column_numbers(texts: Iterable[str], context: Context) -> dict[str, float] | str:
    if list(texts) == ["contributions"]:
        return "contributions"
    return {column.name: _number(text) for column, text in _assignments(texts, context)}


_CONVERTERS: dict[Typed, Callable[[Any, Context], Any]] = {
    Typed.WORDS: _words,
    Typed.NUMBERS: _numbers,
    Typed.GRID: _grid,
    Typed.RANGE: _limits,
    Typed.OUTPUT: _output,
    Typed.CLASS: _label,
    Typed.ANSWER: _prediction,
    Typed.COLUMNS: _columns,
    Typed.COLUMN_NUMBERS: _column_numbers,
    Typed.CONDITIONS: _column_values,
}
