"""Contributions, reasons and rules on models of deployed size, beside S: TreeSHAP for a row."""

import time

import numpy as np
import pandas as pd

import whytree
from benchmarks.deployed import Deployed, fit, parser, per_row
from benchmarks.protocol import going_on, print_table, spent, timed
from benchmarks.rules import table


def cost(seconds: float, unit: float) -> str:
    return f"{1000 * seconds:.3g} ms, {seconds / unit:.3g} S"


def wall_seconds(explainer: whytree.Explainer, rows: pd.DataFrame, n_jobs: int) -> float:
    start = time.perf_counter()
    explainer.rules(rows, effort="fast", n_jobs=n_jobs)
    return time.perf_counter() - start


def reason_cells(case: Deployed, rows: pd.DataFrame, unit: float) -> dict[str, str]:
    adverse = [row for _, row in case.adverse.iterrows()]
    case.explainer().reasons(case.adverse)  # compiles
    explainer = case.explainer()
    _, first = spent(lambda: explainer.reason(adverse[0]))
    values = per_row(lambda: explainer.contributions(rows).values, len(rows), repeats=3)
    frame = per_row(lambda: explainer.reasons(rows).to_frame(), len(rows), repeats=3)
    _, taking = timed(explainer.reasons(rows).__getitem__, range(100))
    return {
        "`contributions(X).values`, a row": cost(values, unit),
        "`reasons(X).to_frame()`, a row": cost(frame, unit),
        "Taking a reason out of a batch": f"{1000 * taking:.2g} ms",
        "The first `reason(row)`": f"{first:.2f} s",
        "`reason(row)` after that": f"{1000 * timed(explainer.reason, adverse)[1]:.2g} ms",
    }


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
        **reason_cells(case, rows, unit),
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
    options.add_argument("--rows", type=int, default=2000, help="rows of the table")
    options.add_argument("--no-threads", action="store_true", help="skip what needs two idle cores")
    args = options.parse_args()
    columns = []
    for name in args.sets:
        with going_on(name):
            columns.append((name, column(fit(name, args.data), args.rows, not args.no_threads)))
    print_table(*table(columns))
