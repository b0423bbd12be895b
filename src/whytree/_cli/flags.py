"""The flags of declared options, and those that commands share. Nothing heavy is imported."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from whytree._methods.registry import ROW_METHODS
from whytree._options import Option, Options, Typed

PART_ROWS = 10_000
Names = list[str] | None

# Headings of the help page.
_MODEL = "The model"
_TABLE = "Reading the table"
_EXPLAINER = "The explainer"
_OUT = "Every row, into a file"

# What Typer reads, and what the help page shows in the value's place.
_SHAPES: dict[Typed, tuple[type, str | None]] = {
    Typed.WORD: (str, "WORD"),
    Typed.WORDS: (str, "A,B"),
    Typed.SWITCH: (bool, None),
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
_ROW_OPTIONS = {
    name: option for kind in ROW_METHODS.values() for name, option in kind.declared().items()
}


def flag(
    panel: str | None, text: str, metavar: str | None = None, *names: str, **settings: Any
) -> Any:
    """Describe a flag, under a heading of the help page."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **settings)


def flag_name(name: str) -> str:
    """Return the flag of an option."""
    return f"--{name.replace('_', '-')}"


def parameter(name: str, kind: Any, described: Any, default: Any = None) -> Parameter:
    """Return a command's parameter for a flag."""
    annotation = Annotated[kind, described]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def flags_of(
    kind: type[Options], headings: Mapping[str, str], *, show_defaults: bool = False
) -> list[Parameter]:
    """Return the flags of a call's options. Each heading starts at the option that is its key."""
    flags = []
    heading = None
    for name, option in kind.declared().items():
        heading = headings.get(name, heading)
        if option.typed is not Typed.OBJECT:
            flags.append(_flag_of(name, option, heading, show_defaults))
    return flags


def row_method_flags() -> list[Parameter]:
    """Return the flags of every `--method`. Options of one name are typed alike in all of them."""
    flags = []
    for name, option in _ROW_OPTIONS.items():
        first, *others = methods_with(name)
        heading = "Several methods" if others else f"--method {first}"
        flags.append(_flag_of(name, option, heading, show_default=False))
    return flags


def methods_with(name: str) -> list[str]:
    """List the values of `--method` that take an option."""
    return [method for method, kind in ROW_METHODS.items() if name in kind.declared()]


def _flag_of(name: str, option: Option, heading: str | None, show_default: bool) -> Parameter:
    kind, usual_metavar = _SHAPES[option.typed]
    text = option.help
    if option.choices:
        default = option.default or _ROW_OPTIONS[name].default  # the report leaves it to a method
        listed = (f"{x} (the default)" if x == default else x for x in option.choices)
        text += f" One of: {', '.join(listed)}."
    if option.typed in (Typed.COLUMN_NUMBERS, Typed.CONDITIONS):
        text += " Repeat it."
    metavar = option.metavar or usual_metavar
    names = flag_name(name)
    if option.default is True:
        names += "/" + flag_name(f"no_{name}")
    described = flag(heading, text, metavar, names, min=option.least)
    return parameter(name, kind | None, described, option.default if show_default else None)


class ForestTask(StrEnum):
    """What the default forest predicts."""

    classification = "classification"
    regression = "regression"


