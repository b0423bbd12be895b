"""The checks against brute force with the real `predict`, for every library and task."""

import itertools
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

import whytree
from tests import brute
from tests.models import test_combined as combined
from tests.models import test_libraries as libraries
from tests.rules import test_soundness as pipelines
from whytree._methods.checks import largest
from whytree._methods.checks.influence import no_influence
from whytree._methods.checks.options import NoInfluenceOptions
from whytree._models import twin

pytestmark = pytest.mark.filterwarnings("ignore")

NAMES = [
    *("gb three", "hgb", "hgb poisson", "xgb", "xgb partitions", "xgb labels", "xgb vectors"),
    *("xgb missing", "lgbm ordered", "lgbm zeros", "lgbm forest", "lgbm sqrt", "cat", "cat nested"),
    *("forest outputs", "fixed first", "sigmoid xgb", "isotonic", "sentinel", "bins"),
    "cat statistics",
]
COMBINED = ["isotonic folds", "averaged with a link"]


class Case:
    """A tiny model, and its answers on a grid that has a value in every cell."""

    def __init__(self, model, X, axes, **options):
        self.model, self.X, self.axes = model, X, axes
        self.explainer = whytree.Explainer(model, X, **options)
        self.threshold = options.get("decision_threshold")
        self.frame, self.shape = brute.grid(axes, X), [len(values) for values in axes.values()]
        self.classifier = hasattr(model, "predict_proba")
        several = np.asarray(model.predict(X)).reshape(len(X), -1).shape[1] > 1
        self.output = {"output": 0} if several else {}
        self.label = {}
        if self.classifier and not several and len(model.classes_) > 2:
            self.label = {"label": model.classes_[1]}
        self.numbers = self.number(self.frame).reshape(self.shape)
        self.answers = self.answer(self.frame).reshape(self.shape)

    def answer(self, frame):
        if self.threshold is not None:
            return (self.number(frame) >= self.threshold).astype(int)
        return np.asarray(self.model.predict(frame)).reshape(len(frame), -1)[:, 0]

    def number(self, frame):
        if not self.classifier:
            return self.answer(frame).astype(float)
        found = self.model.predict_proba(frame)
        if isinstance(found, list):
            return found[0][:, 1]
        return found[:, 0 if self.output else 1].astype(float)

    def worst_fall(self, column, direction, conditions=()):
        values, axis = self.axes[column], list(self.axes).index(column)
        inside = brute.meets(conditions, self.frame).reshape(self.shape)
        order = sorted((x, i) for i, x in enumerate(values) if not pd.isna(x))
        order = [i for _, i in order][:: 1 if direction == "increasing" else -1]
        curves = np.where(inside, self.numbers, np.nan).take(order, axis)
        return np.nanmax(np.fmax.accumulate(curves, axis) - curves)

    def variants(self, row, columns):
        """The row with every combination of values in these columns."""
        axes = {name: self.axes[name] if name in columns else [row[name]] for name in self.X}
        return brute.grid(axes, self.X)


@cache
def case_of(name):
    if name in pipelines.PIPELINES:
        _, X, model, axes = pipelines.fitted(name, 0)
    elif name in combined.MODELS:
        _, X, model, axes, _ = combined.fitted(name)
    else:
        _, X, _, model, axes = libraries.fitted(name)
    if name.startswith("cat"):  # CatBoost takes the least float32 for a missing value
        axes["a"] = [float(np.finfo(np.float32).min), *axes["a"]]
    if name == "cat nested":  # its splits test every name, so one more must stand for any others
        X = X.assign(c=X.c.cat.add_categories("other"))
        axes["c"] = [*axes["c"], "other"]
    return Case(model, X, axes)


def differing(pair):
    return {
        name
        for name in pair
        if pair[name].nunique(dropna=False) > 1 or pair[name].map(type).nunique() > 1
    }


def check_monotone(case, column, direction, tolerance=0.0, where=None):
    options = {"where": where, "tolerance": tolerance, **case.output, **case.label}
    verdict = case.explainer.verify_monotone(column, direction, **options)
    worst = case.worst_fall(column, direction, verdict.conditions)
    assert verdict.status == ("refuted" if worst > tolerance else "proved"), (worst, verdict)
    if verdict.status == "refuted":
        pair = verdict.counterexample
        low, high = case.number(pair)
        assert (low - high if direction == "increasing" else high - low) > tolerance
        assert (low, high) == pytest.approx(verdict.pair.predictions)
        assert differing(pair) == {column}
        assert pair[column][0] < pair[column][1]
        assert brute.meets(verdict.conditions, pair).all()
        assert abs(low - high) * 0.999 <= verdict.worst <= worst * 1.001
    return verdict


