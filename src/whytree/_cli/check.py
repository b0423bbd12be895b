"""`whytree check`: prove a policy, or stored rules, for a model's release."""

import inspect
import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whytree._cli.flags import Explaining, SourceFlags, flag, flags_of
from whytree._cli.frame import command, say
from whytree._errors import InputError
from whytree._methods.checks.options import CheckOptions

if TYPE_CHECKING:
    import pandas as pd

    from whytree._methods.checks.verdict import Check

# 1 and 2 are every command's errors.
_EXIT_CODES = {"proved": 0, "refuted": 3, "unknown": 4}
_MODEL_FLAGS = ("trust_pickle", "feature_names", "ignore")
_TABLE_FLAGS = ("sep", "decimal", "encoding", "skip_rows", "missing")
_FLAGS = [inspect.signature(SourceFlags).parameters[name] for name in _MODEL_FLAGS + _TABLE_FLAGS]
_WHOLE_TABLE_SUFFIXES = {".parquet", ".jsonl", ".csv"}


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
    reading: Annotated[dict[str, Any], _FLAGS],
    explaining: Explaining,
    flags: Annotated[dict[str, Any], flags_of(CheckOptions, {})],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not sentences.")] = False,
    include_row: Annotated[
        bool,
        typer.Option("--include-row", help="With --json, also print the counterexamples' rows."),
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write, or replace, an HTML page.")
    ] = None,
) -> None:
    """Prove a policy for a model. Exits with 3 if a check is refuted, and else 4 if unknown."""
    from whytree._cli.inputs import load
    from whytree._cli.values import python_options
    from whytree._explainer import context_of
    from whytree._methods.checks.policy import read_policy
    from whytree._render.html import destination
    from whytree._tables.formats import read_rules

    if include_row and not as_json:
        raise InputError("--include-row goes only with --json.")
    if report is not None:
        destination(report)
    stored = policy.is_dir() or _WHOLE_TABLE_SUFFIXES.intersection(map(str.lower, policy.suffixes))
    rules = read_rules(policy) if stored else None
    if rules is None:
        read_policy(policy)  # so that a slip in it is reported before the model is loaded
    inputs = load(SourceFlags(data=background, model=model, background=background, **reading))
    sampled = []
    if len(inputs.background) < inputs.n_rows:
        sizes = f"{len(inputs.background):,} of {inputs.n_rows:,}"
        sampled = [f"The background is a sample of {sizes} rows, and others may lie outside it."]
        say(sampled[0])
    explainer = inputs.explainer(explaining)
    options = python_options(CheckOptions, flags, context_of(explainer))
    results = explainer.check(policy if rules is None else rules, **options)
    numbered = tuple(_for_the_file(one, inputs.background.index, sampled) for one in results.checks)
    results = replace(results, checks=numbered)
    if report is not None:
        results.to_html(report)
    if as_json:
        typer.echo(json.dumps(results.to_dict(include_row=include_row), indent=2))
    else:
        typer.echo(str(results))
    raise typer.Exit(_EXIT_CODES[results.status])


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
