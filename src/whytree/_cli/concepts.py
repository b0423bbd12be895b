"""`whytree concepts`: a small tree that imitates the whole model."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from whytree._cli.flags import SourceFlags, flag, flags_of
from whytree._cli.frame import OUTPUT, Printing, command, say
from whytree._errors import InputError, first_line
from whytree._methods.concept_tree.options import ConceptTreeOptions

if TYPE_CHECKING:
    import pandas as pd

    from whytree._cli.inputs import Inputs

_HEADINGS = {
    "response": "What to imitate",
    "concepts": "Concepts",
    "max_splits": "The tree",
    "columns": OUTPUT,
}
_OPTIONS = flags_of(ConceptTreeOptions, _HEADINGS, show_defaults=True)
_NOUN = "the tree"
_PRINTING = Printing.flags(_NOUN, "Print the tree as ConceptTree.from_dict reads it.")
_HELD_OUT = 0.2
_MOST_SCORED_ROWS = 10_000


@command
def concepts(
    source: SourceFlags,
    flags: Annotated[dict[str, Any], _OPTIONS],
    *,
    rows: Annotated[
        str | None, flag(OUTPUT, "Also show the paths of these rows, as in 0,5,10-19.", "ROWS")
    ] = None,
    printing: Annotated[Printing, _PRINTING],
) -> None:
    """Imitate the whole model with a small tree, and report its fidelity on held-out rows."""
    _check_flags(flags, rows, printing.as_json)
    from whytree._cli.inputs import load, read_concepts, read_json_object
    from whytree._columns.meanings import using
    from whytree._methods.concept_tree.estimator import ConceptTree
    from whytree._methods.concept_tree.fidelity import wording

    if source.sample_weight is not None:
        raise InputError("A concept tree counts all rows alike. Leave out --sample-weight.")
    options = flags | {"concepts": read_concepts(flags["concepts"])}
    if flags["one_hot"] is not None:
        options["one_hot"] = read_json_object(Path(flags["one_hot"]))
    inputs = load(source)
    numbers = [] if rows is None else inputs.row_numbers(rows)
    fitted, held = _split(inputs)
    model = inputs.model
    _check_accepted(model, fitted, held)
    options |= _class_options(flags["label"], flags["class_weight"], model)
    if flags["columns"] is not None:
        options["columns"] = _dictionary(Path(flags["columns"]), inputs)
    tree = ConceptTree(model, random_state=source.random_state, **options)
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


def _check_flags(flags: dict[str, Any], rows: str | None, as_json: bool) -> None:
    given = {one.name for one in _OPTIONS if flags[one.name] != one.default}
    if given & {"correlation", "correlation_threshold"} and flags["concepts"] != "correlation":
        raise InputError("--correlation and --correlation-threshold need --concepts correlation.")
    if "once_per_path" in given and "concepts" not in given:
        raise InputError("--no-once-per-path goes only with --concepts.")
    if rows is not None and as_json:
        raise InputError("Give --rows or --json, not both.")


def _class_options(label: str | None, weighed: list[str] | None, model: Any) -> dict[str, Any]:
    """Read `--label` and `--class-weight`, which spell the model's classes as text."""
    from whytree._cli.values import label_among
    from whytree._methods.concept_tree.oracle import classes_of

    classes = classes_of(model)
    options = {"label": label and label_among(classes, label)}
    if weighed is None or weighed == ["balanced"]:
        return options | {"class_weight": "balanced" if weighed else None}
    weights = {}
    for text in weighed:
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
