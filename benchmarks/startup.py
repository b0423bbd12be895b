"""Wall time of a new process: the command's help, a first rule, the demo, and compiling."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.protocol import print_table

FIRST = """
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
import whytree

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
model = RandomForestClassifier(random_state=0).fit(X, y)
print(whytree.Explainer(model, X).{}(X.iloc[0]))
"""
STEPS = [
    ("`whytree --help`", ["-m", "whytree", "--help"], 5),
    ("Import, train, compile and print a first rule", ["-c", FIRST.format("rule")], 1),
    ("The same, once compiled", ["-c", FIRST.format("rule")], 3),
]
FROM_NOTHING = {
    "A first reason": ["-c", FIRST.format("reason")],
    "`whytree demo`": ["-m", "whytree", "demo"],
    "`whytree compile`": ["-m", "whytree", "compile"],
}


def seconds(arguments: list[str], cache: str) -> float:
    start, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    lines = []
    with tempfile.TemporaryDirectory() as cache:
        for name, arguments, repeats in STEPS:
            times = sorted(seconds(arguments, cache) for _ in range(repeats))
            lines.append([name, f"{times[repeats // 2]:.2f}"])
    for name, arguments in FROM_NOTHING.items():
        with tempfile.TemporaryDirectory() as cache:
            spent = seconds(arguments, cache)
        lines.append([f"{name}, with nothing compiled", f"{spent:.2f}"])
    print_table(["Step", "Seconds"], lines)