def some_where(rng, case):
    written = brute.random_conditions(rng, case.axes)
    return {name: spec for name, spec in written.items() if name != "a" or rng.random() < 0.3}


@pytest.mark.parametrize("name", NAMES)
def test_monotone(name):
    case, rng = case_of(name), np.random.default_rng(0)
    for column, direction in (("a", "increasing"), ("b", "decreasing")):
        worst = case.worst_fall(column, direction)
        check_monotone(case, column, direction)
        for share in (0.98, 1.02):
            if share * worst < 1 or not case.classifier:  # no probability can fall further
                check_monotone(case, column, direction, share * worst)
    for _ in range(2):
        where = some_where(rng, case) | {"a": (float(rng.integers(2)), None)}
        check_monotone(case, "a", str(rng.choice(["increasing", "decreasing"])), where=where)


def test_a_fault_that_no_real_row_shows_is_found_and_made_from_one():
    X = pd.DataFrame(itertools.product([0.0, 1.0], repeat=8)).add_prefix("x")
    rare = (X.x1 == 1) & (X.x2 == 1) & (X.x3 == 1)
    model = DecisionTreeRegressor(random_state=0).fit(X, np.where(rare, -X.x0, X.x0) + X.x7)
    verdict = whytree.Explainer(model, X[~rare]).verify_monotone("x0", "increasing")
    assert (verdict.status, verdict.rows_broken, verdict.worst) == ("refuted", 0, 1)
    assert len(verdict.pair.changes) == 1
    source = X[~rare].iloc[verdict.pair.source_row].drop("x0")
    assert (verdict.counterexample.iloc[0].drop("x0") != source).sum() == 1


@pytest.mark.parametrize("name", ["xgb", "lgbm zeros", "isotonic"])
def test_the_share_of_real_rows(name):
    case = case_of(name)
    verdict = case.explainer.verify_monotone("b", "increasing")
    values = sorted(x for x in case.axes["b"] if not pd.isna(x))
    curves = np.column_stack([case.number(case.X.assign(b=x)) for x in values])
    broken = (np.maximum.accumulate(curves, axis=1) > curves).any(axis=1)
    assert (verdict.rows_tried, verdict.rows_broken) == (len(case.X), broken.sum())


CONSTRAINED = {
    "xgb": lambda: libraries.xgb(monotone_constraints=(1, -1, 0), n_estimators=30),
    "lgbm": lambda: libraries.lgbm(monotone_constraints=[1, -1, 0], n_estimators=30),
    "cat": lambda: libraries.cat(monotone_constraints=[1, -1, 0], iterations=30),
    "hgb": lambda: libraries.hgb(monotonic_cst=[1, -1, 0], max_iter=30),
    "forest": lambda: libraries.forest(monotonic_cst=[1, -1, 0]),
}


