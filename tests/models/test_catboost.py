"""CatBoost's statistics of categories and of their combinations, against its own predict."""

import json

import catboost
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import whytree
from tests import brute
from tests.models import test_libraries
from whytree import _limits
from whytree._engine.arrays import COLUMN, LEAF
from whytree._engine.reach import mark_leaves
from whytree._engine.route import sums_of
from whytree._models.ensemble import points_of
from whytree._models.importing.importer import import_model

TEXT = ["c", "d", "e", "f"]


def table(rows=400):
    """The score has an effect of its own for each pair of categories, so CatBoost combines them."""
    rng = np.random.default_rng(0)
    a, c, d, e, f = (rng.integers(0, n, rows) for n in (4, 5, 4, 3, 2))
    X = pd.DataFrame({"a": np.where(rng.random(rows) < 0.1, np.nan, a)})
    for name, codes in zip(TEXT, (c, d, e, f), strict=True):
        X[name] = [f"{name}{code}" for code in codes]
    pairs = [(c, d), (d, e), (c, f), (e, a // 2)]
    score = sum(rng.normal(size=(5, 5))[pair] for pair in pairs) + 0.3 * rng.normal(size=rows)
    return X, score


def target(score, classes):
    return score if classes is None else np.argsort(np.argsort(score)) * classes // len(score)


def make(kind="Classifier", **options):
    # With few trees CatBoost combines no columns unless it is told to.
    small = {"iterations": 12, "depth": 5, "max_ctr_complexity": 4, "model_size_reg": 0}
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    options = {"cat_features": TEXT, "learning_rate": 0.5} | small | quiet | options
    return getattr(catboost, f"CatBoost{kind}")(**options)


def both(*statistics):
    return {"simple_ctr": list(statistics), "combinations_ctr": list(statistics)}


MODELS = {
    "binary": (make(), 2),
    "classes": (make(), 3),
    "value": (make("Regressor", nan_mode="Max"), None),
    "ranker": (make("Ranker", one_hot_max_size=2), 4),
    "depthwise": (make(grow_policy="Depthwise"), 2),
    "lossguide": (make("Regressor", grow_policy="Lossguide"), None),
    "priors": (make(**both("Borders:Prior=0.1:Prior=-0.7:CtrBorderCount=200")), 2),
    "borders": (make("Regressor", **both("Borders:TargetBorderCount=3")), None),
    "buckets": (make("Regressor", **both("Buckets:TargetBorderCount=3")), None),
    "means": (make("Regressor", **both("BinarizedTargetMeanValue:TargetBorderCount=7")), None),
    "counter": (make(**both("Counter:CtrBorderCount=100")), 2),
    "few counts": (make(ctr_leaf_count_limit=6), 2),
}


def fitted(name):
    (X, score), (model, classes) = table(), MODELS[name]
    if not model.is_fitted():
        groups = {"group_id": np.arange(len(X)) // 20} if name == "ranker" else {}
        model.fit(X, target(score, classes), **groups)
    return model, X, axes_of(X)


def axes_of(X):
    return brute.axes_of(X[["a"]]) | brute.axes_of(X[TEXT], missing=False, unseen=False)


def combinations(model, folder):
    """The kinds of element in each statistic that the model uses."""
    model.save_model(str(folder / "model.json"), format="json")
    statistics = json.loads((folder / "model.json").read_text())["features_info"]["ctrs"]
    return [[e["combination_element"] for e in one["elements"]] for one in statistics]


def assert_same_scores(model, background, frame, theirs=None):
    ensemble = import_model(model, background)
    points = points_of(ensemble.columns, ensemble.schema.read_table(frame, "The grid"))
    if theirs is None:
        theirs = catboost.CatBoost.predict(model, frame, "RawFormulaVal")
    ours = sums_of(ensemble.trees, points)
    np.testing.assert_allclose(ours, theirs.reshape(ours.shape), rtol=0, atol=1e-12)
    return ensemble, points


@pytest.mark.parametrize("name", MODELS)
def test_every_combination_gets_the_models_score(name, tmp_path):
    model, X, axes = fitted(name)
    nested = "grow_policy" in model.get_params()  # such trees combine no columns
    assert max(map(len, combinations(model, tmp_path))) >= (1 if nested else 2)
    ensemble, points = assert_same_scores(model, X, brute.grid(axes, X))
    reached = np.zeros(len(ensemble.trees.nodes), bool)
    mark_leaves(ensemble.trees, points, reached)
    assert reached.sum() > 0.9 * (ensemble.trees.nodes[:, COLUMN] == LEAF).sum()  # none is wasted


def test_all_kinds_of_element_are_met(tmp_path):
    met = {kind for name in MODELS for c in combinations(fitted(name)[0], tmp_path) for kind in c}
    assert met == {"cat_feature_value", "cat_feature_exact_value", "float_feature"}


def test_the_model_of_the_other_brute_force_tests_combines_columns(tmp_path):
    assert max(map(len, combinations(test_libraries.fitted("cat statistics")[3], tmp_path))) > 1


def test_counterfactuals_change_the_fewest_categories():
    model, X, axes = fitted("binary")
    rows, statuses = X.dropna().head(12), set()
    for i, (own, found) in enumerate(
        zip(
            model.predict(rows),
            whytree.Explainer(model, X).counterfactuals(rows, fixed=["a", "c", "d"]),
            strict=True,
        )
    ):
        row = rows.iloc[i]
        frame = brute.grid(axes | {name: [row[name]] for name in "acd"}, X)
        changes = (frame != row).sum(axis=1)[model.predict(frame) != own]
        assert found.status == ("optimal" if len(changes) else "impossible")
        assert not len(changes) or len(found.changes) == changes.min()
        statuses.add(found.status)
    assert statuses == {"optimal", "impossible"}


@pytest.mark.parametrize("name", ["binary", "classes", "value", "ranker", "depthwise"])
def test_rules_and_verdicts(name):
    model, X, axes = fitted(name)
    explainer, rng = whytree.Explainer(model, X), np.random.default_rng(1)
    brute.check_rules(explainer, model, X, axes, range(2))
    answers = model.predict(X).ravel()
    claim = {"prediction": answers[0]}
    if name in ("value", "ranker"):
        claim = {"between": (None, float(np.quantile(answers, 0.8)))}
    statuses = brute.check_verdicts(explainer, model, X, axes, rng, lambda _: claim, 15)
    assert statuses == {"proved", "refuted"}


@pytest.mark.filterwarnings("error")
def test_a_category_dtype_names_what_the_rows_lack():
    model, X, axes = fitted("binary")
    assert_same_scores(
        model, X.astype(dict.fromkeys(TEXT, "category")).head(2), brute.grid(axes, X)
    )


def test_proofs_cover_the_backgrounds_names_and_say_so():
    model, X, _ = fitted("binary")
    background = X[X["c"] != "c1"].replace({"d": {"d0": "new to the model"}})
    axes = axes_of(background)
    explainer = whytree.Explainer(model, background)
    frame = brute.grid(axes, background)
    assert [rule.prediction for rule in explainer.rules(frame, effort="fast")] == [
        *model.predict(frame)
    ]
    brute.check_rules(explainer, model, background, axes, range(1))
    assert "c, d, e, f" in explainer.rule(background.iloc[0]).caveats[0]
    assert "known in: c, d. " in explainer.rule(background.iloc[0]).caveats[1]
    with pytest.raises(whytree.WhytreeError, match=r"'c1'.*background"):
        explainer.rule(X[X["c"] == "c1"].head(1).assign(d="d1"))


@pytest.mark.parametrize("one_hot_max_size", [1, 9])
def test_names_that_are_numbers_flags_or_share_a_hash(one_hot_max_size):
    X, score = table()
    X["c"] = X["c"].replace({"c0": "n83022", "c1": "n28732", "c2": "n75469", "c3": "n3145"})
    X["d"], X["f"] = X["d"].str[1].astype(int) - 2, X["f"] == "f1"
    model = make("Regressor", one_hot_max_size=one_hot_max_size).fit(X, score)
    assert_same_scores(model, X, X)


@pytest.mark.filterwarnings("error")
def test_steps_may_make_categories_that_the_background_lacks():
    X, score = table()
    X.loc[X["c"] == "c0", "c"] = np.nan
    steps = make_column_transformer(
        (SimpleImputer(strategy="constant", fill_value="gap"), ["c"]),
        (OrdinalEncoder(dtype=int, handle_unknown="use_encoded_value", unknown_value=-1), ["d"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    model = make_pipeline(steps, make("Regressor")).fit(X, score)
    background = X[X["c"].notna() & (X["d"] != "d2")]
    axes = axes_of(X)
    axes |= {"c": [*axes["c"], np.nan], "d": [*axes["d"], "never seen"]}
    frame = brute.grid(axes, X)
    assert_same_scores(model, background, frame, model.predict(frame))


def test_a_file_has_the_same_fingerprint(tmp_path):
    model, X, _ = fitted("classes")
    model.save_model(str(tmp_path / "model.cbm"))
    loaded = catboost.CatBoost().load_model(str(tmp_path / "model.cbm"))
    assert import_model(loaded, X[::-1]).fingerprint == import_model(model, X).fingerprint


@pytest.mark.parametrize("limit", ["UNROLLED_NODES", "COMBINATIONS", "ALL_COMBINATIONS"])
def test_too_many_combinations_are_refused(limit, monkeypatch):
    model, X, _ = fitted("binary")
    monkeypatch.setattr(_limits, limit, 10)
    with pytest.raises(whytree.WhytreeError, match=r"so many categories.*max_ctr_complexity=1"):
        whytree.Explainer(model, X)


def test_trees_without_combinations_need_no_room(monkeypatch):
    model, X, axes = fitted("depthwise")
    monkeypatch.setattr(_limits, "UNROLLED_NODES", 0)
    assert_same_scores(model, X, brute.grid(axes, X))


def test_a_model_that_cannot_be_exported_is_refused():
    X = pd.DataFrame({"a": [-np.inf, 0, 1] * 20})
    model = make("Regressor", cat_features=[]).fit(X, [0, 1, 2] * 20)
    with pytest.raises(whytree.WhytreeError, match="infinite"):
        whytree.Explainer(model, X)
