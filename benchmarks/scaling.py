"""How time and memory grow at ten times the rows, background, trees, classes and columns."""

import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import whytree
from benchmarks import hard_cases
from benchmarks.protocol import fitted, print_table, spent

BASE = {"rows": 300, "background": 2000, "trees": 20, "classes": 3, "columns": 20}
HEADER = ["Ten times the", "`Explainer`", "`contributions`", "`reasons`", "`fast` rules"]


def calls(
    rows: int, background: int, trees: int, classes: int, columns: int
) -> Iterator[Callable[[], Any]]:
    """Yield the first call of each kind on a new explainer. Each class has so many trees."""
    X, y = hard_cases.made_up(10 * BASE["background"], columns, classes)
    first = BASE["background"]
    model, _ = fitted(hard_cases.lightgbm(n_estimators=trees), X[:first], y[:first])
    table = X[-rows:]
    made = []
    yield lambda: made.append(whytree.Explainer(model, X[:background]))
    yield lambda: made[0].contributions(table, label=0).values
    yield lambda: made[0].reasons(table).to_frame()
    yield lambda: made[0].rules(table, effort="fast").to_frame()


def peak_megabytes(call: Callable[[], Any]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(sizes: dict[str, int]) -> list[tuple[float, float]]:
    """Return each call's seconds and megabytes. Tracing memory is slow, so it has its own run."""
    seconds = [spent(call)[1] for call in calls(**sizes)]
    return [*zip(seconds, map(peak_megabytes, calls(**sizes)), strict=True)]


if __name__ == "__main__":
    for call in calls(**BASE):  # loads the kernels
        call()
    base = measure(BASE)
    lines = [["(the base)", *(f"{seconds:.2f} s / {size:.0f} MB" for seconds, size in base)]]
    for name, size in BASE.items():
        pairs = zip(measure(BASE | {name: 10 * size}), base, strict=True)
        lines.append([name, *(f"{a[0] / b[0]:.1f} / {a[1] / b[1]:.1f}" for a, b in pairs)])
    print_table(HEADER, lines)