@dataclass(frozen=True, kw_only=True)
class SourceFlags:
    """Where the table and the model come from."""

    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="A CSV (or .csv.gz) or .xlsx file, or a Parquet file or folder."
        ),
    ]
    model: Annotated[
        Path | None,
        flag(_MODEL, "An XGBoost, LightGBM, CatBoost or skops file, or an MLflow folder.", "FILE"),
    ] = None
    model_format: Annotated[
        str | None,
        flag(_MODEL, "xgboost, lightgbm, catboost, skops or joblib, whatever the ending.", "KIND"),
    ] = None
    trust_pickle: Annotated[
        bool,
        flag(
            _MODEL, "Load a pickle or joblib file, which can run any code.", None, "--trust-pickle"
        ),
    ] = False
    feature_names: Annotated[
        Names, flag(_MODEL, "The columns, in order, for a model that knows no names.", "COLUMNS")
    ] = None
    target: Annotated[
        Names, flag(_MODEL, "Train a default forest to predict these instead.", "COLUMNS")
    ] = None
    task: Annotated[
        ForestTask | None, flag(_MODEL, "classification or regression, for --target.", "TASK")
    ] = None
    event: Annotated[
        str | None, flag(_MODEL, "Train a survival forest: 1 is an event, 0 censored.", "COLUMN")
    ] = None
    time: Annotated[str | None, flag(_MODEL, "The time that goes with --event.", "COLUMN")] = None
    ignore: Annotated[Names, flag(_MODEL, "Keep these from the model.", "COLUMNS")] = None
    categorical: Annotated[
        Names, flag(_MODEL, "Train on these as categories, just as they are spelled.", "COLUMNS")
    ] = None
    background: Annotated[
        Path | None, flag(_TABLE, "Typical rows. By default, a seeded sample of DATA.", "FILE")
    ] = None
    sample_weight: Annotated[
        str | None, flag(_TABLE, "The background's column of weights, as an exposure.", "COLUMN")
    ] = None
    sep: Annotated[str | None, flag(_TABLE, "The separator, such as ';' or 'tab'.", "MARK")] = None
    decimal: Annotated[str | None, flag(_TABLE, "The decimal mark, '.' or ','.", "MARK")] = None
    sheet: Annotated[str | None, flag(_TABLE, "The sheet of a workbook.", "NAME")] = None
    encoding: Annotated[str, flag(_TABLE, "The text encoding, such as cp1252.", "NAME")] = "utf-8"
    skip_rows: Annotated[int, flag(_TABLE, "Lines above the header.", "N", min=0)] = 0
    missing: Annotated[Names, flag(_TABLE, "Text that stands for no value, as '?'.", "TEXT")] = None
    random_state: Annotated[
        int, flag(_MODEL, "Seeds all that is drawn at random.", "N", min=0, max=2**32 - 1)
    ] = 0


@dataclass(frozen=True, kw_only=True)
class Explaining:
    """The options of `Explainer`."""

    columns: Annotated[
        Path | None, flag(_EXPLAINER, "A TOML file that says what the columns mean.", "FILE")
    ] = None
    offset: Annotated[
        float | None, flag(_EXPLAINER, "The model's base_margin, init_score or baseline.", "NUMBER")
    ] = None
    decision_threshold: Annotated[
        float | None, flag(_EXPLAINER, "Answer the second class from this probability on.", "P")
    ] = None
    concepts: Annotated[
        str | None,
        flag(_EXPLAINER, "'correlation', a JSON object, or a CSV of column and concept.", "FILE"),
    ] = None
    one_hot: Annotated[
        Path | None, flag(_EXPLAINER, "A JSON object from group to dummy columns.", "FILE")
    ] = None
    columnwise: Annotated[
        str | None,
        flag(_EXPLAINER, "Steps that you vouch work on one column at a time, in order.", "A,B"),
    ] = None
    class_names: Annotated[
        str | None, flag(_EXPLAINER, "Names for the classes, in the model's order.", "A,B")
    ] = None
    output_names: Annotated[str | None, flag(_EXPLAINER, "Names for the targets.", "A,B")] = None


class OnError(StrEnum):
    """What a bad row does."""

    stop = "stop"
    record = "record"


@dataclass(frozen=True, kw_only=True)
class Writing:
    """The flags that go with --out."""

    out: Annotated[
        Path | None,
        flag(_OUT, "A .parquet, .jsonl or .csv file, or a folder of Parquet parts.", "PATH"),
    ] = None
    id: Annotated[Names, flag(_OUT, "Copy these into the output.", "COLUMNS")] = None
    only: Annotated[str | None, flag(_OUT, "Just the rows that get this answer.", "CLASS")] = None
    on_error: Annotated[
        OnError, flag(_OUT, "At an unreadable row: stop, or record an error.", "ACTION")
    ] = OnError.stop
    overwrite: Annotated[bool, flag(_OUT, "Replace an earlier output.", None, "--overwrite")] = (
        False
    )
    resume: Annotated[bool, flag(_OUT, "Finish a run that was cut off.", None, "--resume")] = False
    part_rows: Annotated[
        int, flag(_OUT, "Rows per part, which is the most that a kill loses.", "N", min=1)
    ] = PART_ROWS
    scheduler: Annotated[str | None, flag(_OUT, "Run on this Dask scheduler.", "ADDRESS")] = None
