"""`whytree segments`: a few short rules for an answer of the model, or for its mistakes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whytree._cli.frame import command, print_exactly, say
from whytree._cli.method_flags import method_flags
from whytree._cli.options import Explaining, Names, SourceFlags, check_picture, flag, save_picture
from whytree._cli.report import read_labels
from whytree._errors import InputError

if TYPE_CHECKING:
    from whytree._cli.inputs import Inputs

_ROWS, _RULES, _OUTPUT = "The rows to describe", "The rules", "Output"
_FLAGS = method_flags(["between", "output", "label", "survival_time"], _ROWS)
_MOST_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class SegmentFlags:
    """Which rows to describe, and with how many words."""

    prediction: Annotated[
        str | None, flag(_ROWS, "Those with this answer. Default: the second of two.", "CLASS")
    ] = None
    errors: Annotated[bool, flag(_ROWS, "Those where the model is wrong.", None, "--errors")] = (
        False
    )
    tolerance: Annotated[
        float | None, flag(_ROWS, "With --errors, how far off a number may be.", "X")
    ] = None
    labels: Annotated[Names, flag(_ROWS, "With --model, the true answers.", "COLUMNS")] = None
    max_rules: Annotated[int, flag(_RULES, "The most segments.", "N", min=1)] = 5
    max_conditions: Annotated[int, flag(_RULES, "The most conditions in each.", "N", min=1)] = 4


@command
def segments(
    source: SourceFlags,
    explaining: Explaining,
    request: SegmentFlags,
    options: Annotated[dict[str, Any], _FLAGS],
    plot: Annotated[
        Path | None, flag(_OUTPUT, "Draw the segments into a .png, .svg or .pdf file.", "FILE")
    ] = None,
    as_json: Annotated[
        bool, flag(_OUTPUT, "Print them as Segments.from_dict reads them.", None, "--json")
    ] = False,
    as_sql: Annotated[
        bool, flag(_OUTPUT, "Print them as SQL, to put after WHERE.", None, "--sql")
    ] = False,
) -> None:
    """Describe the rows that get an answer, or where the model is wrong, with a few short rules."""
    check_picture(plot)
    if as_json and as_sql:
        raise InputError("Give --json or --sql, not both.")
    if request.labels and source.model is None:
        raise InputError("--labels goes only with --model. A trained forest has its own.")
    if request.errors and source.model is not None and not request.labels:
        raise InputError("--errors needs the true answers. Name their column with --labels.")
    from whytree._cli.inputs import load
    from whytree._cli.method_options import python_options
    from whytree._explainer import context_of

    inputs = load(source, labels=request.labels or ())
    explainer = inputs.explainer(explaining)
    context = context_of(explainer)
    numbers = _row_numbers(inputs, request.errors)
    X, y = inputs.read(numbers)
    if request.labels:
        y = read_labels(inputs, request.labels, numbers, context)
    options = options | {"prediction": request.prediction}
    found = explainer.segments(
        X,
        y=None if y is None or source.event is not None else y.to_numpy(dtype=object),
        errors=request.errors,
        tolerance=request.tolerance,
        max_rules=request.max_rules,
        max_conditions=request.max_conditions,
        **python_options({name: x for name, x in options.items() if x is not None}, context),
    )
    if as_json:
        text = json.dumps(found.to_dict(), indent=2)
    else:
        text = found.to_sql() if as_sql else str(found)
    if plot is not None:
        save_picture(found.plot, plot)
        say(f"Drew the segments in {plot}.")
    if as_json or as_sql:
        print_exactly(text)
    else:
        typer.echo(text)


def _row_numbers(inputs: "Inputs", errors: bool) -> list[int]:
    """Choose the rows to use. A model's mistakes show only on rows that it was not trained on."""
    import numpy as np

    numbers = np.arange(inputs.n_rows)
    if errors and inputs.trained_on:
        numbers = np.setdiff1d(numbers, inputs.trained_on)
        say(f"Using the {len(numbers):,} rows that the forest was not trained on.")
    if len(numbers) > _MOST_ROWS:
        say(f"Using a sample of {_MOST_ROWS:,} of the {len(numbers):,} rows.")
        rng = np.random.default_rng(inputs.source.random_state)
        numbers = np.sort(rng.choice(numbers, _MOST_ROWS, replace=False))
    return [*numbers.tolist()]
