"""What a proof covers comes from the fitted model, though the background is only a sample."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tests.models.test_libraries import cat, gb, hgb, lgbm, xgb
from whytree import Explainer, Rule
from whytree.exceptions import InputError

pytestmark = pytest.mark.filterwarnings("ignore")
LOW = {"x": (None, -0.5)}


def made(name, **options):
    module, _, kind = name.rpartition(".")
    return getattr(pytest.importorskip(module), kind)(**options)


def forest():
    return RandomForestClassifier(5, max_features=None, random_state=0)


def jobs():
    """The answer is x > 0, except that the job "e", which the sample lacks, always gets 1."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.choice([-2.0, -1.0, 1.0, 2.0], 400)})
    X["job"] = rng.choice(list("abcde"), 400)
    return X, ((X.x > 0) | (X.job == "e")).astype(int)


def behind(step):
    return make_pipeline(
        make_column_transformer((step, ["job"]), remainder="passthrough"), forest()
    )


def catboost():
    return cat(cat_features=("job",), iterations=30, learning_rate=0.5, one_hot_max_size=2)


def vouched():
    lower = FunctionTransformer(lambda t: t.assign(job=t.job.str.lower()))
    return Pipeline([("lower", lower), ("rest", behind(OneHotEncoder(handle_unknown="ignore")))])


def vectorized(**options):
    return make_pipeline(made("skrub.TableVectorizer", **options), forest())


def vote():
    members = [
        ("cat", cat(cat_features=("job",), iterations=1, depth=1, ignored_features=("job",)))
    ]
    members += [("forest", behind(OneHotEncoder()))]
    return VotingClassifier(members, voting="soft", weights=[1, 9])


# Each model, the type of its jobs, and the verdict on a claim that the job "e" breaks.
MODELS = {
    "one-hot": (lambda: behind(OneHotEncoder()), "str", "refuted"),
    "counts": (lambda: behind(made("category_encoders.TargetEncoder")), "str", "refuted"),
    "means": (lambda: behind(made("feature_engine.encoding.MeanEncoder")), "object", "refuted"),
    "skrub": (vectorized, "str", "refuted"),
    "skrub, category": (vectorized, "category", "refuted"),
    "histogram": (lambda: hgb(max_iter=20), "category", "refuted"),
    "xgboost": (lambda: xgb(n_estimators=20), "category", "refuted"),
    "lightgbm": (lambda: lgbm(n_estimators=20), "category", "refuted"),
    "catboost": (catboost, "str", "unknown"),
    "vouched": (vouched, "str", "unknown"),
    "vote": (vote, "str", "unknown"),
}


@pytest.mark.parametrize("name", MODELS)
def test_no_check_passes_that_training_rows_break(name):
    make, dtype, status = MODELS[name]
    X, y = jobs()
    sample = X[X.job != "e"].astype({"job": dtype})
    X = X.astype({"job": dtype})
    model = make().fit(X, y)
    assert model.predict(X[X.x < 0]).any()
    explainer = Explainer(model, sample, columnwise=["lower"] if name == "vouched" else None)
    verdict = explainer.verify(LOW, prediction=0)
    assert verdict.status == status
    assert (status == "unknown") == ("that the background lacks" in " ".join(verdict.caveats))
    assert explainer.verify(LOW | {"job": list("abcd")}, prediction=0).status == "proved"
    assert explainer.verify(LOW, prediction=0, domain="observed").status == "proved"
    assert not explainer.check({"check": [{"no_influence": ["job"]}]}).passed
    rule = explainer.rule(sample[sample.x < 0].head(1))
    stored = Rule.from_dict(rule.to_dict())
    assert not model.predict(X[stored.covers(X)]).any()
    assert explainer.verify(stored).status == "proved"


def test_catboost_tells_whether_the_background_has_all_its_categories():
    X, y = jobs()
    model = catboost().fit(X, y)
    whole, short = Explainer(model, X), Explainer(model, X[X.job != "e"])
    assert whole.verify({"x": (0.5, None)}, prediction=1).status == "proved"
    assert whole.verify_monotone("x", "increasing", tolerance=0.5).status == "proved"
    assert short.verify_monotone("x", "increasing", tolerance=0.5).status == "unknown"
    assert short.verify(whole.rule({"x": 2.0, "job": "a"})).status == "unknown"
    with pytest.raises(InputError, match="categories of 'job' that the background lacks"):
        short.influence("x")


def test_a_text_encoder_does_not_tell_its_categories():
    X, y = jobs()
    hashed = made("skrub.MinHashEncoder", n_components=8)
    model = vectorized(low_cardinality=hashed).fit(X, y)
    explainer = Explainer(model, X[X.job != "e"])
    assert explainer.verify({"x": (0.5, None)}, prediction=1).status == "unknown"


def test_words_that_skrub_reads_as_missing_are_covered():
    X, y = jobs()
    X = X.replace({"job": {"e": "null"}})
    model = vectorized().fit(X, y)
    policy = {"check": [{"prediction": 0, "if": {"x": {"max": -0.5}, "job": {"not": ["a"]}}}]}
    assert model.predict(X[X.x < 0]).any()
    assert Explainer(model, X[X.job != "null"]).check(policy).status == "refuted"


def test_a_one_hot_split_needs_a_name_that_it_does_not_test():
    X, y = jobs()
    X["job"] = X.job.where(X.job == "e", "a")
    model = catboost().fit(X, y)
    assert Explainer(model, X).verify({"x": (0.5, None)}, prediction=1).status == "proved"
    statuses = []
    for job in "ae":
        with contextlib.suppress(InputError):  # it lacks a name that is tested
            explainer = Explainer(model, X[X.job == job])
            statuses.append(explainer.verify({"x": (0.5, None)}, prediction=1).status)
    assert statuses == ["unknown"]


