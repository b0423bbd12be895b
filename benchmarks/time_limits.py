"""How long each call takes with `time_limit=1`, as the first call on a new explainer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import whytree
from benchmarks.deployed import Deployed


def calls(case: Deployed, explainer: whytree.Explainer) -> dict[str, Callable[..., Any]]:
    row = case.test.iloc[0]
    answer = case.model.predict(case.test[:1])[0]
    column = case.train.std().idxmax()
    held = {name: row[name] for name in case.train.columns[:10]}
    return {
        "shortest `rule`": partial(explainer.rule, row, effort="shortest"),
        "estimated `rule`": partial(explainer.rule, row, precision=0.95),
        "`verify`": partial(explainer.verify, held, prediction=answer),
        "`verify_monotone`": partial(explainer.verify_monotone, column, "increasing", label=answer),
        "`influence`": partial(explainer.influence, column),
        "`stability`": partial(explainer.stability, row),
        "`counterfactual`": partial(explainer.counterfactual, row),
    }