@pytest.mark.parametrize("name", CONSTRAINED)
def test_a_model_trained_monotone_is_proved(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    model = CONSTRAINED[name]().fit(X, (X.a - X.b + X.c**2 + rng.normal(size=300) > 1) * 1)
    explainer = whytree.Explainer(model, X)
    assert explainer.verify_monotone("a", "increasing").status == "proved"
    assert explainer.verify_monotone("b", "decreasing").status == "proved"
    assert explainer.verify_monotone("a", "decreasing", label=0).status == "proved"
    assert explainer.verify_monotone("a", "decreasing").status == "refuted"


def test_trees_that_cancel_but_for_the_librarys_rounding():
    """The exact sum never falls. In float32, with a large first tree, the library's does."""
    X = pd.DataFrame({"a": [0.0, 1.0] * 9})
    model = libraries.xgb("Regressor", n_estimators=3, base_score=0, eta=0.1).fit(X, X.a + 1)
    stored = json.loads(model.get_booster().save_raw("json"))
    trees = stored["learner"]["gradient_booster"]["model"]["trees"]
    for tree, leaves in zip(trees, [(1.0, 2.0**24), (0.0, 1.0), (0.0, -(2.0**24))], strict=True):
        tree["split_conditions"][1:] = leaves
    model.load_model(bytearray(json.dumps(stored), "utf-8"))
    assert model.predict(X[:2]).tolist() == [1, 0]
    explainer = whytree.Explainer(model, X)
    assert explainer.verify_monotone("a", "increasing").status == "refuted"
    assert explainer.verify_monotone("a", "decreasing").status == "proved"
    assert explainer.influence("a").bound >= 1
    assert not explainer.check({"check": [{"no_influence": ["a"]}]}).passed


def true_effect(case, columns, unit):
    scores = {"log-odds": logit, "log of the output": np.log}.get(unit, np.asarray)(case.numbers)
    return np.ptp(scores, axis=tuple(list(case.axes).index(name) for name in columns)).max()


def check_influence(case, columns, exact=True):
    found = case.explainer.influence(columns, case.X[:12], **case.output, **case.label)
    for flips, (_, row) in zip(found.flips, case.X[:12].iterrows(), strict=True):
        answers, own = case.answer(case.variants(row, columns)), case.answer(case.variants(row, ()))
        changed = answers != own if case.classifier else abs(answers - own) > found.tolerance
        assert flips == changed.any()
    assert not found.undecided.any()
    assert not exact or found.largest == pytest.approx(found.bound, rel=1e-3, abs=1e-9)
    if found.example is not None:
        assert differing(found.example) <= set(columns)
        assert case.number(found.example) == pytest.approx(found.pair.predictions)
    if found.unit not in ("raw score", "raw lead", "mean pairwise log-odds"):
        effect = true_effect(case, columns, found.unit)
        assert found.largest - 1e-5 * (1 + effect) <= effect <= found.bound + 1e-5 * (1 + effect)


def check_no_influence(case, columns, where):
    options = NoInfluenceOptions(where=where, **case.output)
    verdict = no_influence(case.explainer._context, options, columns)
    inside = brute.meets(verdict.conditions, case.frame).reshape(case.shape)
    codes = np.where(inside, pd.factorize(case.answers.ravel())[0].reshape(case.shape), np.nan)
    axis = tuple(list(case.axes).index(name) for name in columns)
    changes = (np.nanmax(codes, axis) > np.nanmin(codes, axis)).any()
    assert verdict.status == ("refuted" if changes else "proved"), verdict
    if changes:
        assert len(set(case.answer(verdict.counterexample))) == 2
        assert differing(verdict.counterexample) <= set(columns)
        assert brute.meets(verdict.conditions, verdict.counterexample).all()
    return verdict


@pytest.mark.parametrize("name", NAMES)
def test_influence(name):
    case, rng = case_of(name), np.random.default_rng(1)
    for columns in (["c"], ["a", "b"]):
        check_influence(case, columns)
        for _ in range(2):
            where = brute.random_conditions(rng, case.axes)
            where.pop(columns[0], None)
            if "b" in columns and len(set(where.get("b", ()))) == 1:  # nothing is left to compare
                del where["b"]
            check_no_influence(case, columns, where)


@pytest.mark.parametrize("name", COMBINED)
def test_several_ensembles_under_one_answer(name):
    case, rng = case_of(name), np.random.default_rng(2)
    for direction in ("increasing", "decreasing"):
        check_monotone(case, "a", direction)
        check_monotone(case, "b", direction, where={"a": [1.0], "c": ["red"]})
    check_influence(case, ["c"], exact=False)
    check_no_influence(case, ["c"], {"a": [float(rng.integers(4))], "b": (0, 0.3)})
    test_stability(name)


def test_calibrated_folds_of_a_monotone_model_are_proved():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["a", "b", "c"])
    model = combined.calibrated(CONSTRAINED["lgbm"]()).fit(X, X.a - X.b + X.c**2 > 1)
    explainer = whytree.Explainer(model, X)
    assert explainer.verify_monotone("b", "decreasing").status == "proved"
    assert explainer.verify_monotone("b", "increasing").status == "refuted"


def test_trees_too_large_to_overlay_are_taken_apart(monkeypatch):
    monkeypatch.setattr(twin, "_OVERLAY_NODES", 1)
    case = case_of("forest outputs")
    check_influence(case, ["a", "b"])
    check_monotone(case, "a", "increasing", 1.01 * case.worst_fall("a", "increasing"))


