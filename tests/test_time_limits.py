"""Time limits, on a clock that only the model's own answers move."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import whytree
from whytree import _running
from whytree._models.live import Live
from whytree._running import Deadline, one_clock

X = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 2)), columns=["debt", "age"])
model = DecisionTreeClassifier(random_state=0).fit(X, (X.debt > 0) & (X.age > 0))


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    answers = Live.answers

    def a_second_a_row(live, data):
        clock.now += len(data)
        return answers(live, data)

    monkeypatch.setattr(_running, "time", clock)
    monkeypatch.setattr(Live, "answers", a_second_a_row)
    return clock


@pytest.mark.parametrize("table", [None, X, X.to_numpy()], ids=["background", "frame", "array"])
def test_influence_asks_only_about_the_rows_that_it_has_time_for(clock, table):
    explainer = whytree.Explainer(model, X)
    start = clock.now
    found = explainer.influence("debt", table, time_limit=1000)
    assert clock.now - start < 2000
    decided = ~found.undecided
    assert len(decided) == len(X)
    assert 100 < decided.sum() < 1000
    changes = model.predict(X.assign(debt=-9.0)) != model.predict(X.assign(debt=9.0))
    assert (found.flips == (changes | found.undecided)).all()


def test_a_second_search_gets_what_the_first_left(clock):
    with one_clock(10):
        clock.now += 7
        assert Deadline.after(10).left == 3
        assert Deadline.after(None).left is None
    assert Deadline.after(10).left == 10
