"""`whytree compare`: two models' answers for the rows of a file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from whytree._cli.flags import Explaining, Names, SourceFlags, flag, flags_of
from whytree._cli.frame import OUTPUT, Printing, command, say
from whytree._errors import InputError
from whytree._files import destination, write_whole
from whytree._methods.comparisons.options import CompareOptions

_OTHER = "The other model"
_NOUN = "the comparison"
_PRINTING = Printing.flags(_NOUN, "Print it as Comparison.from_dict reads it.")


@dataclass(frozen=True, kw_only=True)
class CompareFlags:
    """The other model, the rows' names and truths, and what is written."""

    older: Annotated[
        Path | None, flag(_OTHER, "The model that --model replaces. Any with predict.", "FILE")
    ] = None
    newer: Annotated[Path | None, flag(_OTHER, "Or the one that replaces --model.", "FILE")] = None
    other_format: Annotated[str | None, flag(_OTHER, "As --model-format.", "KIND")] = None
    labels: Annotated[Names, flag(OUTPUT, "The true answers: did it help?", "COLUMNS")] = None
    id: Annotated[str | None, flag(OUTPUT, "The column that names the rows.", "COLUMN")] = None
    out: Annotated[Path | None, flag(OUTPUT, "Write the changed rows to a .csv.", "FILE")] = None
    report: Annotated[Path | None, flag(OUTPUT, "Write an HTML page.", "FILE")] = None
    overwrite: Annotated[bool, flag(OUTPUT, "Replace those files.", None, "--overwrite")] = False

    def __post_init__(self) -> None:
        if (self.older is None) == (self.newer is None):
            raise InputError("Give the other model as either --older FILE or --newer FILE.")
        if self.out is not None:
            destination(self.out, (".csv",), overwrite=self.overwrite)
        if self.report is not None:
            destination(self.report, overwrite=self.overwrite)


@command
def compare(
    source: SourceFlags,
    given: CompareFlags,
    flags: Annotated[dict[str, Any], flags_of(CompareOptions, {"other_threshold": _OTHER})],
    explaining: Explaining,
    printing: Annotated[Printing, _PRINTING],
) -> None:
    """Say for which rows another model answers differently, why, and whether that helped."""
    from whytree._cli.inputs import load
    from whytree._cli.values import python_options
    from whytree._explainer import compared, context_of
    from whytree._tables.formats import inert

    if source.model is None:
        raise InputError("Give the tree ensemble as --model FILE.")
    if given.out is not None and given.out.exists() and given.out.samefile(source.data):
        raise InputError("--out would replace DATA. Give it another name.")
    ids = [given.id] if given.id else []
    labels = given.labels or ()
    inputs = load(source, ids=ids, labels=labels)
    # Each model reads the file for itself, since they may take other columns, or other types.
    other_source = replace(
        source,
        model=given.older or given.newer,
        model_format=given.other_format,
        background=None,
        sample_weight=None,
    )
    other = load(other_source, ids=ids, labels=labels)
    explainer = inputs.explainer(explaining)
    context = context_of(explainer)
    rows = [*range(inputs.n_rows)]
    tables = [one.read(rows)[0] for one in (inputs, other)]
    if given.id is not None:
        ids = inputs.ids(given.id, rows)
        tables = [table.set_axis(ids) for table in tables]
    options = python_options(CompareOptions, flags, context)
    if given.labels:
        options["y"] = inputs.labels(given.labels, rows, context).to_numpy(dtype=object)
    own, others = tables
    X = own.assign(**{name: others[name].array for name in others if name not in own})
    options["other_is"] = "older" if given.older else "newer"
    found = compared(context, CompareOptions(**options), X, other.model, others, explaining.offset)
    if given.out is not None:
        changes = found.changes.reset_index(names=given.id or "row", allow_duplicates=True)
        write_whole(
            given.out, changes.map(inert).rename(columns=inert).to_csv(index=False).encode()
        )
        say(f"Wrote the changed rows to {given.out}.")
    if given.report is not None:
        say(f"Wrote {found.to_html(given.report)}.")
    printing.show(found, _NOUN)
