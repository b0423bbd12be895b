"""`whytree segments`: a few short rules for an answer of the model, or for its mistakes."""

from typing import TYPE_CHECKING, Annotated, Any

from whytree._cli.flags import Explaining, Names, SourceFlags, flag, flags_of
from whytree._cli.frame import OUTPUT, Printing, command, print_exactly, say
from whytree._errors import InputError
from whytree._methods.segments.options import SegmentOptions

if TYPE_CHECKING:
    from whytree._cli.inputs import Inputs

_ROWS = "The rows to describe"
_FLAGS = flags_of(
    SegmentOptions, {"prediction": _ROWS, "max_rules": "The rules"}, show_defaults=True
)
_NOUN = "the segments"
_PRINTING = Printing.flags(_NOUN, "Print them as Segments.from_dict reads them.")
_MOST_ROWS = 100_000


@command
def segments(
    source: SourceFlags,
    explaining: Explaining,
    flags: Annotated[dict[str, Any], _FLAGS],
    printing: Annotated[Printing, _PRINTING],
    labels: Annotated[Names, flag(_ROWS, "With --model, the true answers.", "COLUMNS")] = None,
    as_sql: Annotated[
        bool, flag(OUTPUT, "Print them as SQL, to put after WHERE.", None, "--sql")
    ] = False,
) -> None:
    """Describe the rows that get an answer, or where the model is wrong, with a few short rules."""
    if printing.as_json and as_sql:
        raise InputError("Give --json or --sql, not both.")
    if flags["errors"] and source.model is not None and not labels:
        raise InputError("--errors needs the true answers. Name their column with --labels.")
    from whytree._cli.inputs import load
    from whytree._cli.values import python_options
    from whytree._explainer import context_of

    inputs = load(source, labels=labels or ())
    explainer = inputs.explainer(explaining)
    context = context_of(explainer)
    numbers = _row_numbers(inputs, flags["errors"])
    X, y = inputs.read(numbers)
    if labels:
        y = inputs.labels(labels, numbers, context)
    y = None if y is None or source.event is not None else y.to_numpy(dtype=object)
    found = explainer.segments(X, y=y, **python_options(SegmentOptions, flags, context))
    if as_sql:
        sql = found.to_sql()
        printing.draw(found, _NOUN)
        print_exactly(sql)
    else:
        printing.show(found, _NOUN)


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
