"""How long each call takes with `time_limit=1`, as the first call on a new explainer."""

import argparse
import pickle
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import whytree
from benchmarks import hard_cases
from benchmarks.deployed import Deployed
from benchmarks.protocol import going_on, print_table
from benchmarks.rules import table

CASES = {
    "30 classes": hard_cases.many_classes,
    "A million rows": hard_cases.many_rows,
    "Calibrated, 10 classes": hard_cases.calibrated,
    "2,000 trees": hard_cases.many_trees,
}


def calls(case: Deployed, explainer: whytree.Explainer) -> dict[str, Callable[..., Any]]:
    row = case.test.iloc[0]
    answer = case.model.predict(case.test[:1])[0]
    name = case.train.std().idxmax()
    held = row.head(10).to_dict()
    return {
        "shortest `rule`": partial(explainer.rule, row, effort="shortest"),
        "estimated `rule`": partial(explainer.rule, row, precision=0.95),
        "`verify`": partial(explainer.verify, held, prediction=answer),
        "`verify_monotone`": partial(explainer.verify_monotone, name, "increasing", label=answer),
        "`influence`": partial(explainer.influence, name),
        "`stability`": partial(explainer.stability, row),
        "`counterfactual`": partial(explainer.counterfactual, row),
    }


def column(case: Deployed, limit: float) -> dict[str, str]:
    unused = pickle.dumps(case.explainer())
    cells = dict.fromkeys(calls(case, pickle.loads(unused)), "failed")
    for name in cells:
        call = calls(case, pickle.loads(unused))[name]
        start = time.perf_counter()
        with going_on(name):
            call(time_limit=limit)
            cells[name] = f"{time.perf_counter() - start:.1f} s"
    return cells


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--size", type=float, default=1.0, help="share of each case's size")
    size = options.parse_args().size
    for build in (hard_cases.many_classes, hard_cases.calibrated):
        column(build(0.1), 1)  # loads the kernels
    print_table(*table((name, column(build(size), 1)) for name, build in CASES.items()))
