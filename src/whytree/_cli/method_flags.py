"""The methods' options as flags. This module imports nothing heavy."""

from collections.abc import Iterable
from inspect import Parameter
from typing import Annotated

from whytree._cli.options import flag
from whytree._methods.registry import ROW_METHODS
from whytree._options import Option, Typed

# What Typer reads, and what the help page shows in the value's place.
_SHAPES: dict[Typed, tuple[type, str]] = {
    Typed.WORD: (str, "WORD"),
    Typed.WORDS: (str, "A,B"),
    Typed.COUNT: (int, "N"),
    Typed.NUMBER: (float, "X"),
    Typed.NUMBERS: (str, "X"),
    Typed.GRID: (str, "X,Y"),
    Typed.RANGE: (str, "LOW,HIGH"),
    Typed.OUTPUT: (str, "NAME"),
    Typed.CLASS: (str, "CLASS"),
    Typed.ANSWER: (str, "CLASS"),
    Typed.COLUMNS: (list[str], "COLUMNS"),
    Typed.COLUMN_NUMBERS: (list[str], "COLUMN=X"),
    Typed.CONDITIONS: (list[str], "COLUMN=..."),
    Typed.TABLE: (str, "FILE"),
}
# Options of the same name are typed alike in all methods.
OPTIONS = {
    name: option for kind in ROW_METHODS.values() for name, option in kind.declared().items()
}


def flag_name(name: str) -> str:
    """Return the flag of an option."""
    return f"--{name.replace('_', '-')}"


def methods_with(name: str) -> list[str]:
    """List the methods that have an option."""
    return [method for method, kind in ROW_METHODS.items() if name in kind.declared()]


def method_flags(names: Iterable[str] = OPTIONS, heading: str | None = None) -> list[Parameter]:
    """Return options as a command's parameters, by default under the methods that have them."""
    return [_parameter(name, OPTIONS[name], heading or _heading(name)) for name in names]


def _heading(name: str) -> str:
    first, *others = methods_with(name)
    return "Several methods" if others else f"--method {first}"


def _parameter(name: str, option: Option, heading: str) -> Parameter:
    (kind, metavar), text = _SHAPES[option.typed], option.help
    if option.choices:
        default = getattr(ROW_METHODS[methods_with(name)[0]], name)
        listed = (f"{x} (the default)" if x == default else x for x in option.choices)
        text += f" One of: {', '.join(listed)}."
    if "=" in metavar:
        text += " Repeat it."
    annotation = Annotated[kind | None, flag(heading, text, metavar)]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