@pytest.mark.parametrize("seed", range(3))
def test_deep_searches_on_many_columns(seed):
    """The background is two rows, so that the prover has to find what real rows would show."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 2, (300, 9)) * 1.0).add_prefix("x")
    y = (brute.noisy_score(rng, X) + 3 * X.x0 > 1) * 1
    kind = RandomForestRegressor if seed == 2 else RandomForestClassifier
    model = kind(12, min_samples_leaf=1 + seed, random_state=seed).fit(X, y)
    model = model if seed else libraries.xgb(n_estimators=20, max_depth=4).fit(X, y)
    axes = {name: [0.0, 1.0] for name in X}
    case = Case(model, brute.grid(axes, X).iloc[[0, -1]], axes)
    present = dict.fromkeys(X, (0, 1))
    for column in ("x0", "x1"):
        worst = case.worst_fall(column, "increasing")
        for share in (0, 0.98, 1.02):
            check_monotone(case, column, "increasing", share * worst, present)
    statuses = set()
    for _ in range(8):
        fixed = {name: [float(rng.integers(2))] for name in X.columns[2:] if rng.random() < 0.7}
        statuses.add(check_no_influence(case, ["x1"], present | fixed).status)
    assert "refuted" in statuses


def test_a_survival_forest():
    rng = np.random.default_rng(0)
    X = brute.small_table(rng, gaps=False, text=None)
    y = Surv.from_arrays(rng.random(len(X)) < 0.8, np.exp(brute.noisy_score(rng, X) / 3))
    model = RandomSurvivalForest(4, max_depth=3, random_state=0).fit(X, y)
    case = Case(model, X, brute.axes_of(X))
    check_monotone(case, "a", "increasing", 0.98 * case.worst_fall("a", "increasing"))
    check_monotone(case, "a", "increasing", 1.02 * case.worst_fall("a", "increasing"))
    check_influence(case, ["c"])
    for direction in ("increasing", "decreasing"):
        verdict = case.explainer.verify_monotone("b", direction, survival_time=1)
        if verdict.status == "refuted":
            curves = model.predict_survival_function(verdict.counterexample)
            assert [curve(1) for curve in curves] == pytest.approx(verdict.pair.predictions)
            return
    pytest.fail("the curve must move one way or the other")


@pytest.mark.parametrize("name", NAMES)
def test_stability(name):
    case = case_of(name)
    for i, distance in enumerate(["share", "absolute", "share"]):
        row = case.X.iloc[i]
        found = case.explainer.stability(row, columns=["a", "b"], distance=distance, **case.output)
        assert found.exact
        axes = {name: [row[name]] for name in case.X}
        units = {name: abs(row[name]) if distance == "share" else 1 for name in found.columns}
        for column, unit in units.items():
            reach = min(found.radius, 1e3) * unit
            near = [x for x in case.axes[column] if abs(x - row[column]) <= reach]
            axes[column] = [row[column] - reach, row[column] + reach, *near]
        ball = brute.grid(axes, case.X)
        assert brute.keeps(case.model, ball, found.rule.claim).all(), found
        assert found.rule.covers(ball).all(), found.rule
        assert found.rule.coverage == brute.meets(found.rule.conditions, case.X).mean()
        brute.assert_rule_is_true(case.model, found.rule, case.axes, case.X)
        assert (found.counterexample is None) == np.isinf(found.radius)
        if found.counterexample is not None:
            assert not brute.keeps(case.model, found.counterexample, found.rule.claim).any()
            moved = found.counterexample.iloc[0]
            gap = max(abs(moved[column] - row[column]) / unit for column, unit in units.items())
            assert found.radius < gap <= 1.003 * found.radius + 1e-9


def test_brute_force_catches_a_difference_that_is_too_high(monkeypatch):
    rise = twin.Twin.rise

    def lenient(self, box, weights, penalty=0.0):
        return rise(self, box, weights, penalty - 10)

    monkeypatch.setattr(twin.Twin, "rise", lenient)
    with pytest.raises(AssertionError):
        test_a_fault_that_no_real_row_shows_is_found_and_made_from_one()


@pytest.mark.parametrize("columns", [["a"], ["a", "b"]])
def test_a_bracket_holds_the_effect_when_its_parts_are_halved(columns, monkeypatch):
    for name in ("_QUICK", "_SPLIT_NODES", "_STARTS"):
        monkeypatch.setattr(largest, name, 1)
    X = pd.DataFrame(itertools.product(np.arange(6.0), repeat=4), columns=[*"abcd"])
    y = np.random.default_rng(0).normal(size=len(X))
    model = RandomForestRegressor(12, max_depth=5, random_state=0).fit(X, y)
    found = whytree.Explainer(model, X[::7]).influence(columns, X[:1], domain="observed")
    effect = np.ptp(model.predict(X).reshape(6, 6, 6, 6), axis=tuple(range(len(columns)))).max()
    assert found.largest - 1e-6 <= effect <= found.bound <= 1.02 * effect
