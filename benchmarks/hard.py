"""The hard cases: beside the quickest other tool, with the losses first, and then on their own.

It needs shap and Woodelf.
"""

import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shap
from woodelf import WoodelfExplainer

import whytree
from benchmarks import deployed, hard_cases
from benchmarks.protocol import fitted, going_on, print_table, spent, timed

PEER_ROWS = 30  # from which shap's time on a forest is scaled up


class Line(NamedTuple):
    """One job's CPU seconds, and those of another tool if there is one."""

    case: str
    job: str
    ours: float
    tool: str = ""
    theirs: float = 0.0


def cells(line: Line) -> list[str]:
    found = [line.case, line.job, f"{line.ours:.2f} s"]
    if line.tool:
        found += [line.tool, f"{line.theirs:.2f} s", f"{line.ours / line.theirs:.2f}"]
    return found


def beside_woodelf(name: str, model: Any, background: Any, rows: Any) -> Line:
    """Time the whole job in both, and make sure that they find the same values."""
    ours, seconds = spent(lambda: whytree.Explainer(model, background).contributions(rows).values)
    theirs, other = spent(
        lambda: WoodelfExplainer(model, background).shap_values(rows, verbose=False)
    )
    gap = np.abs(theirs - ours.to_numpy()).max() / np.abs(ours.to_numpy()).max()
    job = f"`Explainer`, and contributions of {len(rows):,} rows (equal to {gap:.0e})"
    return Line(name, job, seconds, "Woodelf", other)


def usual(folder: Path, size: float) -> Iterator[Line]:
    """The models of deployed size, on category codes, since Woodelf takes no categories."""
    for name in ("Loans", "Census", "Houses"):
        train, test, y, _ = deployed.split(name, folder)
        train = deployed.as_codes(train)
        rows = deployed.as_codes(test).sample(int(2000 * size), replace=True, random_state=0)
        model, _ = fitted(deployed.RECIPES[name][2], train, y)
        yield beside_woodelf(name, model, train, rows.reset_index(drop=True))


def gaps(folder: Path, size: float) -> Iterator[Line]:
    case = hard_cases.gaps(size)
    line = beside_woodelf("Gaps", case.model, case.train, case.train)
    yield line
    yield line._replace(tool="TreeSHAP", theirs=case.shap_seconds() * len(case.train))


def reasons(
    name: str, case: deployed.Deployed, rows: int, tool: str, theirs: float
) -> Iterator[Line]:
    explainer = case.explainer()
    table = case.test.head(rows)
    _, first = spent(lambda: explainer.reasons(case.test.tail(20)))
    yield Line(name, "Preparing, and the first 20 reasons", first)
    _, seconds = spent(lambda: explainer.reasons(table).to_frame())
    yield Line(name, f"{len(table)} more reasons", seconds, tool, theirs * len(table))


def forests(folder: Path, size: float) -> Iterator[Line]:
    for name in ("Houses", "Census"):
        case = hard_cases.default_forest(name, folder, size)
        values = partial(shap.TreeExplainer(case.model).shap_values, check_additivity=False)
        _, theirs = spent(partial(values, case.test.head(PEER_ROWS)))
        yield from reasons(f"{name}, forest", case, int(500 * size), "shap", theirs / PEER_ROWS)


def trees(folder: Path, size: float) -> Iterator[Line]:
    name = "2,000 trees"
    case = hard_cases.many_trees(size)
    theirs = deployed.per_row(
        lambda: case.model.predict(case.test.head(PEER_ROWS), pred_contrib=True), PEER_ROWS, 1
    )
    yield from reasons(name, case, int(500 * size), "TreeSHAP", theirs)
    newer = case.explainer()
    older = hard_cases.many_trees(size / 10).explainer()
    for rows in (100, 200, 400):
        _, seconds = spent(partial(older.compare, newer, case.test.head(rows)))
        yield Line(name, f"`compare` with a tenth of them, on {rows} rows", seconds)


def calibrated(folder: Path, size: float) -> Iterator[Line]:
    name = "Calibrated, 10 classes"
    case = hard_cases.calibrated(size)
    explainer = case.explainer()
    rows = [case.test.iloc[i] for i in range(10)]  # one of each class
    _, first = spent(lambda: [*map(explainer.reason, rows)])
    yield Line(name, "The first reason for a class", first / len(rows))
    yield Line(name, "A later reason", timed(explainer.reason, rows)[1])
    yield Line(name, "A `fast` rule", timed(partial(explainer.rule, effort="fast"), rows)[1])


def listening(call: Callable[[], Any]) -> tuple[Any, float, float]:
    """Return a call's result, its CPU seconds, and the longest that a signal had to wait."""
    heard = [time.process_time()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.process_time()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        result, seconds = spent(call)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return result, seconds, np.diff([*heard, time.process_time()]).max()


def rows(folder: Path, size: float) -> Iterator[Line]:
    name = "A million rows"
    case = hard_cases.many_rows(size)
    explainer, building, wait = listening(case.explainer)
    _, first, other_wait = listening(lambda: explainer.reason(case.test.iloc[0]))
    yield Line(name, "`Explainer`", building)
    yield Line(name, "The first reason", first)
    yield Line(name, "The longest wait for Ctrl-C in those", max(wait, other_wait))


def columns(folder: Path, size: float) -> Iterator[Line]:
    yield Line("90,000 columns", "`Explainer`", spent(hard_cases.many_columns(size).explainer)[1])


def report(folder: Path, size: float) -> Iterator[Line]:
    case = hard_cases.default_forest("Houses", folder, size)
    explainer = case.explainer()
    table = case.test.head(int(500 * size))
    with tempfile.TemporaryDirectory() as temporary:
        explainer.report(table.head(2), path := Path(temporary, "report.html"))  # loads the kernels
        _, seconds = spent(lambda: explainer.report(table, path))
    yield Line("Houses, forest", f"A report of {len(table)} rows", seconds)


CASES = {f.__name__: f for f in (usual, gaps, forests, trees, calibrated, rows, columns, report)}


def load_kernels() -> None:
    case = hard_cases.gaps(0.005)
    beside_woodelf("", case.model, case.train, case.train)
    case.explainer().reasons(case.test)
    case.explainer().compare(hard_cases.gaps(0.004).explainer(), case.test)


def main() -> None:
    options = deployed.parser(__doc__)
    options.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    options.add_argument("--size", type=float, default=1.0, help="share of each case's size")
    args = options.parse_args()
    with going_on("loading the kernels"):
        load_kernels()
    lines = []
    for name in args.cases:
        with going_on(name):
            for line in CASES[name](args.data, args.size):
                print(*cells(line), sep=" | ", file=sys.stderr)
                lines.append(line)
    beside = sorted((x for x in lines if x.tool), key=lambda x: x.theirs / x.ours)
    print_table(["Case", "Job", "whytree", "Tool", "Its time", "Ratio"], [*map(cells, beside)])
    print()
    print_table(["Case", "Job", "Time"], [cells(line) for line in lines if not line.tool])


if __name__ == "__main__":
    main()
