"""The `whytree` command, and those of its commands that make one call of the library.

Commands import what is heavy when they run, so that help is quick.
"""

import inspect
import json
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import whytree
from whytree import _words as words
from whytree._cli.compare import compare
from whytree._cli.concepts import concepts
from whytree._cli.demo import demo
from whytree._cli.difference import difference, group_labels
from whytree._cli.explain import explain
from whytree._cli.flags import Explaining, Names, SourceFlags, flag, flags_of
from whytree._cli.frame import OUTPUT, Printing, command, print_exactly, say
from whytree._errors import InputError
from whytree._files import destination
from whytree._methods.checks.options import CheckOptions
from whytree._methods.effects.options import EffectsOptions
from whytree._methods.segments.options import SegmentOptions
from whytree._report.options import MOST_ROWS, ReportOptions

if TYPE_CHECKING:
    import pandas as pd

    from whytree._cli.inputs import Inputs
    from whytree._methods.checks.checklist import Check, CheckResults
    from whytree._models.context import Context

_INTERRUPTED = 130

# whytree report
_REPORT = "The report"
_HEADINGS = {"title": _REPORT, "precision": "The rules", "fixed": "What would change the answer"}
_DEFAULT_ROWS = 200
_WHICH_ROWS = (
    f"As in 0,5,10-19. Default: the first {_DEFAULT_ROWS}, or {MOST_ROWS:,} with --labels or "
    "--groups."
)
_TRAINED = (
    "The model is a default forest that whytree trained on this table. It has seen most of these "
    "rows, so it is right about them more often than it would be about new ones."
)

# whytree check. Exit codes 1 and 2 are every command's errors.
_EXIT_CODES = {"proved": 0, "refuted": 3, "unknown": 4}
_MODEL_FLAGS = ("trust_pickle", "feature_names", "ignore")
_TABLE_FLAGS = ("sep", "decimal", "sheet", "encoding", "skip_rows", "missing", "sample_weight")
_SOURCE_FLAGS = inspect.signature(SourceFlags).parameters
_READING = [_SOURCE_FLAGS[name] for name in _MODEL_FLAGS + _TABLE_FLAGS]

# whytree segments
_ROWS = "The rows to describe"
_SEGMENT_FLAGS = flags_of(
    SegmentOptions, {"prediction": _ROWS, "max_rules": "The rules"}, show_defaults=True
)
_NOUN = "the segments"
_PRINTING = Printing.flags(_NOUN, "Print them as Segments.from_dict reads them.")
_MOST_ROWS = 100_000

