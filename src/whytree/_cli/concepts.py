"""`whytree concepts`: a small tree that imitates the whole model."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whytree._cli.frame import command, say
from whytree._cli.options import SourceFlags, check_picture, flag, save_picture
from whytree._errors import InputError, UnsupportedModelError, first_line

if TYPE_CHECKING:
    import pandas as pd

    from whytree._cli.inputs import Inputs

_ANSWERS, _GROUPS, _TREE, _OUTPUT = "What to imitate", "Concepts", "The tree", "Output"
_HELD_OUT = 0.2
_MOST_SCORED_ROWS = 10_000


@dataclass(frozen=True, kw_only=True)
class Grouping:
    """How the columns are grouped."""

    concepts: Annotated[
        str | None,
        flag(_GROUPS, "'correlation', a JSON object, or a CSV of column and concept.", "FILE"),
    ] = None
    correlation: Annotated[
        str | None, flag(_GROUPS, "'pearson' (the default) or 'spearman'.", "NAME")
    ] = None
    correlation_threshold: Annotated[
        float | None, flag(_GROUPS, "The least correlation in a concept. Default: 0.9.", "R")
    ] = None
    once_per_path: Annotated[
        bool, flag(_GROUPS, "Whether a concept is barred below a split that uses it.")
    ] = True
    one_hot: Annotated[
        Path | None, flag(_GROUPS, "A JSON object from group to dummy columns.", "FILE")
    ] = None


@dataclass(frozen=True, kw_only=True)
class ResponseFlags:
    """Which of the model's answers to imitate."""

    response: Annotated[str, flag(_ANSWERS, "auto, class, number or probability.", "KIND")] = "auto"
    label: Annotated[
        str | None, flag(_ANSWERS, "The class whose probability is imitated.", "CLASS")
    ] = None
    decision_threshold: Annotated[
        float | None, flag(_ANSWERS, "Answer the second class from this probability on.", "P")
    ] = None
    class_weight: Annotated[
        list[str] | None, flag(_ANSWERS, "'balanced', or CLASS=WEIGHT. Repeat it.", "WEIGHT")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Growth:
    """The options of `ConceptTree` that size the tree and its search."""

    max_splits: Annotated[int, flag(_TREE, "The most tests in the tree.", "N")] = 5
    max_literals: Annotated[int, flag(_TREE, "The most literals in a test.", "N")] = 3
    max_required: Annotated[
        int | None, flag(_TREE, "The most literals that a test may require.", "N")
    ] = None
    min_sample: Annotated[int, flag(_TREE, "Top each node up to this many rows.", "N")] = 1000
    beam_width: Annotated[int, flag(_TREE, "How many tests the search keeps.", "N")] = 2
    significance: Annotated[float, flag(_TREE, "The level for admitting a literal.", "P")] = 0.05
    purity_epsilon: Annotated[float, flag(_TREE, "The error a pure leaf may have.", "P")] = 0.05
    purity_delta: Annotated[float, flag(_TREE, "The level for calling a leaf pure.", "P")] = 0.05
    validation_fraction: Annotated[
        float | None, flag(_TREE, "Choose the tree's size on this share of its rows.", "SHARE")
    ] = None


@command
def concepts(
    source: SourceFlags,
    answers: ResponseFlags,
    grouping: Grouping,
    growth: Growth,
    rows: Annotated[
        str | None, flag(_OUTPUT, "Also show the paths of these rows, as in 0,5,10-19.", "ROWS")
    ] = None,
    plot: Annotated[
        Path | None, flag(_OUTPUT, "Draw the tree into a .png, .svg or .pdf file.", "FILE")
    ] = None,
    as_json: Annotated[
        bool, flag(_OUTPUT, "Print the tree as ConceptTree.from_dict reads it.", None, "--json")
    ] = False,
) -> None:
    """Imitate the whole model with a small tree, and report its fidelity on held-out rows."""
    _check_flags(grouping, plot, rows, as_json)
    from whytree._cli.inputs import load
    from whytree._methods.concept_tree.estimator import ConceptTree
    from whytree._methods.concept_tree.fidelity import wording

    options = asdict(growth) | _grouping_options(grouping)
    inputs = load(source)
    numbers = [] if rows is None else inputs.row_numbers(rows)
    fitted, held = _split(inputs)
    model = _estimator(inputs.model, fitted, held)
    options |= _answer_options(answers, model)
    tree = ConceptTree(model, random_state=source.random_state, **options).fit(fitted)
    score = wording(tree.fidelity_report(held), "held-out row").text()
    text = json.dumps(tree.to_dict(), indent=2) if as_json else f"{tree}\n\n{score}"
    if numbers:
        frame = inputs.read(numbers)[0]
        text += "".join(f"\n\nRow {n}: {tree.explain(frame.loc[[n]])}" for n in numbers)
    if plot is not None:
        save_picture(tree.plot, plot)
        say(f"Drew the tree in {plot}.")
    typer.echo(text)
    if as_json:
        for line in score.splitlines():
            say(line)


def _check_flags(grouping: Grouping, plot: Path | None, rows: str | None, as_json: bool) -> None:
    measured = grouping.correlation is not None or grouping.correlation_threshold is not None
    if measured and grouping.concepts != "correlation":
        raise InputError("--correlation and --correlation-threshold need --concepts correlation.")
    if not grouping.once_per_path and grouping.concepts is None:
        raise InputError("--no-once-per-path goes only with --concepts.")
    if rows is not None and as_json:
        raise InputError("Give --rows or --json, not both.")
    check_picture(plot)


def _grouping_options(grouping: Grouping) -> dict[str, Any]:
    from whytree._cli.inputs import read_concepts, read_json_object

    options = {name: value for name, value in asdict(grouping).items() if value is not None}
    one_hot = None if grouping.one_hot is None else read_json_object(grouping.one_hot)
    return options | {"concepts": read_concepts(grouping.concepts), "one_hot": one_hot}


def _answer_options(answers: ResponseFlags, model: Any) -> dict[str, Any]:
    from whytree._methods.concept_tree.oracle import classes_of

    labels = {str(label): label for label in classes_of(model)}
    labels |= {f"{x:g}": x for x in labels.values() if isinstance(x, float)}
    options = asdict(answers) | {
        "label": answers.label and labels.get(answers.label, answers.label)
    }
    if answers.class_weight is None or answers.class_weight == ["balanced"]:
        return options | {"class_weight": "balanced" if answers.class_weight else None}
    weights = {}
    for text in answers.class_weight:
        name, _, number = text.rpartition("=")
        try:
            weights[labels.get(name, name)] = float(number)
        except ValueError:
            raise InputError(
                f"--class-weight takes 'balanced' or CLASS=WEIGHT, not {text!r}."
            ) from None
    return options | {"class_weight": weights}


def _split(inputs: "Inputs") -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """Return the rows to fit on and those to score on: --background and DATA, or parts of DATA."""
    import numpy as np
    from sklearn.model_selection import train_test_split

    seed = inputs.source.random_state
    if inputs.source.background is not None:
        size = min(inputs.n_rows, _MOST_SCORED_ROWS)
        scored = np.random.default_rng(seed).choice(inputs.n_rows, size, replace=False)
        return inputs.background, inputs.read(scored.tolist())[0]
    if len(inputs.background) < 2:
        raise InputError(f"{inputs.source.data} has one row, which leaves none to hold out.")
    fitted, held = train_test_split(inputs.background, test_size=_HELD_OUT, random_state=seed)
    return fitted, held


def _estimator(model: Any, *frames: "pd.DataFrame") -> Any:
    """Return the model as one with scikit-learn's methods, once it has accepted these rows."""
    from whytree._methods.concept_tree.oracle import Oracle
    from whytree._models.readers.registry import take_apart

    with suppress(UnsupportedModelError):
        model = take_apart(model).live  # a native booster's own predict gives scores
    for frame in frames:
        try:
            Oracle(model, frame).ask(frame)
        except ValueError as error:
            cause = first_line(error)
            raise InputError(f"The model does not accept the table's rows: {cause}") from error
    return model
