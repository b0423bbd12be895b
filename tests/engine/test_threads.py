"""Shapley values of a long table: on several threads at once, and in calls that soon return."""

import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

import whytree
from whytree._engine import tally


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 5))).add_prefix("x")
    model = RandomForestRegressor(12, max_depth=5, random_state=0)
    return model.fit(X.head(300), (X.x0 * X.x1 + X.x2).head(300)), X


@pytest.mark.parametrize("n_jobs", [2, 3])
def test_threads_are_in_the_kernel_together_and_change_no_bit(fitted, n_jobs, monkeypatch):
    model, X = fitted
    explainer = whytree.Explainer(model, X.head(300))
    alone = explainer.contributions(X).values
    kernel = tally._add_tallied
    arrived = set()
    together = threading.Event()

    def meeting(*arguments):
        if threading.current_thread() is not threading.main_thread():
            arrived.add(threading.get_ident())
            if len(arrived) > 1:
                together.set()
            assert together.wait(60)
        kernel(*arguments)

    monkeypatch.setattr(tally, "_add_tallied", meeting)
    assert explainer.contributions(X, n_jobs=n_jobs).values.equals(alone)
    assert together.is_set()
    assert kernel.targetoptions["nogil"]


@pytest.mark.parametrize("name", ["_count_patterns", "_add_tallied"])
def test_a_long_count_or_table_returns_to_python_to_hear_ctrl_c(fitted, name, monkeypatch):
    model, X = fitted
    in_one_call = whytree.Explainer(model, X.head(300)).contributions(X.head(300)).values
    kernel = getattr(tally, name)
    trees_in_calls = []

    def noted(trees, score, first, end, *rest):
        trees_in_calls.append(end - first)
        return kernel(trees, score, first, end, *rest)

    monkeypatch.setattr(tally, name, noted)
    monkeypatch.setattr(tally, "_WORK", 300)
    found = whytree.Explainer(model, X.head(300)).contributions(X.head(300))
    assert found.values.equals(in_one_call)
    assert set(trees_in_calls) == {1}