def test_a_code_that_no_split_names_is_covered():
    X, y = jobs()
    X["job"] = X.job.map({"a": 0, "b": 0, "c": 0, "d": 0, "e": 7})
    model = xgb(feature_types=["q", "c"], n_estimators=20).fit(X.to_numpy(), y)
    explainer = Explainer(model, X[X.job == 0].to_numpy(), feature_names=list(X))
    policy = {"check": [{"prediction": 0, "if": {"x": {"max": -0.5}, "job": {"min": 0}}}]}
    assert model.predict(X[X.x < 0].to_numpy()).any()
    assert explainer.check(policy).status == "refuted"


def test_trials_do_not_show_that_a_step_hands_a_column_on():
    X = pd.DataFrame({"days": [*range(100), *[999] * 10]}, dtype=float)
    blank = FunctionTransformer(lambda t: t.replace(999, np.nan))
    model = make_pipeline(blank, forest()).fit(X, X.days.between(50, 99))
    explainer = Explainer(model, X.head(100))
    assert not model.predict(X.tail(1))[0]
    for verdict in (
        explainer.verify({"days": (60, None)}, prediction=True),
        explainer.verify(explainer.rule({"days": 70})),
        explainer.verify_monotone("days", "increasing"),
    ):
        assert verdict.status == "unknown"
        assert "bypass the step" in verdict.caveats[0]
    with pytest.raises(InputError, match="always leaves 'days' unchanged"):
        explainer.influence("days")
    assert not explainer.rule({"days": 70}).covers(X.tail(1))[0]


def flags():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(-2, 3, 300) * 1.0, "z": rng.integers(-2, 3, 300) * 1.0})
    X["flag"] = rng.random(300) < 0.5
    return X, (X.x + X.flag * X.z + rng.normal(size=300) > 0).astype(int)


def encoded_flag():
    encoder = OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(
        make_column_transformer((encoder, ["flag"]), remainder="passthrough"), gb()
    )


WITH_FLAGS = {
    "forest": (forest, float),
    "scaled": (lambda: make_pipeline(StandardScaler(), forest()), float),
    "encoded": (encoded_flag, object),
    "histogram": (hgb, float),
    "xgboost": (xgb, float),
    "handed on": (lambda: make_pipeline(FunctionTransformer(pd.DataFrame.copy), xgb()), float),
    "lightgbm": (lgbm, float),
    "catboost": (cat, float),
}


@pytest.mark.parametrize("name", WITH_FLAGS)
def test_rules_hold_for_a_gap_in_a_bool_column(name):
    make, dtype = WITH_FLAGS[name]
    X, y = flags()
    model, X = make().fit(X, y), X.drop_duplicates()
    explainer = Explainer(model, X)
    gaps = X.assign(flag=np.nan).astype({"flag": dtype})
    answers, free = model.predict(gaps), 0
    for rule in explainer.rules(X):
        if "flag" not in [condition.feature for condition in rule.conditions]:
            inside = rule.covers(gaps)
            assert (inside == rule.covers(X)).all()
            assert (answers[inside] == rule.prediction).all()
            free += 1
    assert free
    assert [rule.prediction for rule in explainer.rules(gaps)] == [*answers]


def test_a_gap_in_a_bool_column_stays_out_of_the_fingerprint():
    X = pd.DataFrame({"flag": [False, True]})
    model = DecisionTreeClassifier().fit(X, [0, 1])
    released = "v1:8f7c6404be88bf37cb5f1b2ebf9430a7f9d2e0dc31abfecff0a95355caf20c6d"
    assert Explainer(model, X).rule(X.iloc[0]).fingerprint == released


def test_a_row_that_the_model_rejects_gets_no_result():
    """The imputer looks for NaN, so None reaches the trees as a gap."""
    A = np.array([[np.nan, "a"], [1.0, "b"], [2.0, "a"], [3.0, "b"]] * 5, object)
    fill = SimpleImputer(strategy="constant", fill_value=0)
    steps = make_column_transformer((fill, [0]), (OneHotEncoder(), [1]))
    model = make_pipeline(steps, gb()).fit(A, [0, 1, 1, 0] * 5)
    explainer, rows = Explainer(model, A), np.array([[1.0, "a"], [None, "a"], [2.0, "b"]], object)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(rows[1:2])
    for call in (explainer.rules, explainer.reasons, explainer.counterfactuals):
        with pytest.warns(UserWarning, match="Row 1: The model does not accept"):
            call(rows)
    for call in (explainer.rule, explainer.reason, explainer.counterfactual):
        for row in (rows[1], rows[1:2], [None, "a"]):
            with pytest.raises(InputError, match="does not accept"):
                call(row)


def test_a_value_is_rejected_where_its_type_is_taken():
    X, y = flags()
    model = forest().fit(X, y)
    rows = X.head(3).astype({"x": object})
    rows.loc[2, "x"] = pd.NA
    with pytest.raises(TypeError):
        model.predict(rows)
    with pytest.warns(UserWarning, match="Row 2: The model does not accept"):
        Explainer(model, X).rules(rows)
    with pytest.raises(InputError, match="does not accept"):
        Explainer(model, X).rule(rows.tail(1))


def test_a_number_that_overflows_in_a_step_is_rejected():
    X = pd.DataFrame({"x": [0.0, 1e-6, 2e-6, 3e-6]})
    for step, x in [(StandardScaler(), 1e35), (FunctionTransformer(np.exp), 100.0)]:
        model = make_pipeline(step, forest()).fit(X, [0, 0, 1, 1])
        with pytest.raises(ValueError, match="too large"):
            model.predict(pd.DataFrame({"x": [x]}))
        with pytest.raises(InputError):
            Explainer(model, X).rule({"x": x})
