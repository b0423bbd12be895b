"""Reasons against all subsets of the columns, and against the real model on every input."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

import whytree
from tests import brute
from tests.brute import check_statements
from tests.models import test_libraries
from tests.rules import test_soundness

pytestmark = pytest.mark.filterwarnings("ignore")


def shapley_values(score, row, reference, groups):
    """Average each group's gain over all subsets of the others, asking the model each time."""
    subsets = list(itertools.product([False, True], repeat=len(groups)))
    rows, reference = row.iloc[[0] * len(reference)], reference.reset_index(drop=True)
    blends = [
        reference.assign(**{c: rows[c].array for g in itertools.compress(groups, s) for c in g})
        for s in subsets
    ]
    scores = np.asarray(score(pd.concat(blends)), float).reshape(len(subsets), -1)
    worth, values = dict(zip(subsets, scores.mean(axis=1), strict=True)), np.zeros(len(groups))
    for taken, i in itertools.product(subsets, range(len(groups))):
        if not taken[i]:
            gain = worth[(*taken[:i], True, *taken[i + 1 :])] - worth[taken]
            values[i] += gain / len(groups) / math.comb(len(groups) - 1, sum(taken))
    return values, worth[subsets[0]]


def typical_of(column):
    """All values that may be called typical. None is missing."""
    present = column.dropna()
    if column.dtype.kind == "f":
        return [None] if 2 * len(present) < len(column) else [present.quantile(0.5, "lower")]
    counts = {None: len(column) - len(present), **present.value_counts()}
    return [value for value, count in counts.items() if count == max(counts.values())]


def check_contributions(reason, score, row, reference, groups=None):
    groups = groups or {name: [name] for name in row}
    values, base = shapley_values(score, row, reference, [*groups.values()])
    room = 2e-5 * max(np.abs(values).max(), abs(base), 1)
    np.testing.assert_allclose(reason.contributions[list(groups)], values, atol=room)
    assert reason.base == pytest.approx(base, abs=room)
    assert reason.score == pytest.approx(base + values.sum(), abs=room)
    strengths = reason.contributions.abs() if reason.label is None else reason.contributions
    strongest = strengths[strengths > 1e-9].sort_values(ascending=False, kind="stable")
    assert [f.feature for f in reason.factors] == list(strongest.index[: len(reason.factors)])
    for factor in reason.factors:
        assert factor.typical in typical_of(reference[factor.column])
        if factor.lower is not None:
            assert factor.lower == (reference[factor.column] < factor.value).mean()
            assert factor.higher == (reference[factor.column] > factor.value).mean()


def class_score(model, label, output=0):
    """The additive score towards a class, from the library's probabilities."""

    def score(frame):
        shares = model.predict_proba(frame)
        if isinstance(shares, list):
            return shares[output][:, list(model.classes_[output]).index(label)]
        shares, own = shares.astype(float), list(model.classes_).index(label)
        if "RandomForest" in repr(model):
            return shares[:, own]
        rivals = np.log(np.delete(shares, own, axis=1)).mean(axis=1)
        return np.log(shares[:, own]) - rivals

    return score


@pytest.mark.parametrize(("seed", "name"), list(enumerate(test_soundness.PIPELINES)))
def test_pipelines(seed, name):
    _, X, model, axes = test_soundness.fitted(name, seed, 2 + seed % 2)
    reasons, answers = whytree.Explainer(model, X).reasons(X, max_factors=1), model.predict(X)
    for i, reason in enumerate(reasons[:2]):
        others = X[answers != answers[i]]
        check_contributions(reason, class_score(model, answers[i]), X.iloc[[i]], others)
    for i in {(r.status, r.prediction): i for i, r in enumerate(reasons)}.values():
        check_statements(reasons[i], model, X.iloc[[i]], axes, X)


CLASSIFIERS = ["gb three", "hgb", "xgb", "xgb partitions", "xgb missing", "xgb sparse"]
CLASSIFIERS += ["lgbm zeros", "lgbm codes", "lgbm ordered", "cat", "cat nested", "fixed"]
CLASSIFIERS += ["cat statistics"]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name):
    _, X, _, model, axes = test_libraries.fitted(name)
    reasons, answers = (
        whytree.Explainer(model, X).reasons(X, max_factors=1),
        model.predict(X).ravel(),
    )
    assert [reason.prediction for reason in reasons] == list(answers)
    for i in {(r.status, r.prediction): i for i, r in enumerate(reasons)}.values():
        others = X[answers != answers[i]]
        check_contributions(reasons[i], class_score(model, answers[i]), X.iloc[[i]], others)
        check_statements(reasons[i], model, X.iloc[[i]], axes, X)


