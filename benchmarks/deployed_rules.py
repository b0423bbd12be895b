"""Proved rules on models of deployed size, beside S, the libraries' own TreeSHAP for a row."""

import time

import numpy as np
import pandas as pd

import whytree
from benchmarks.deployed import Deployed, fit, parser, per_row
from benchmarks.protocol import print_table
from benchmarks.rules import table


def cost(seconds: float, unit: float) -> str:
    return f"{1000 * seconds:.3g} ms, {seconds / unit:.2f} S"


def wall_seconds(explainer: whytree.Explainer, rows: pd.DataFrame, n_jobs: int) -> float:
    start = time.perf_counter()
    explainer.rules(rows, effort="fast", n_jobs=n_jobs)
    return time.perf_counter() - start


def column(case: Deployed, n_rows: int, threads: bool) -> dict[str, str]:
    explainer, rows = case.explainer(), case.test.iloc[np.arange(n_rows) % len(case.test)]
    adverse = [row for _, row in case.adverse.iterrows()]
    explainer.rule(adverse[0])  # compiles
    unit, rules = case.shap_seconds(), []
    fast = per_row(lambda: explainer.rules(rows, effort="fast").to_frame(), n_rows)
    default = per_row(lambda: rules.extend(map(explainer.rule, adverse)), len(adverse), repeats=1)
    length, coverage = np.mean([(len(rule), rule.coverage) for rule in rules], axis=0)
    cells = {
        "S": f"{1000 * unit:.3g} ms",
        '`rules(effort="fast").to_frame()`, a row': cost(fast, unit),
        "`rule(row)` on adverse rows": cost(default, unit),
        "Their length / coverage": f"{length:.1f} / {100 * coverage:.2f}%",
    }
    if threads:
        one, two = (wall_seconds(explainer, rows, n_jobs) for n_jobs in (1, 2))
        cells["`fast` on two threads, against one"] = f"{one / two:.2f} times"
    return cells


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=2400, help="rows of the table")
    options.add_argument("--no-threads", action="store_true", help="skip what needs two idle cores")
    args = options.parse_args()
    cases = ((name, fit(name, args.data)) for name in args.sets)
    print_table(*table((name, column(c, args.rows, not args.no_threads)) for name, c in cases))
