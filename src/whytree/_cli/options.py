"""The flags that several commands share. This module imports nothing heavy."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


def flag(panel: str, text: str, metavar: str | None = None, *names: str, **settings: Any) -> Any:
    """Describe a flag, under a heading of the help page."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **settings)


class Task(StrEnum):
    """What the default forest predicts."""

    classification = "classification"
    regression = "regression"


_MODEL, _TABLE, _EXPLAINER = "The model", "Reading the table", "The explainer"
Names = list[str] | None


@dataclass(frozen=True, kw_only=True)
class Source:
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
        Task | None, flag(_MODEL, "classification or regression, for --target.", "TASK")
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