# whytree effects
_EFFECTS = "The effects"
_EFFECTS_PRINTING = Printing.flags("the effects", "Print them as from_dict reads them.")

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@dataclass(frozen=True, kw_only=True)
class ReportFlags:
    """Where the report goes, and which rows it holds."""

    out: Annotated[Path, flag(_REPORT, "The file to write.", "FILE")] = Path("report.html")
    overwrite: Annotated[bool, flag(_REPORT, "Replace that file.", None, "--overwrite")] = False
    rows: Annotated[str | None, flag(_REPORT, _WHICH_ROWS, "ROWS")] = None
    id: Annotated[str | None, flag(_REPORT, "The column that names the rows.", "COLUMN")] = None
    labels: Annotated[
        Names, flag(_REPORT, "With --model, the true answers; or event and time.", "COLUMNS")
    ] = None
    groups: Annotated[
        str | None, flag(_REPORT, "Compare the groups in a column, of the model or not.", "COLUMN")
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
    from whytree._cli.inputs import load
    from whytree._cli.values import python_options
    from whytree._explainer import context_of
    from whytree._methods.checks.policy import read_policy

    destination(contents.out, overwrite=contents.overwrite)
    inputs = load(source, ids=[*filter(None, [contents.id])], labels=contents.labels or ())
    most = MOST_ROWS if contents.labels or contents.groups else _DEFAULT_ROWS  # rates need rows
    first = list(range(min(inputs.n_rows, most)))
    numbers = first if contents.rows is None else inputs.row_numbers(contents.rows)
    explainer = inputs.explainer(explaining)
    context = context_of(explainer)
    options = python_options(ReportOptions, flags, context)
    notes = [options.pop("description", ""), _TRAINED if source.model is None else ""]
    share = f"{len(numbers):,} of {words.count(inputs.n_rows, 'row')}"
    if len(numbers) < inputs.n_rows:
        which = "the first" if contents.rows is None else "a chosen"
        notes.append(f"This report covers only {which} {share}.")
    X, y = inputs.read(numbers)
    if contents.id is not None:
        X.index = inputs.ids(contents.id, numbers)
    if contents.labels:
        y = inputs.labels(contents.labels, numbers, context)
    groups = None
    if contents.groups is not None:
        groups = group_labels(inputs, contents.groups, numbers).set_axis(X.index)
    checks = None
    if policy is not None:
        checks = _checked(inputs, context, CheckOptions(), policy, read_policy(policy))
    explainer.report(
        X,
        contents.out,
        y=None if y is None else y.to_numpy(dtype=object),
        groups=groups,
        policy=checks,
        n_jobs=n_jobs,
        progress=sys.stderr.isatty(),
        description=" ".join(filter(None, notes)),
        **options,
    )
    more = " --rows picks others." if contents.rows is None and len(numbers) < inputs.n_rows else ""
    say(f"Wrote {contents.out}, on {share}.{more}")


@command
def check(
    policy: Annotated[
        Path,
        typer.Argument(
            metavar="POLICY", help="A .toml file of checks, or rules that whytree stored."
        ),
    ],
    model: Annotated[Path, flag("The model", "The model's file, as for explain.", "FILE")],
    background: Annotated[
        Path, flag("Reading the table", "Typical rows: a CSV or Parquet file.", "FILE")
    ],
    reading: Annotated[dict[str, Any], _READING],
    explaining: Explaining,
    flags: Annotated[dict[str, Any], flags_of(CheckOptions, {})],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not sentences.")] = False,
    include_row: Annotated[
        bool,
        typer.Option("--include-row", help="With --json, also print the counterexamples' rows."),
    ] = False,
    suggest: Annotated[
        bool,
        typer.Option(
            "--suggest",
            help="Print, as TOML to paste, what is proved in place of each refuted check. "
            "With --json, add it to the JSON.",
        ),
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write, or replace, an HTML page.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write, or replace, JUnit XML.")
    ] = None,
) -> None:
    """Prove a policy for a model. Exits with 3 if a check is refuted, and else 4 if unknown."""
    from whytree._cli.inputs import load
    from whytree._cli.values import python_options
    from whytree._explainer import context_of
    from whytree._methods.checks.policy import read_policy

    if include_row and not as_json:
        raise InputError("--include-row goes only with --json.")
    if report is not None:
        destination(report)
    if junit is not None:
        destination(junit, (".xml",))
    contents = read_policy(policy)  # so that a slip in it is reported before the model is loaded
    inputs = load(SourceFlags(data=background, model=model, background=background, **reading))
    context = context_of(inputs.explainer(explaining))
    options = CheckOptions.of(python_options(CheckOptions, flags, context))
    results = _checked(inputs, context, options, policy, contents)
    if report is not None:
        results.to_html(report)
    if junit is not None:
        results.to_junit(junit)
    pasted = results.to_toml() if suggest else None  # which works out every suggestion
    if as_json:
        typer.echo(json.dumps(results.to_dict(include_row=include_row), indent=2))
    else:
        typer.echo(pasted or str(results))
    raise typer.Exit(_EXIT_CODES[results.status])


def _checked(
    inputs: "Inputs", context: "Context", options: CheckOptions, policy: Path, contents: Any
) -> "CheckResults":
    """Run a policy, and put its results in terms of the user's files."""
    from whytree._columns.meanings import using
    from whytree._columns.unused import unused_in
    from whytree._methods.calls import run

    sampled = []
    if len(inputs.background) < inputs.background_rows:
        sizes = f"{len(inputs.background):,} of {inputs.background_rows:,}"
        sampled = [f"The background is a sample of {sizes} rows, and others may lie outside it."]
        say(sampled[0])
    given = policy if isinstance(contents, dict) else contents  # a policy names files beside it
    unused = unused_in(inputs.other_columns(context.index), ())
    results: CheckResults = run(replace(context, unused=unused), options, given)
    assert results.record is not None
    paths = {
        "policy": policy,
        "model": inputs.source.model,
        "background": inputs.source.background or inputs.source.data,
    }
    files = {role: path.name for role, path in paths.items() if path is not None}
    sampled_from = inputs.background_rows if sampled else None
    record = replace(results.record, files=files, sampled_from=sampled_from)
    with using(context.dictionary):  # a copy of a result takes the labels that are in use
        numbered = [_for_the_file(one, inputs.background.index, sampled) for one in results.checks]
        return replace(results, checks=tuple(numbered), record=record)


def _for_the_file(one: "Check", rows: "pd.Index", sampled: list[str]) -> "Check":
    """Number a counterexample's row as in the file, and say if a domain is only a sample's."""
    from whytree._methods.checks.verdict import Verdict

    found = one.verdict
    if found.domain == "observed":
        found = replace(found, caveats=(*found.caveats, *sampled))
    if isinstance(found, Verdict):
        if found.source_row is not None:
            found = replace(found, source_row=int(rows[found.source_row]))
    elif found.pair is not None:
        found = replace(
            found, pair=replace(found.pair, source_row=int(rows[found.pair.source_row]))
        )
    return one._replace(verdict=found)


@command
def segments(
    source: SourceFlags,
    explaining: Explaining,
    flags: Annotated[dict[str, Any], _SEGMENT_FLAGS],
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


def _row_numbers(inputs: "Inputs", errors: bool = False) -> list[int]:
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


@command
def effects(
    source: SourceFlags,
    explaining: Explaining,
    flags: Annotated[dict[str, Any], flags_of(EffectsOptions, {"by": _EFFECTS})],
    printing: Annotated[Printing, _EFFECTS_PRINTING],
    column: Annotated[
        Names, flag(_EFFECTS, "Show one column or concept. Give it twice for a pair.", "NAME")
    ] = None,
    as_csv: Annotated[
        bool, flag(OUTPUT, "Print the bands as a table, such as a rating table.", None, "--csv")
    ] = False,
) -> None:
    """Say how the model works: what each column does, and which columns act together."""
    if printing.as_json and as_csv:
        raise InputError("Give --json or --csv, not both.")
    from whytree._cli.inputs import load
    from whytree._cli.values import python_options
    from whytree._explainer import context_of
    from whytree._tables.formats import inert

    # Only a background has weights, so weighted rows must be one.
    weighted = source.sample_weight is not None and source.background in (None, source.data)
    inputs = load(replace(source, background=source.data) if weighted else source)
    explainer = inputs.explainer(explaining)
    numbers = _row_numbers(inputs)  # a background's file is sampled to the same size
    X = None if weighted else inputs.read(numbers)[0]
    found = explainer.effects(X, **python_options(EffectsOptions, flags, context_of(explainer)))
    shown = found[tuple(column)] if column else found
    if not as_csv:
        printing.show(shown, "the effects")
        return
    table = shown.to_frame().rename(index=inert, columns=inert)
    labels = [*map(inert, table.index.names)]
    printing.draw(shown, "the effects")
    print_exactly(table.to_csv(index_label=labels, lineterminator="\n").removesuffix("\n"))
    if not column:
        say(found._table_note())


@command
def compile(
    n_jobs: Annotated[int, typer.Option(metavar="N", help="The cores to use; -1 is all.")] = -1,
) -> None:
    """Compile every method now, as when building an image, so that no first call waits."""
    from whytree._compiling import compile_kernels

    compile_kernels(n_jobs=n_jobs)
    say("Every method is compiled.")


for _command in (
    demo,
    explain,
    report,
    check,
    effects,
    segments,
    difference,
    compare,
    concepts,
    compile,
):
    app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"whytree {whytree.__version__}")
        raise typer.Exit


@app.callback()
def _whytree(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Explain the predictions of tree ensembles with short rules, proved against the model."""


def main() -> None:
    """Run the command line."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="whytree")
    except SystemExit as end:
        if end.code == _INTERRUPTED:
            # A normal exit would wait for every thread to finish its search.
            sys.stdout.flush()
            os._exit(_INTERRUPTED)
        raise
