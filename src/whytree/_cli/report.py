"""`whytree report`: one HTML file for a reviewer."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from whytree._cli.frame import command, say
from whytree._cli.method_flags import method_flags
from whytree._cli.options import Explaining, Names, SourceFlags, flag
from whytree._errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from whytree._cli.inputs import Inputs
    from whytree._models.context import Context

_REPORT = "The report"
_FLAGS = [
    *method_flags(
        ["precision", "effort", "by", "tolerance", "output", "survival_time"], "The rules"
    ),
    *method_flags(
        ["fixed", "increase_only", "decrease_only", "permitted"], "What would change the answer"
    ),
]
_DEFAULT_ROWS = 200
_TRAINED = (
    "The model is a default forest that whytree trained on this table. It has seen most of these "
    "rows, so it is right about them more often than it would be about new ones."
)


@dataclass(frozen=True, kw_only=True)
class ReportFlags:
    """Where the report goes, and which rows it holds."""

    out: Annotated[Path, flag(_REPORT, "The file to write.", "FILE")] = Path("report.html")
    overwrite: Annotated[bool, flag(_REPORT, "Replace that file.", None, "--overwrite")] = False
    rows: Annotated[
        str | None, flag(_REPORT, f"As in 0,5,10-19. Default: the first {_DEFAULT_ROWS}.", "ROWS")
    ] = None
    id: Annotated[str | None, flag(_REPORT, "The column that names the rows.", "COLUMN")] = None
    labels: Annotated[
        Names, flag(_REPORT, "With --model, the true answers; or event and time.", "COLUMNS")
    ] = None
    title: Annotated[str | None, flag(_REPORT, "The heading.", "TEXT")] = None
    description: Annotated[str, flag(_REPORT, "A paragraph below it.", "TEXT")] = ""
    policy: Annotated[Path | None, flag(_REPORT, "Checks to prove and show.", "FILE")] = None


@command
def report(
    source: SourceFlags,
    explaining: Explaining,
    contents: ReportFlags,
    options: Annotated[dict[str, Any], _FLAGS],
    n_jobs: Annotated[int, flag(_REPORT, "The cores to use; -1 is all.", "N")] = -1,
) -> None:
    """Write one HTML file that explains some rows, for someone who does not run Python."""
    from whytree import _words as words
    from whytree._cli.inputs import load
    from whytree._cli.method_options import python_options
    from whytree._explainer import context_of
    from whytree._render.html import destination

    if destination(contents.out).exists() and not contents.overwrite:
        raise InputError(f"{contents.out} exists. Pass --overwrite to replace it.")
    if contents.labels and source.model is None:
        raise InputError("--labels goes only with --model. A trained forest has its own.")
    inputs = load(source, ids=[*filter(None, [contents.id])], labels=contents.labels or ())
    first = list(range(min(inputs.n_rows, _DEFAULT_ROWS)))
    numbers = first if contents.rows is None else inputs.row_numbers(contents.rows)
    explainer = inputs.explainer(explaining)
    context = context_of(explainer)
    given = python_options({name: x for name, x in options.items() if x is not None}, context)
    if contents.title is not None:
        given["title"] = contents.title
    notes = [contents.description, _TRAINED] if source.model is None else [contents.description]
    X, y = inputs.read(numbers)
    if contents.id is not None:
        X.index = _ids(inputs, contents.id, numbers)
    if contents.labels:
        y = read_labels(inputs, contents.labels, numbers, context)
    explainer.report(
        X,
        contents.out,
        y=None if y is None else y.to_numpy(dtype=object),
        policy=contents.policy,
        n_jobs=n_jobs,
        progress=sys.stderr.isatty(),
        description=" ".join(notes).strip(),
        **given,
    )
    more = " --rows picks others." if contents.rows is None and len(numbers) < inputs.n_rows else ""
    say(f"Wrote {contents.out}, on {len(numbers):,} of {words.count(inputs.n_rows, 'row')}.{more}")


def _ids(inputs: "Inputs", name: str, numbers: list[int]) -> "pd.Index":
    """Read the ids as they are spelled, so that 007 stays 007."""
    import pandas as pd

    table = inputs.features.table
    position = table.position(name, "--id")
    cells = [line.cells[position] for line in inputs.lines(numbers)]
    return pd.Index(cells, dtype=object, name=table.header[position].strip())


def read_labels(inputs: "Inputs", names: list[str], numbers: list[int], context: "Context") -> Any:
    """Read the true answers of some rows from the columns that `--labels` names."""
    from whytree._tables.fields import Field, Reader, check_decimal_marks

    table, outputs = inputs.features.table, context.ensemble.outputs
    positions = table.positions(names, "--labels")
    levels = [output.classes or None for output in outputs]
    if outputs[0].kind == "risk":
        levels = [(False, True), None]
    if len(positions) != len(levels):
        raise InputError(f"--labels must name {len(levels)} of the columns, not {len(positions)}.")
    fields = [
        Field(table.header[i].strip(), known) for i, known in zip(positions, levels, strict=True)
    ]
    reader = Reader(table, fields, positions)
    check_decimal_marks([inputs.features, reader], inputs.background_table)
    return reader.frame(inputs.lines(numbers))
