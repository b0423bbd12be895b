"""`whytree explain`: some rows on the screen, or every row into a file."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whytree._cli.flags import (
    Explaining,
    OnError,
    SourceFlags,
    Writing,
    flag_name,
    methods_with,
    row_method_flags,
)
from whytree._cli.frame import command, say
from whytree._errors import InputError
from whytree._methods.registry import ROW_METHODS
from whytree._options import Typed

if TYPE_CHECKING:
    from whytree._cli.inputs import Inputs
    from whytree._runs.job import Job

# What a resumed run may change: files are compared by their contents, not their paths.
_FREE_ON_RESUME = {
    "data",
    "model",
    "model_format",
    "trust_pickle",
    "background",
    "columns",
    "concepts",
    "one_hot",
    "out",
    "overwrite",
    "resume",
    "scheduler",
}


@command
def explain(
    source: SourceFlags,
    explaining: Explaining,
    writing: Writing,
    flags: Annotated[dict[str, Any], row_method_flags()],
    rows: Annotated[
        str | None,
        typer.Option("--rows", metavar="0,5,10-19", help="The rows to print. Default: the first."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not sentences.")] = False,
    include_row: Annotated[
        bool, typer.Option("--include-row", help="With --json or --out, add the rows' own values.")
    ] = False,
    method: Annotated[
        str, typer.Option(metavar="NAMES", help=f"One or more of: {', '.join(ROW_METHODS)}.")
    ] = "rule",
    n_jobs: Annotated[
        int | None, typer.Option(metavar="N", help="The cores to use. Default: all.")
    ] = None,
) -> None:
    """Explain a model's predictions for the rows of a table."""
    given = _given(flags, [*map(str.strip, method.split(","))])
    if len(given) > 1 and (as_json or include_row):
        raise InputError("Several methods give only sentences. Drop --json and --include-row.")
    if include_row and not as_json and writing.out is None:
        raise InputError("--include-row goes only with --json or --out.")
    _check_output_flags(writing, rows, as_json, n_jobs)

    from whytree._cli.inputs import load
    from whytree._cli.values import only_class, python_options
    from whytree._cli.whole_table import digest_of_values, write_table
    from whytree._explainer import context_of
    from whytree._runs.job import Job
    from whytree._runs.staging import reserved

    files = {
        name: Path(own[name])
        for one, own in given.items()
        for name, option in ROW_METHODS[one].declared().items()
        if option.typed is Typed.TABLE and own[name] is not None
    }
    paths = [path for path in (source.data, source.model, source.background) if path]
    paths += files.values()
    with ExitStack() as held:
        if writing.out is not None:
            held.enter_context(
                reserved(writing.out, paths, overwrite=writing.overwrite, resume=writing.resume)
            )
        inputs = load(source, ids=writing.id or (), skip_bad=writing.on_error == OnError.record)
        context = context_of(inputs.explainer(explaining))
        tables = {name: inputs.other_table(path) for name, path in files.items()}
        methods = {}
        for name, own in given.items():
            kind = ROW_METHODS[name]
            read = {key: table for key, table in tables.items() if key in own}
            methods[name] = kind(**python_options(kind, own, context) | read)
        job = Job(context, methods, include_row, only_class(writing.only, context))
        n_jobs = -1 if n_jobs is None else n_jobs
        if writing.out is None:
            _print_rows(inputs, job, rows, as_json, n_jobs)
        else:
            chosen = asdict(source) | asdict(explaining) | asdict(writing) | flags
            chosen |= {"include_row": include_row, "method": method}
            chosen |= {name: digest_of_values(table) for name, table in tables.items()}
            settings = {
                flag_name(name): x for name, x in chosen.items() if name not in _FREE_ON_RESUME
            }
            write_table(inputs, job, writing.out, writing, n_jobs, settings)


def _given(flags: dict[str, Any], methods: list[str]) -> dict[str, dict[str, Any]]:
    """Hand each flag to those of the methods that take it."""
    if unknown := [method for method in methods if method not in ROW_METHODS]:
        choices = ", ".join(ROW_METHODS)
        raise typer.BadParameter(f"{unknown[0]!r} is not one of {choices}.", param_hint="--method")
    for name, value in flags.items():
        if value is not None and set(methods).isdisjoint(methods_with(name)):
            fitting = " or ".join(methods_with(name))
            raise InputError(
                f"{flag_name(name)} goes with --method {fitting}, not with {' or '.join(methods)}."
            )
    return {
        one: {name: flags[name] for name in flags if one in methods_with(name)} for one in methods
    }


def _check_output_flags(
    writing: Writing, rows: str | None, as_json: bool, n_jobs: int | None
) -> None:
    if writing.out is None:
        for name, value in asdict(writing).items():
            if value != getattr(Writing(), name):
                raise InputError(f"{flag_name(name)} goes only with --out.")
    elif rows is not None or as_json:
        raise InputError("--out writes every row, so it does not go with --rows or --json.")
    elif writing.scheduler is not None and n_jobs is not None:
        raise InputError("--n-jobs does not go with --scheduler, whose workers set their threads.")


def _print_rows(inputs: "Inputs", job: "Job", rows: str | None, as_json: bool, n_jobs: int) -> None:
    from whytree._proofs.plan import explain_table

    if rows is None:
        say("Explaining the first row. --rows picks others, and --out PATH writes all.")
    X, _ = inputs.read(inputs.row_numbers("0" if rows is None else rows))
    batches = [explain_table(job.context, plan, X, n_jobs) for plan in job.plans.values()]
    if as_json:
        typer.echo(json.dumps(batches[0].to_dict(include_row=job.include_row), indent=2))
    else:
        texts = ("\n\n".join(map(str, results)) for results in zip(*batches, strict=True))
        pairs = zip(X.index, texts, strict=True)
        typer.echo("\n\n".join(f"Row {row}\n{text}" for row, text in pairs))
