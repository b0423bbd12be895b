"""What the step "bound" takes out of LionForests rules about numbers, and their near misses."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import whytree
from benchmarks import bellatrex_tasks as tasks
from benchmarks.protocol import print_table, timed

SETS = {
    "survival": ["gbsg2", "veteran", "whas500"],
    "regression": ["auto_mpg", "boston_housing", "concrete"],
}


def measure(task: str, name: str, folder: Path, most_rows: int) -> dict[str, str]:
    """Give each way's mean number of conditions and its time, and count the near misses."""
    split = next(tasks.splits(task, *tasks.load(folder, task, name)))
    explainer = whytree.Explainer(tasks.forest(task).fit(split.train, split.y_train), split.train)
    rows = [split.test.iloc[i] for i in range(most_rows)]
    ways = {
        "Paths alone": lambda row: explainer.lionforests_rule(row, steps=["association", "random"]),
        "With the bound": explainer.lionforests_rule,
        "`rule`": explainer.rule,
        "With near misses": lambda row: explainer.lionforests_rule(row, near_misses=True),
    }
    cells = {"Set": name, "Columns": str(split.train.shape[1])}
    for way, call in ways.items():
        rules, seconds = timed(call, rows)
        cells[way] = f"{np.mean([*map(len, rules)]):.1f}, {1000 * seconds:.0f} ms"
    counts = Counter(miss.status for rule in rules for miss in rule.near_misses)
    statuses = ("found", "impossible", "unknown")
    return cells | {" / ".join(statuses): " / ".join(str(counts[one]) for one in statuses)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    parser.add_argument("--rows", type=int, default=10, help="the rows to explain per set")
    args = parser.parse_args()
    found = [measure(task, name, args.data, args.rows) for task in SETS for name in SETS[task]]
    print_table([*found[0]], [[*cells.values()] for cells in found])