@pytest.mark.parametrize(
    ("name", "output", "scale"),
    [
        ("xgb forest", None, np.asarray),
        ("lgbm gamma", None, np.log),
        ("lgbm sqrt", None, lambda y: np.sign(y) * np.sqrt(np.abs(y))),
        ("xgb vectors", 1, np.asarray),
        ("cat values", 0, np.asarray),
    ],
)
def test_numbers(name, output, scale):
    _, X, _, model, axes = test_libraries.fitted(name)
    reasons = whytree.Explainer(model, X).reasons(X, output=output, max_factors=2)

    def score(frame):
        return scale(model.predict(frame).reshape(len(frame), -1)[:, output or 0])

    for i in {reason.status: i for i, reason in enumerate(reasons)}.values():
        check_contributions(reasons[i], score, X.iloc[[i]], X)
        check_statements(reasons[i], model, X.iloc[[i]], axes, X)


@pytest.mark.parametrize("name", ["forest outputs", "xgb labels"])
def test_one_of_several_classes(name):
    _, X, _, model, axes = test_libraries.fitted(name)
    reason, answers = (
        whytree.Explainer(model, X).reason(X.iloc[0], output=1),
        model.predict(X)[:, 1],
    )

    def margin(frame):
        return (2 * answers[0] - 1) * logit(model.predict_proba(frame)[:, 1].astype(float))

    score = margin if name == "xgb labels" else class_score(model, answers[0], 1)
    check_contributions(reason, score, X.iloc[[0]], X[answers != answers[0]])
    check_statements(reason, model, X.iloc[[0]], axes, X)


@pytest.mark.parametrize("time", [None, 7])
def test_survival(time):
    rng = np.random.default_rng(0)
    X = brute.small_table(rng, 80, text=None)
    y = Surv.from_arrays(rng.random(len(X)) < 0.7, 1.0 + brute.noisy_classes(rng, X, 20))
    model = RandomSurvivalForest(3, max_depth=3, random_state=0).fit(X, y)
    reasons = whytree.Explainer(model, X).reasons(X, survival_time=time, max_factors=1)

    def surviving(frame):
        return [curve(time) for curve in model.predict_survival_function(frame)]

    check_contributions(reasons[0], surviving if time else model.predict, X.iloc[[0]], X)
    for i in {reason.status: i for i, reason in enumerate(reasons)}.values():
        check_statements(reasons[i], model, X.iloc[[i]], brute.axes_of(X), X)


def test_concepts_another_label_and_a_given_reference():
    _, X, _, model, _ = test_libraries.fitted("hgb")
    concepts = {"ends": ["a", "c"], "middle": ["b"]}
    explainer, answers = whytree.Explainer(model, X, concepts=concepts), model.predict(X)
    row = X[answers == "no"].iloc[[0]]
    reason = explainer.reason(row, by="concept", reference=X[:25])
    check_contributions(reason, class_score(model, "no"), row, X[:25], concepts)
    assert all(factor.column in concepts[factor.feature] for factor in reason.factors)
    reason = explainer.reason(row, label="yes")
    check_contributions(reason, class_score(model, "yes"), row, X[answers == "no"])
    assert (reason.prediction, reason.decisive, reason.sufficient) == ("no", (), None)


@pytest.mark.parametrize("name", ["lgbm zeros", "xgb missing", "hgb text", "lgbm codes"])
def test_the_sufficient_rule_holds_all_that_lies_between(name):
    """A reference of one row makes every typical value known."""
    _, X, _, model, axes = test_libraries.fitted(name)
    explainer, inputs, proved = whytree.Explainer(model, X), brute.grid(axes, X), 0
    for i in range(25):
        reason = explainer.reason(X.iloc[i], reference=X.iloc[[-1 - i]], max_factors=1)
        inside = np.ones(len(inputs), bool)
        for column, values in inputs.items():
            kept = column in [factor.feature for factor in reason.factors]
            ends = X[column].iloc[[i] if kept else [i, -1 - i]]
            between = values.isin(ends.dropna()) | (values.isna() & ends.hasnans)
            inside &= between | (
                values.dtype.kind == "f" and values.between(ends.min(), ends.max())
            )
        holds = brute.keeps(model, inputs[inside], reason.claim).all()
        assert holds == (reason.sufficient is not None)
        if holds:
            proved += 1
            assert reason.sufficient.covers(inputs[inside & inputs.notna().all(axis=1)]).all()
            assert explainer.verify(reason.sufficient).status == "proved"
    assert 0 < proved < 25
