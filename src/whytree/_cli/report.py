"""`whytree report`: one HTML file for a reviewer."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from whytree._cli.flags import Explaining, Names, SourceFlags, flag, flags_of
from whytree._cli.frame import command, say
from whytree._errors import InputError
from whytree._files import destination
from whytree._report.options import ReportOptions

if TYPE_CHECKING:
    import pandas as pd

    from whytree._cli.inputs import Inputs

_REPORT = "The report"
_HEADINGS = {"title": _REPORT, "precision": "The rules", "fixed": "What would change the answer"}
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


@command
def report(
    source: SourceFlags,
    explaining: Explaining,
    contents: ReportFlags,
    flags: Annotated[dict[str, Any], flags_of(ReportOptions, _HEADINGS)],
    policy: Annotated[Path | None, flag(_REPORT, "Checks to prove and show.", "FILE")] = None,
    n_jobs: Annotated[int, flag(_REPORT, "The cores to use; -1 is all.", "N")] = -1,
) -> None:
    """Write one HTML file that explains some rows, for someone who does not run Python."""
    from whytree import _words as words
    from whytree._cli.inputs import load
    from whytree._cli.values import python_options
    from whytree._explainer import context_of

    if destination(contents.out).exists() and not contents.overwrite:
        raise InputError(f"{contents.out} exists. Pass --overwrite to replace it.")
    inputs = load(source, ids=[*filter(None, [contents.id])], labels=contents.labels or ())
    first = list(range(min(inputs.n_rows, _DEFAULT_ROWS)))
    numbers = first if contents.rows is None else inputs.row_numbers(contents.rows)
    explainer = inputs.explainer(explaining)
    context = context_of(explainer)
    options = python_options(ReportOptions, flags, context)
    notes = [options.pop("description", ""), _TRAINED if source.model is None else ""]
    X, y = inputs.read(numbers)
    if contents.id is not None:
        X.index = _ids(inputs, contents.id, numbers)
    if contents.labels:
        y = inputs.labels(contents.labels, numbers, context)
    explainer.report(
        X,
        contents.out,
        y=None if y is None else y.to_numpy(dtype=object),
        policy=policy,
        n_jobs=n_jobs,
        progress=sys.stderr.isatty(),
        description=" ".join(notes).strip(),
        **options,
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
