"""Several ensembles under one answer, against brute force with the real `predict`."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import whytree
from tests import brute
from tests.brute import check_statements
from whytree._engine.route import sums_of
from whytree._models import formulas
from whytree._models.importing import joining
from whytree._models.importing.importer import import_model
from whytree._models.readers import sklearn_forest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LIGHT = {"n_estimators": 4, "num_leaves": 4, "min_child_samples": 3, "verbose": -1}
LIGHT |= {"learning_rate": 0.5, "min_data_in_bin": 1}
EXTREME = {"n_estimators": 3, "max_depth": 2, "learning_rate": 0.7, "min_child_weight": 0}


def forest(kind=ensemble.RandomForestClassifier, seed=0):
    return kind(3, max_depth=3, random_state=seed)


def voters():
    members = forest(), LGBMClassifier(**LIGHT), XGBClassifier(**EXTREME)
    return [(str(i), member) for i, member in enumerate(members)]


def valuers(objective="regression"):
    members = forest(ensemble.RandomForestRegressor), XGBRegressor(**EXTREME)
    return [*zip("fx", members, strict=True), ("l", LGBMRegressor(objective=objective, **LIGHT))]


def encoded(model, numbers="passthrough", ordinal=False):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    if ordinal:
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(make_column_transformer((encoder, ["c"]), remainder=numbers), model)


def calibrated(model, method="sigmoid"):
    return CalibratedClassifierCV(model, method=method, cv=2)


# Each model, and its number of classes.
MODELS = {
    "folds with their own steps": (
        calibrated(encoded(LGBMClassifier(**LIGHT), StandardScaler())),
        2,
    ),
    "isotonic folds": (encoded(calibrated(XGBClassifier(**EXTREME), "isotonic")), 2),
    "folds of three classes": (encoded(calibrated(forest(), "isotonic")), 3),
    "sigmoid folds of three classes": (encoded(calibrated(LGBMClassifier(**LIGHT))), 3),
    "temperature": (encoded(calibrated(XGBClassifier(**EXTREME), "temperature")), 3),
    "a cut-off on folds": (
        FixedThresholdClassifier(encoded(calibrated(forest())), threshold=0.6, pos_label=0),
        2,
    ),
    "temperature on a forest": (encoded(calibrated(forest(), "temperature")), 3),
    "temperature on raw scores": (
        encoded(
            calibrated(
                ensemble.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=9),
                "temperature",
            )
        ),
        3,
    ),
    "soft": (encoded(ensemble.VotingClassifier(voters(), voting="soft", weights=[2, 1, 1])), 2),
    "soft, three classes": (encoded(ensemble.VotingClassifier(voters(), voting="soft")), 3),
    "soft forests with their own encoders": (
        ensemble.VotingClassifier(
            [("a", encoded(forest())), ("b", encoded(forest(seed=1), ordinal=True))], voting="soft"
        ),
        2,
    ),
    "hard": (encoded(ensemble.VotingClassifier(voters())), 2),
    "hard with ties": (encoded(ensemble.VotingClassifier(voters()[1:])), 3),
    "calibrated voting": (
        encoded(calibrated(ensemble.VotingClassifier(voters(), voting="soft"))),
        2,
    ),
    "stacked": (encoded(ensemble.StackingClassifier(voters(), cv=2)), 2),
    "stacked ridge": (encoded(ensemble.StackingClassifier(voters(), RidgeClassifier(), cv=2)), 3),
    "averaged": (encoded(ensemble.VotingRegressor(valuers())), 0),
    "averaged with a link": (encoded(ensemble.VotingRegressor(valuers("gamma"))), 0),
    "stacked numbers": (encoded(ensemble.StackingRegressor(valuers(), cv=2)), 0),
}


def fitted(name):
    rng = np.random.default_rng(len(name))
    X, (model, classes) = brute.small_table(rng, rows=120), MODELS[name]
    y = brute.noisy_classes(rng, X, classes) if classes else 20 + brute.noisy_score(rng, X)
    return rng, X, model.fit(X, y), brute.axes_of(X, cuts={"b": [-1e-9, 1e-9]}), classes


@pytest.mark.parametrize("name", MODELS)
def test_rules_verdicts_and_changes(name):
    rng, X, model, axes, classes = fitted(name)
    explainer = whytree.Explainer(model, X)
    rules = explainer.rules(X[:12], effort="fast")
    assert np.allclose([rule.prediction for rule in rules], model.predict(X[:12]))
    assert min(map(len, rules)) < 3 or max(rule.coverage for rule in rules) > 0.05
    for rule in [*rules[:4], explainer.rule(X.iloc[4])]:
        brute.assert_rule_is_true(model, rule, axes, X)
        assert explainer.verify(rule).status == "proved"

    def claim(rng):
        if classes:
            return {"prediction": rng.integers(classes)}
        return {"between": (rng.choice(model.predict(X)) - 0.01, None)}

    brute.check_verdicts(explainer, model, X, axes, rng, claim, 5)
    reason = explainer.reason(X.iloc[0])
    assert reason.contributions.sum() == pytest.approx(reason.score - reason.base)
    check_statements(reason, model, X[:1], axes, X)
    goal = {} if classes else {"between": (np.quantile(model.predict(X), 0.8), None)}
    change = explainer.counterfactual(X.iloc[int(model.predict(X).argmin())], **goal)
    assert model.predict(change.row)[0] > model.predict(X).min()


@pytest.mark.parametrize("name", ["folds with their own steps", "soft, three classes"])
def test_probabilities(name):
    rng, X, model, axes, classes = fitted(name)
    explainer = pickle.loads(pickle.dumps(whytree.Explainer(model, X)))
    own = model.predict_proba(X[:1])[0, 0]
    limits = max(own - 0.2, 0), min(own + 0.1, 1)
    brute.assert_rule_is_true(model, explainer.rule(X.iloc[0], between=limits, label=0), axes, X)
    brute.check_verdicts(
        explainer, model, X, axes, rng, lambda _: {"between": (0.3, None), "label": 0}, 5
    )
    if classes == 2:
        for rule in whytree.Explainer(model, X, decision_threshold=0.3).rules(X[:3]):
            brute.assert_rule_is_true(model, rule, axes, X)


@pytest.mark.parametrize("numbers", [False, True])
def test_one_model_for_each_target(numbers):
    rng = np.random.default_rng(0)
    X = brute.small_table(rng)
    y = np.column_stack([brute.noisy_classes(rng, X, count) for count in (2, 3)])
    wrapper = (
        MultiOutputRegressor(XGBRegressor(**EXTREME))
        if numbers
        else MultiOutputClassifier(LGBMClassifier(**LIGHT))
    )
    model = encoded(wrapper).fit(X, y)
    brute.check_rules(whytree.Explainer(model, X), model, X, brute.axes_of(X), range(2))


@pytest.mark.parametrize("unknown", ["ignore", "error"])
def test_a_code_that_is_a_number_to_one_member_and_a_category_to_another(unknown):
    rng = np.random.default_rng(0)
    X = brute.small_table(rng, text=None, gaps=False)
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown=unknown), ["c"]), remainder="passthrough"
    )
    members = [("a", make_pipeline(encoder, forest())), ("b", LGBMClassifier(**LIGHT))]
    model = ensemble.VotingClassifier(members, voting="soft").fit(X, brute.noisy_classes(rng, X))
    axes = brute.axes_of(X, missing=False) | ({"c": [0.0, 1.0, 2.0]} if unknown == "error" else {})
    for rule in whytree.Explainer(model, X).rules(X[:5]):
        brute.assert_rule_is_true(model, rule, axes, X)


def test_a_wrong_formula_is_noticed(monkeypatch):
    _, X, model, *_ = fitted("soft")
    monkeypatch.setattr("whytree._models.importing.members._votes", lambda _: np.ones(3))
    with pytest.raises(whytree.WhytreeError, match="gives other"):
        whytree.Explainer(model, X)


def corner(columns=12):
    """Return a table in which the last row alone has every switch on."""
    X = pd.DataFrame(np.vstack([1 - np.eye(columns), np.ones(columns)])).add_prefix("x")
    X = pd.concat([X[:1] * 0, X], ignore_index=True)
    return X, (np.arange(len(X)) == len(X) - 1) * 1


def around_a_corner(kind):
    X, y = corner()
    tree = FrozenEstimator(DecisionTreeClassifier().fit(X, y))
    numbers = [("a", DecisionTreeRegressor(random_state=0))]
    soft = ensemble.VotingClassifier([("a", tree)], voting="soft")
    scaled = make_column_transformer((Normalizer(), ["x0", "x1"]), ("passthrough", [*X]))
    model = {
        "soft": soft,
        "hard": ensemble.VotingClassifier([("a", tree)]),
        "stacked": ensemble.StackingClassifier([("a", tree)], cv="prefit"),
        "averaged": ensemble.VotingRegressor(numbers),
        "cut-off": FixedThresholdClassifier(soft, threshold=0.3),
        "scaled": TransformedTargetRegressor(
            ensemble.VotingRegressor(numbers), transformer=StandardScaler()
        ),
        "side by side": MultiOutputRegressor(DecisionTreeRegressor()),
        "derived": make_pipeline(scaled, ensemble.VotingRegressor(numbers)),
        "wrapped": FixedThresholdClassifier(tree, threshold=0.3),
    }[kind]
    return model.fit(X, np.c_[y, y] if kind == "side by side" else y), X[:1]


@pytest.mark.parametrize(
    "kind", ["soft", "hard", "stacked", "averaged", "cut-off", "scaled", "side by side", "derived"]
)
def test_a_leaf_that_is_joined_wrongly_far_from_the_background_is_refused(monkeypatch, kind):
    model, background = around_a_corner(kind)
    whytree.Explainer(model, background)
    merged_forest = joining.merged_forest

    def wrong(*arguments):
        forest = merged_forest(*arguments)
        values = forest.trees.values
        values[values[:, -1].argmax()] *= -1  # the corner's leaf
        return forest

    monkeypatch.setattr(joining, "merged_forest", wrong)
    with pytest.raises(whytree.WhytreeError, match="gives other"):
        whytree.Explainer(model, background)


@pytest.mark.parametrize("kind", ["wrapped", "derived"])
def test_a_leaf_that_is_read_wrongly_inside_other_layers_is_refused(monkeypatch, kind):
    model, background = around_a_corner(kind)
    read = sklearn_forest.read

    def wrong(model, given):
        reading = read(model, given)
        reading = replace(reading, values=reading.values.copy())
        reading.values[reading.values[:, -1].argmax()] *= 0.9
        return reading

    monkeypatch.setattr(sklearn_forest, "read", wrong)
    with pytest.raises(whytree.WhytreeError, match="other raw scores"):
        whytree.Explainer(model, background)


LOGARITHM = "whytree._models.importing.members._Log.__call__"


def test_temperature_on_a_pure_leaf_far_from_the_background(monkeypatch):
    X, y = corner()
    X = pd.concat([X] * 30, ignore_index=True)
    pure = np.tile(y, 30) == 1
    rng = np.random.default_rng(0)
    tree = DecisionTreeClassifier().fit(X, np.where(pure, 0, rng.integers(0, 3, len(X))))
    later = np.where(pure & (rng.random(len(X)) < 0.7), 0, rng.integers(0, 3, len(X)))
    model = CalibratedClassifierCV(FrozenEstimator(tree), method="temperature").fit(X, later)
    real = model.predict_proba(X[pure])[0, 0]
    explainer = whytree.Explainer(model, X[:1])
    for least, status in [(real - 0.01, "proved"), (real + 0.01, "refuted")]:
        verdict = explainer.verify(dict.fromkeys(X, (1, None)), between=(least, None), label=0)
        assert verdict.status == status
    monkeypatch.setattr(LOGARITHM, lambda _, share: np.log(share.clip(0) + 1e-9))
    with pytest.raises(whytree.WhytreeError, match="other probabilities"):
        whytree.Explainer(model, X[:1])


def test_raw_scores_that_temperature_scaling_takes_for_probabilities():
    X, y = three_classes()
    boosted = ensemble.GradientBoostingClassifier(n_estimators=2, init="zero").fit(X, y)
    model = CalibratedClassifierCV(FrozenEstimator(boosted), method="temperature").fit(X, y)
    for stage in boosted.estimators_:
        for tree, score in zip(stage, [0.6, 0.3, 0.1], strict=True):
            tree.tree_.value[:] = score / 2 / boosted.learning_rate
    real = model.predict_proba(X)[0, 0]
    verdict = whytree.Explainer(model, X).verify({}, between=(None, real - 1e-4), label=0)
    assert verdict.status == "refuted"


def test_a_wrong_formula_under_a_hard_vote_is_noticed(monkeypatch):
    X, y = three_classes()
    inner = [("c", calibrated(ensemble.ExtraTreesClassifier(2, random_state=0), "temperature"))]
    model = ensemble.VotingClassifier([("s", ensemble.VotingClassifier(inner, voting="soft"))])
    whytree.Explainer(model.fit(X, y), X)
    monkeypatch.setattr(LOGARITHM, lambda _, share: np.log(share + 0.1))
    with pytest.raises(whytree.WhytreeError, match="cannot follow the predict_proba"):
        whytree.Explainer(model, X)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("noise", [0, 0.8])
def test_calibration_of_probabilities_of_0_and_1_and_of_huge_scores(method, classes, noise):
    X, y = three_classes()
    rng = np.random.default_rng(0)
    y = np.where(rng.random(len(y)) < noise, rng.integers(0, 3, len(y)), y) % classes
    members = [
        ensemble.BaggingClassifier(n_estimators=2, max_samples=4, random_state=0),
        ensemble.AdaBoostClassifier(n_estimators=3, learning_rate=2, random_state=0),
        XGBClassifier(**EXTREME | {"learning_rate": 30}),
    ]
    for member in members:
        model = calibrated(member, method).fit(X, y)
        read = import_model(model, X[:1])
        points = np.column_stack([c.cells_of(X[c.name].to_numpy()) for c in read.columns])
        sums = sums_of(read.trees, points.astype(np.int32))
        found = np.column_stack([score.of(sums) for score in read.outputs[0].probabilities])
        assert found == pytest.approx(model.predict_proba(X), abs=1e-4)


def test_scaled_targets_around_one_model_each():
    rng = np.random.default_rng(0)
    X = brute.small_table(rng)
    y = np.column_stack([brute.noisy_score(rng, X) * scale + scale for scale in (1, 1000)])
    inner = MultiOutputRegressor(XGBRegressor(**EXTREME))
    model = encoded(TransformedTargetRegressor(inner, transformer=StandardScaler())).fit(X, y)
    brute.check_rules(whytree.Explainer(model, X), model, X, brute.axes_of(X), range(2))


def test_a_soft_vote_with_a_softmax_of_two_classes():
    X, y = three_classes()
    member = CatBoostClassifier(
        5, depth=2, loss_function="MultiClass", verbose=0, allow_writing_files=False, thread_count=1
    )
    model = ensemble.VotingClassifier([("f", forest()), ("c", member)], voting="soft")
    model.fit(X, y > 0)
    for rule in whytree.Explainer(model, X).rules(X[:5]):
        assert set(model.predict(X)[rule.covers(X)]) == {rule.prediction}


def test_a_hard_vote_with_a_member_that_lacks_a_class():
    X, y = three_classes()
    lacking = FrozenEstimator(forest().fit(X[y != 1], y[y != 1]))
    model = ensemble.VotingClassifier([("l", lacking), ("f", forest())]).fit(X, y)
    for rule in whytree.Explainer(model, X).rules(X[:5]):
        assert set(model.predict(X)[rule.covers(X)]) == {rule.prediction}


def test_a_changed_weight_is_noticed():
    _, X, model, *_ = fitted("soft")
    explainer = whytree.Explainer(model, X)
    model[-1].weights, before = [1, 1, 5], model[-1].weights
    with pytest.raises(whytree.WhytreeError, match="changed"):
        explainer.rule(X.iloc[0])
    model[-1].weights = before


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (ensemble.StackingClassifier(voters(), forest(), cv=2), "sklearn.RandomForestClassifier"),
        (ensemble.StackingClassifier(voters(), cv=2, passthrough=True), "passthrough=True"),
        (ensemble.VotingClassifier([*voters(), ("l", LogisticRegression())]), "LogisticRegression"),
    ],
)
def test_what_is_refused_is_named(model, named):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    with pytest.raises(whytree.WhytreeError, match=named):
        whytree.Explainer(model.fit(X, (X.a > 0) * 1), X)


def test_a_formulas_range_holds_its_value_everywhere_inside():
    rng = np.random.default_rng(0)
    three = formulas.Responses((0, 1, 2))
    parts = [formulas.Shares(three, True), formulas.Shares(three, False), formulas.Winner(three)]
    formula = formulas.Linear.of(parts, rng.normal(size=(2, 9)), [1, -1])
    low = rng.integers(0, 4, (2000, 3)) / 2
    high = low + rng.integers(0, 2, low.shape) * rng.random(low.shape)
    inside = low + (high - low) * rng.integers(0, 3, low.shape) / 2
    (least, most), value = formula((low, high)), formula((inside, inside), 0.0)[0]
    assert (least <= value).all()
    assert (value <= most).all()


def test_a_curves_range_holds_each_of_its_forms():
    curves = formulas.Curves(formulas.Responses((0, 1)), ((np.exp, np.sinh), (np.negative,) * 2), 0)
    low = np.random.default_rng(0).normal(size=(5, 2))
    high = low + 1
    least, most = curves((low, high))
    assert np.array_equal(least, np.column_stack([np.sinh(low[:, 0]), -high[:, 1]]))
    assert np.array_equal(most, np.column_stack([np.exp(high[:, 0]), -low[:, 1]]))


def test_sharing_a_margin_takes_no_evaluation_for_each_rival_or_each_sum(monkeypatch):
    X = np.random.default_rng(0).normal(size=(400, 8))
    model = calibrated(LGBMClassifier(**LIGHT)).fit(X, X.argmax(axis=1))
    explainer = whytree.Explainer(model, X)
    calls = []
    evaluate = formulas.Curves.__call__
    monkeypatch.setattr(formulas.Curves, "__call__", lambda *a: calls.append(1) or evaluate(*a))
    explainer.rule(X[0], effort="fast")
    folds = len(model.calibrated_classifiers_)
    assert 0 < len(calls) / folds < 2 * folds * 8  # one each way for each sum


def three_classes():
    X = pd.DataFrame(np.random.default_rng(1).integers(0, 4, (200, 3)) / 1.0, columns=[*"abc"])
    return X, ((X.a + X.b) // 2.5).astype(int)


def test_adaboosts_probabilities_under_a_top_that_gives_none():
    X, y = three_classes()
    members = [("a", ensemble.AdaBoostClassifier(n_estimators=5, random_state=0)), ("f", forest())]
    model = ensemble.StackingClassifier(members, RidgeClassifier(alpha=0.001), cv=2).fit(X, y)
    read = import_model(model, X)
    found = read.outputs[0].decision.values(sums_of(read.trees, read.points))
    assert np.allclose(found, model.decision_function(X))


def test_probabilities_that_are_no_softmax_are_refused_though_the_classes_agree():
    X, y = three_classes()
    member = CatBoostClassifier(
        5, loss_function="MultiClassOneVsAll", verbose=0, allow_writing_files=False, thread_count=1
    )
    soft = ensemble.VotingClassifier([("c", member)], voting="soft")
    with pytest.raises(whytree.WhytreeError, match="cannot follow the predict_proba"):
        whytree.Explainer(ensemble.VotingClassifier([("s", soft)]).fit(X, y), X)


@pytest.mark.parametrize("reader", [0, 1])
def test_a_spelling_of_missing_that_any_member_tells_apart_is_outside_the_proof(reader):
    X = pd.DataFrame({"c": pd.Series(["a", "b", None] * 20, dtype="string"), "x": np.arange(60.0)})
    X["c"] = X.c.astype(pd.StringDtype(na_value=np.nan))
    blind = make_pipeline(make_column_transformer(("passthrough", ["x"])), forest())
    members = [("blind", blind)]
    members.insert(reader, ("sees", encoded(forest())))
    model = ensemble.VotingClassifier(members, voting="soft").fit(X, X.c.isna() * 1)
    rule = whytree.Explainer(model, X).rule(X.iloc[2], effort="fast")
    assert rule.covers(X[2:3]).all()
    assert not rule.covers(X[2:3].assign(c=np.array([None], object))).any()


def test_a_tie_that_only_the_librarys_rounding_breaks_is_a_flip():
    X = pd.DataFrame({"x": np.repeat([0.0, 1.0], 10)})
    labels = [(np.arange(10) < np.c_[[a, b]]).ravel() * 1 for a, b in ((0, 3), (5, 4), (10, 8))]
    trees = [FrozenEstimator(DecisionTreeClassifier().fit(X, y)) for y in labels]
    model = ensemble.VotingClassifier([*zip("abc", trees, strict=True)], voting="soft")
    assert model.fit(X, X.x.astype(int)).predict(X)[[0, -1]].tolist() == [0, 1]
    assert whytree.Explainer(model, X).influence("x").flips.all()


def test_a_category_that_only_one_member_can_name_is_outside_the_proof():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"c": rng.choice([*"abz"], 200), "x": rng.normal(size=200)})
    nameless = CatBoostClassifier(
        10, cat_features=("c",), verbose=0, allow_writing_files=False, thread_count=1
    )
    model = ensemble.VotingClassifier([("c", nameless), ("f", encoded(forest()))], voting="soft")
    model.fit(X, ((X.c == "z") | (X.x > 0)) * 1)
    background = X[X.c != "z"]
    rule = whytree.Explainer(model, background).rule(background[background.x < -0.5].iloc[0])
    assert set(model.predict(X)[rule.covers(X)]) == {rule.prediction}
