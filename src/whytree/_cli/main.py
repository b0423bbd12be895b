"""The `whytree` command. Commands import what is heavy when they run, so that help is quick."""

import os
import sys
from typing import Annotated

import typer

import whytree
from whytree._cli.check import check
from whytree._cli.concepts import concepts
from whytree._cli.demo import demo
from whytree._cli.explain import explain
from whytree._cli.frame import command, say
from whytree._cli.report import report
from whytree._cli.segments import segments

_INTERRUPTED = 130

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@command
def compile(
    n_jobs: Annotated[int, typer.Option(metavar="N", help="The cores to use; -1 is all.")] = -1,
) -> None:
    """Compile every method now, as when building an image, so that no first call waits."""
    from whytree._compiling import compile_kernels

    compile_kernels(n_jobs=n_jobs)
    say("Every method is compiled.")


for _command in (demo, explain, report, check, segments, concepts, compile):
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
