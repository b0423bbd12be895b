"""`whytree concepts`: a small tree that imitates the whole model."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from whytree._cli.flags import SourceFlags, flag, flags_of
from whytree._cli.frame import OUTPUT, Printing, command, say
from whytree._errors import InputError, first_line
from whytree._methods.concept_tree.options import GrowthOptions

if TYPE_CHECKING:
    import pandas as pd

    from whytree._cli.inputs import Inputs

_ANSWERS = "What to imitate"
_GROUPS = "Concepts"
_GROWTH = flags_of(GrowthOptions, {"max_splits": "The tree"}, show_defaults=True)
_NOUN = "the tree"
_PRINTING = Printing.flags(_NOUN, "Print the tree as ConceptTree.from_dict reads it.")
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
    survival_time: Annotated[
        float | None, flag(_ANSWERS, "Imitate the probability of surviving to this time.", "T")
    ] = None
    class_weight: Annotated[
        list[str] | None, flag(_ANSWERS, "'balanced', or CLASS=WEIGHT. Repeat it.", "WEIGHT")
    ] = None


@command
def concepts(
    source: SourceFlags,
    answers: ResponseFlags,
    grouping: Grouping,
    growth: Annotated[dict[str, Any], _GROWTH],
    *,
    refine: Annotated[
        bool, flag("The tree", "Whether each test is fitted again, given those below it.")
    ] = True,
    columns: Annotated[
        Path | None, flag(OUTPUT, "A TOML file that says what the columns mean.", "FILE")
    ] = None,
    rows: Annotated[
        str | None, flag(OUTPUT, "Also show the paths of these rows, as in 0,5,10-19.", "ROWS")
    ] = None,
    printing: Annotated[Printing, _PRINTING],
) -> None:
    """Imitate the whole model with a small tree, and report its fidelity on held-out rows."""
    _check_flags(grouping, rows, printing.as_json)
    from whytree._cli.inputs import load
    from whytree._columns.meanings import using
    from whytree._methods.concept_tree.estimator import ConceptTree
    from whytree._methods.concept_tree.fidelity import wording

    if source.sample_weight is not None:
        raise InputError("A concept tree counts all rows alike. Leave out --sample-weight.")
    options = growth | _grouping_options(grouping)
    inputs = load(source)
    numbers = [] if rows is None else inputs.row_numbers(rows)
    fitted, held = _split(inputs)
    model = inputs.model
    _check_accepted(model, fitted, held)
    options |= _answer_options(answers, model)
    if columns is not None:
        options["columns"] = _dictionary(columns, inputs)
    tree = ConceptTree(model, refine=refine, random_state=source.random_state, **options)
    tree.fit(fitted)
    with using(tree.tree_._dictionary):
        score = wording(tree.fidelity_report(held), "held-out row", tree.tree_.response).text()
    text = f"{tree}\n\n{score}"
    if numbers:
        frame = inputs.read(numbers)[0]
        text += "".join(f"\n\nRow {n}: {tree.explain(frame.loc[[n]])}" for n in numbers)
    printing.show(tree, _NOUN, text)
    if printing.as_json:
        for line in score.splitlines():
            say(line)


def _check_flags(grouping: Grouping, rows: str | None, as_json: bool) -> None:
    measured = grouping.correlation is not None or grouping.correlation_threshold is not None
    if measured and grouping.concepts != "correlation":
        raise InputError("--correlation and --correlation-threshold need --concepts correlation.")
    if not grouping.once_per_path and grouping.concepts is None:
        raise InputError("--no-once-per-path goes only with --concepts.")
    if rows is not None and as_json:
        raise InputError("Give --rows or --json, not both.")


def _grouping_options(grouping: Grouping) -> dict[str, Any]:
    from whytree._cli.inputs import read_concepts, read_json_object

    options = {name: value for name, value in asdict(grouping).items() if value is not None}
    one_hot = None if grouping.one_hot is None else read_json_object(grouping.one_hot)
    return options | {"concepts": read_concepts(grouping.concepts), "one_hot": one_hot}


def _answer_options(answers: ResponseFlags, model: Any) -> dict[str, Any]:
    from whytree._cli.values import label_among
    from whytree._methods.concept_tree.oracle import classes_of

    classes = classes_of(model)
    options = asdict(answers) | {"label": answers.label and label_among(classes, answers.label)}
    if answers.class_weight is None or answers.class_weight == ["balanced"]:
        return options | {"class_weight": "balanced" if answers.class_weight else None}
    weights = {}
    for text in answers.class_weight:
        name, _, number = text.rpartition("=")
        try:
            weights[label_among(classes, name)] = float(number)
        except ValueError:
            raise InputError(
                f"--class-weight takes 'balanced' or CLASS=WEIGHT, not {text!r}."
            ) from None
    return options | {"class_weight": weights}


def _dictionary(path: Path, inputs: "Inputs") -> dict[str, Any]:
    """Read `--columns`, in which a trained forest's output goes by its target's name."""
    from whytree._columns.dictionary import ONLY_OUTPUT, read_entries

    targets = [one.name for one in inputs.targets.fields] if inputs.targets else []
    return {
        ONLY_OUTPUT if [name] == targets else name: {
            key: given
            for key, given in asdict(entry).items()
            if key != "name" and given is not None
        }
        for name, entry in read_entries(path).items()
    }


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


def _check_accepted(model: Any, *frames: "pd.DataFrame") -> None:
    """Refuse rows that the model does not accept."""
    from whytree._methods.concept_tree.oracle import Oracle

    for frame in frames:
        try:
            Oracle(model, frame).ask(frame)
        except ValueError as error:
            cause = first_line(error)
            raise InputError(f"The model does not accept the table's rows: {cause}") from error
