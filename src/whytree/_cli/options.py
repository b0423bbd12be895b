"""The flags that several commands share. This module imports nothing heavy."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from whytree._errors import InputError
from whytree._options import check_choice

PART_ROWS = 10_000
_OUT = "Every row, into a file"


def flag(panel: str, text: str, metavar: str | None = None, *names: str, **settings: Any) -> Any:
    """Describe a flag, under a heading of the help page."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **settings)


class ForestTask(StrEnum):
    """What the default forest predicts."""

    classification = "classification"
    regression = "regression"


_MODEL, _TABLE, _EXPLAINER = "The model", "Reading the table", "The explainer"
Names = list[str] | None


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
        Path | None, flag(_MODEL, "An XGBoost, LightGBM, CatBoost or skops file.", "FILE")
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
    sep: Annotated[str | None, flag(_TABLE, "The separator, such as ';' or 'tab'.", "MARK")] = None
    decimal: Annotated[str | None, flag(_TABLE, "The decimal mark, '.' or ','.", "MARK")] = None
    encoding: Annotated[str, flag(_TABLE, "The text encoding, such as cp1252.", "NAME")] = "utf-8"
    skip_rows: Annotated[int, flag(_TABLE, "Lines above the header.", "N", min=0)] = 0
    missing: Annotated[Names, flag(_TABLE, "Text that stands for no value, as '?'.", "TEXT")] = None
    random_state: Annotated[
        int, flag(_MODEL, "Seeds all that is drawn at random.", "N", min=0, max=2**32 - 1)
    ] = 0


@dataclass(frozen=True, kw_only=True)
class Explaining:
    """The options of `Explainer`."""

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
    on_error: Annotated[
        OnError, flag(_OUT, "At a bad row: stop, or record an error and go on.", "ACTION")
    ] = OnError.stop
    overwrite: Annotated[bool, flag(_OUT, "Replace an earlier output.", None, "--overwrite")] = (
        False
    )
    resume: Annotated[bool, flag(_OUT, "Finish a run that was cut off.", None, "--resume")] = False
    part_rows: Annotated[
        int, flag(_OUT, "Rows per part, which is the most that a kill loses.", "N", min=1)
    ] = PART_ROWS
    scheduler: Annotated[str | None, flag(_OUT, "Run on this Dask scheduler.", "ADDRESS")] = None


def check_picture(path: Path | None) -> None:
    """Refuse a file that could not be drawn, before the long work starts."""
    if path is not None:
        check_choice("The ending of --plot", path.suffix.lower(), (".png", ".svg", ".pdf"))
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent} for --plot. Create it first.")


def save_picture(plot: Callable[[], Any], path: Path) -> None:
    """Call a result's `plot`, and write its figure whole."""
    from matplotlib import pyplot

    from whytree._files import write_whole

    # A command opens no window, and must work where there is no screen.
    pyplot.switch_backend("agg")
    figure, picture = plot().figure, io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=150)
    pyplot.close(figure)
    write_whole(path, picture.getvalue())
