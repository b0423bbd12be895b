"""`whytree difference`: two files, or two groups of one file's rows."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whytree._cli.flags import Explaining, SourceFlags, flag, flags_of
from whytree._cli.frame import Printing, command, say
from whytree._errors import InputError, listing
from whytree._methods.difference.options import DifferenceOptions

if TYPE_CHECKING:
    import pandas as pd

    from whytree._cli.inputs import Inputs

_SIDES = "What is compared"
_NOUN = "the difference"
_PRINTING = Printing.flags(_NOUN, "Print it as Difference.from_dict reads it.")


@dataclass(frozen=True, kw_only=True)
class Sides:
    """A second file, or two groups of the rows of the first."""

    other: Annotated[
        Path | None, typer.Argument(metavar="[OTHER]", help="The file to compare DATA with.")
    ] = None
    group: Annotated[
        str | None, flag(_SIDES, "Or the column that divides DATA, of the model or not.", "COLUMN")
    ] = None
    first: Annotated[str | None, flag(_SIDES, "Its value, or a range as 1..5.", "VALUE")] = None
    second: Annotated[str | None, flag(_SIDES, "The second group's, likewise.", "VALUE")] = None

    def __post_init__(self) -> None:
        given = [one is not None for one in (self.group, self.first, self.second)]
        if given != [self.other is None] * 3:
            raise InputError(
                "Give either two files, or one with --group COLUMN --first VALUE --second VALUE."
            )


@command
def difference(
    source: SourceFlags,
    sides: Sides,
    explaining: Explaining,
    flags: Annotated[dict[str, Any], flags_of(DifferenceOptions, {"names": _SIDES})],
    printing: Annotated[Printing, _PRINTING],
) -> None:
    """Say which columns make the model answer two files, or two groups of rows, differently."""
    from whytree._cli.inputs import load
    from whytree._cli.values import python_options
    from whytree._explainer import context_of

    inputs = load(source)
    if sides.other is None:
        names, numbers = _groups(inputs, str(sides.group), [str(sides.first), str(sides.second)])
        tables = [inputs.read(own)[0] for own in numbers]
    else:
        paths = [source.data, sides.other]
        names = [str(path) if paths[0].name == paths[1].name else path.name for path in paths]
        tables = [inputs.read(range(inputs.n_rows))[0], inputs.other_table(sides.other)]
    explainer = inputs.explainer(explaining)
    options = python_options(DifferenceOptions, flags, context_of(explainer))
    if names[0] != names[1]:
        options.setdefault("names", names)
    printing.show(explainer.difference(*tables, **options), _NOUN)


def _groups(inputs: "Inputs", name: str, values: list[str]) -> tuple[list[str], list[list[int]]]:
    """Return two groups' names, and the numbers of their rows."""
    header, texts, key = _column(inputs, name, "--group")
    counts = Counter(texts)
    numbers = []
    for value in values:
        spellings = {text for text in counts if key(text) == key(value)}
        if len(spellings) > 1:
            say(f"Counting {listing(sorted(spellings))} as one group.")
        spellings = spellings or {text for text in counts if _within(value, text, key)}
        if not spellings:
            held = listing(text for text, _ in counts.most_common())
            raise InputError(f"No row has {value!r} in the column {name!r}. It holds {held}.")
        numbers.append([row for row, text in enumerate(texts) if text in spellings])
    if not set(numbers[0]).isdisjoint(numbers[1]):
        raise InputError("--first and --second name the same group, or ranges that overlap.")
    return [_name(header, value) for value in values], numbers


def _name(header: str, value: str) -> str:
    """Name a group. The dots of an open range would run into a sentence's own."""
    if value.endswith(".."):
        return f"{header}>={value[:-2]}"
    return f"{header}<={value[2:]}" if value.startswith("..") else f"{header}={value or 'missing'}"


def _within(span: str, text: str, key: Callable[[str], str | float]) -> bool:
    """Say whether a cell is a number in a range such as "1990..1993" or "1990..", ends included."""
    low, dots, high = span.partition("..")
    numbers = [key(low) if low else -math.inf, key(text), key(high) if high else math.inf]
    return bool(dots) and str not in map(type, numbers) and numbers == sorted(numbers)


def group_labels(inputs: "Inputs", name: str, rows: list[int]) -> "pd.Series":
    """Read some rows' groups, each as a number or in its commonest spelling."""
    import pandas as pd

    header, texts, key = _column(inputs, name, "--groups")
    spelling = {key(text): text or None for text, _ in reversed(Counter(texts).most_common())}
    keys = [key(texts[row]) for row in rows]
    labels = [spelling[x] if isinstance(x, str) else x for x in keys]
    return pd.Series(labels, dtype=object, name=header)


def _column(
    inputs: "Inputs", name: str, flag: str
) -> tuple[str, list[str], Callable[[str], str | float]]:
    """Return a column's heading, its cells, and what tells the group of a cell."""
    from whytree._tables.notation import number_of
    from whytree._tables.tables import folded

    table = inputs.features.table
    position = table.position(name, flag)

    def key(text: str) -> str | float:
        """Let "north " be "North", and 1.0 be 1."""
        number = number_of(text.strip(), table.decimals.get(position, table.dialect.decimal or "."))
        return folded(text) if number is None else number

    cells = [line.cell(position) for line in table.lines()]
    texts = ["" if cell is None else str(cell).strip() for cell in cells]
    return table.header[position].strip(), texts, key
