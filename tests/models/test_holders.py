"""Subclasses, wrappers and lists of models, and the remedies of the models that are refused."""

import pickle
import re

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE, RFECV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from whytree import ConceptTree, Explainer
from whytree.exceptions import InputError, UnsupportedModelError

RNG = np.random.default_rng(0)
NAMES = ["age", "income", "debt"]
X = pd.DataFrame(RNG.integers(0, 8, (200, 3)).astype(float), columns=NAMES)
SCORE = X.debt - X.income + RNG.normal(0, 1, 200)
Y = (SCORE > 0).astype(int)
THREE = np.digitize(SCORE, [-2, 2])
# Every input that the trees can tell apart, since they split between whole numbers.
GRID = pd.DataFrame(np.indices((10, 10, 10)).reshape(3, -1).T - 1.0, columns=NAMES)


def forest(kind=RandomForestClassifier):
    return kind(3, max_depth=3, random_state=0)


def boosted(kind=GradientBoostingClassifier):
    return kind(n_estimators=4, max_depth=2, learning_rate=0.6, random_state=0)


def check_rules(model, predict=None, **options):
    explainer = Explainer(model, X, **options)
    answers = (predict or model.predict)(GRID)
    for rule in explainer.rules(X[:5]):
        assert rule.status == "proved"
        assert set(answers[rule.covers(GRID)]) == {rule.prediction}
    return explainer


class Exports(Pipeline):
    def export(self):
        return pickle.dumps(self)


class StopsEarly(xgboost.XGBClassifier):
    def fit(self, X, y):
        return super().fit(X[50:], y[50:], eval_set=[(X[:50], y[:50])], verbose=False)


class Votes(VotingClassifier):
    def __repr__(self):
        return "a vote"


ALIKE = {
    "pipeline": (Exports([("scale", StandardScaler()), ("trees", forest())]), Y),
    "booster": (StopsEarly(n_estimators=6, max_depth=2, early_stopping_rounds=1, n_jobs=1), Y),
    "vote": (Votes([("a", forest()), ("b", boosted())], voting="soft"), Y),
    "RFE": (RFE(forest(), n_features_to_select=2), Y),
    "RFECV": (make_pipeline(StandardScaler(), RFECV(boosted(), cv=2)), Y),
    "one against two, by probability": (OneVsRestClassifier(forest()), THREE),
    "one against two, by raw score": (OneVsRestClassifier(boosted()), THREE),
    "one against one": (OneVsRestClassifier(boosted()), Y),
}


@pytest.mark.parametrize("name", ALIKE)
def test_a_class_that_predicts_as_a_supported_one_is_proved_with_no_assumption(name):
    model, y = ALIKE[name]
    explainer = check_rules(model.fit(X, y))
    assert "trial" not in str(explainer.rule(X.iloc[0]))


def rare(self, X, *more):
    raise AssertionError("It must be refused unseen, since no trial need meet the rare input.")


@pytest.mark.parametrize(
    "method",
    ["predict", "predict_proba", "_validate_X_predict", "__getattr__", "decision_function"],
)
def test_a_subclass_with_its_own_way_to_predict_is_refused(method):
    model = forest().fit(X, Y)
    own = rare if method != "__getattr__" else object.__getattribute__
    mixin = type("Mixin", (), {method: own})
    model.__class__ = type("Own", (mixin, RandomForestClassifier), {})
    with pytest.raises(UnsupportedModelError, match=f"has its own '{method}'"):
        Explainer(model, X)


def test_a_method_that_was_replaced_on_the_object_or_in_its_trees_is_refused():
    patched = forest().fit(X, Y)
    patched.predict = rare
    grown = forest().fit(X, Y)
    grown.estimators_[1].__class__ = type("Own", (DecisionTreeClassifier,), {"predict_proba": rare})
    for model in (patched, grown):
        with pytest.raises(UnsupportedModelError, match="has its own 'predict"):
            Explainer(model, X)


class Switch(ClassifierMixin, BaseEstimator):
    """Answers as its estimator does, but for a cut-off and for one income."""

    def __init__(self, estimator=None, cut_off=None, blocked=None):
        self.estimator = estimator
        self.cut_off = cut_off
        self.blocked = blocked

    def fit(self, X, y):
        self.classes_ = self.estimator.fit(X, y).classes_
        return self

    def predict(self, X):
        answers = self.estimator.predict(X)
        if self.cut_off:
            answers = (self.estimator.predict_proba(X)[:, 1] > self.cut_off).astype(int)
        return np.where(np.asarray(X)[:, 1] == self.blocked, 1 - answers, answers)


class Served:
    """Takes only frames, keeps its models in a dict, and returns their mean probability."""

    def __init__(self, *models):
        self.parts = {"folds": [model.fit(X.to_numpy(), Y) for model in models]}

    def predict(self, frame):
        rows = frame[NAMES].to_numpy()
        return np.mean([fold.predict_proba(rows)[:, 1] for fold in self.parts["folds"]], axis=0)


WRAPPED = {
    "alone": Switch(boosted()),
    "in a pipeline": make_pipeline(StandardScaler(), Switch(forest())),
    "around another": Switch(make_pipeline(StandardScaler(), Switch(forest()))),
    "around derived columns": Switch(make_pipeline(PCA(2), forest())),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_a_wrapper_is_read_and_every_proof_says_what_it_assumes(name):
    model = WRAPPED[name].fit(X, Y)
    explainer = pickle.loads(pickle.dumps(check_rules(model)))
    for method in (explainer.rule, explainer.reason, explainer.counterfactual):
        text = " ".join(str(method(X.iloc[0])).split())
        assert "where the Switch answers as the model inside it does" in text


def test_a_wrapper_may_give_the_probability_of_folds_that_were_fitted_on_arrays():
    model = Served(forest(), boosted())
    check_rules(model, lambda rows: (model.predict(rows) > 0.5).astype(int))


@pytest.mark.parametrize("inner", [boosted(), make_pipeline(PCA(2), forest())])
def test_a_row_that_a_wrapper_singles_out_is_refused(inner):
    explainer = Explainer(Switch(inner, blocked=12345).fit(X, Y), X)
    inside = Explainer(Switch(inner, blocked=3.25).fit(X, Y), X)  # within the background's range
    for own, income in ((explainer, 12345.0), (inside, 3.25)):
        rows = X[:3].assign(income=[1.0, income, 2.0])
        for row in (rows.iloc[1], rows[1:2], rows.iloc[1].to_dict()):
            with pytest.raises(InputError, match="Switch's predict does not answer as"):
                own.rule(row)
        with pytest.warns(UserWarning, match="Row 1: The Switch's predict"):
            own.rules(rows)


def test_no_check_passes_on_a_wrapper():
    model = Switch(boosted(), blocked=12345).fit(X, Y)
    claim = {"income": (7, None), "debt": (None, 0)}
    assert Explainer(model.estimator, X).verify(claim, prediction=0).status == "proved"
    assert model.predict(X[:1].assign(income=12345.0, debt=0.0))[0] == 1
    explainer = Explainer(model, X)
    assert explainer.verify(claim, prediction=0).status == "unknown"
    assert explainer.verify_monotone("debt", "increasing").status != "proved"


def test_a_change_to_a_wrapper_or_to_a_list_is_noticed():
    model = Switch(boosted()).fit(X, Y)
    folds = [forest().fit(X, Y)]
    explainers = Explainer(model, X), Explainer(folds, X)
    model.cut_off = 0.1
    folds.append(model.estimator)
    for explainer in explainers:
        with pytest.raises(InputError, match="Make a new Explainer"):
            explainer.rule(X.iloc[0])


def test_a_list_is_the_average_of_its_models():
    labels = np.array(["no", "maybe", "yes"])[THREE]
    folds = [make_pipeline(StandardScaler(), boosted()).fit(X[k::2], labels[k::2]) for k in (0, 1)]
    mean = np.mean([fold.predict_proba(GRID) for fold in folds], axis=0)
    explainer = check_rules(folds, lambda _: folds[0].classes_[mean.argmax(axis=1)])
    assert "average of 2 models" in str(explainer.rule(X.iloc[0]))
    for unlike in (
        [],
        [folds[0], forest().fit(X, Y)],
        [folds[0], forest(RandomForestRegressor).fit(X, Y)],
    ):
        with pytest.raises(InputError, match="same classes"):
            Explainer(unlike, X)


@pytest.mark.parametrize("objective", ["binary", "regression"])
def test_lightgbms_folds_are_their_average(objective):
    options = {"objective": objective, "verbose": -1, "num_leaves": 4, "num_threads": 1}
    folds = lightgbm.cv(options, lightgbm.Dataset(X, Y), 4, nfold=3, return_cvbooster=True)
    mean = np.mean(folds["cvbooster"].predict(GRID), axis=0)
    if objective == "binary":
        check_rules(folds["cvbooster"], lambda _: (mean > 0.5).astype(int))
    else:
        rule = Explainer(folds["cvbooster"], X).rule(X.iloc[0], between=(None, mean.max() - 0.01))
        assert mean[rule.covers(GRID)].max() <= mean.max() - 0.01


def test_folds_may_be_native_boosters_behind_derived_columns():
    step = PCA(2).fit(X)
    options = {"objective": "binary:logistic", "max_depth": 2, "nthread": 1}
    rows = xgboost.DMatrix(step.transform(X), Y)
    boosters = [xgboost.train(options, rows, rounds) for rounds in (1, 3)]
    mean = np.mean([one.inplace_predict(step.transform(GRID)) for one in boosters], axis=0)
    check_rules([make_pipeline(step, one) for one in boosters], lambda _: (mean > 0.5).astype(int))


def rooted(inner, func=np.sqrt, inverse=np.square):
    return TransformedTargetRegressor(inner, func=func, inverse_func=inverse, check_inverse=False)


SIGNED = rooted(boosted(GradientBoostingRegressor), lambda y: np.sqrt(y) - 2)
ROOTS = {
    "never negative": rooted(forest(RandomForestRegressor)),
    "at times negative": SIGNED,
    "in a vote": VotingRegressor([("a", SIGNED)]),
    "squared": rooted(forest(RandomForestRegressor), np.square, np.sqrt),
}


@pytest.mark.parametrize("name", ROOTS)
def test_a_target_under_a_root_is_explained_in_its_own_units(name):
    model = ROOTS[name].fit(X, (SCORE - SCORE.min()) ** 2 / 16)
    explainer = Explainer(model, X)
    answers = model.predict(GRID)
    for rule, own in zip(explainer.rules(X[:6], tolerance=0.5), model.predict(X), strict=False):
        assert rule.prediction == pytest.approx(own)
        assert np.abs(answers[rule.covers(GRID)] - own).max() <= 0.5
    # A sum far below 0 has a large square, so no upper limit on the sum alone proves this.
    claim = {"income": (6, None), "debt": (None, 1)}
    most = answers[(GRID.income >= 6) & (GRID.debt <= 1)].max()
    assert explainer.verify(claim, between=(None, most * 0.99)).status == "refuted"


@pytest.mark.parametrize("kind", ["frame", "array", "categories", "file"])
def test_catboost_is_read_without_its_unused_features(kind, tmp_path):
    def widened(rows):
        rows = rows.assign(constant=1.0)[["constant", *NAMES]]
        if kind == "categories":
            return rows.assign(debt=rows.debt.clip(0, 7).astype(int).astype(str))
        return rows.to_numpy() if kind in ("array", "file") else rows

    model = catboost.CatBoostClassifier(6, depth=3, verbose=0, thread_count=1)
    model.set_params(allow_writing_files=False)
    model.fit(widened(X), Y, cat_features=["debt"] if kind == "categories" else None)
    model.drop_unused_features()
    if kind == "file":
        model.save_model(str(tmp_path / "model.cbm"))
        model = catboost.CatBoostClassifier().load_model(str(tmp_path / "model.cbm"))
    answers = model.predict(widened(GRID))
    for rule in Explainer(model, widened(X)).rules(widened(X)[:8]):
        assert set(answers[rule.covers(widened(GRID))]) == {rule.prediction}


@pytest.mark.parametrize("column", ["income", "debt"])
def test_adaboosts_probability_of_one_of_three_classes_is_checked(column):
    model = AdaBoostClassifier(n_estimators=6, random_state=0).fit(X, THREE)
    chances = model.predict_proba(GRID)[:, 2].reshape(10, 10, 10)
    along = np.moveaxis(chances, NAMES.index(column), 0)
    fall = (np.maximum.accumulate(along) - along).max()
    explainer = Explainer(model, X)
    for tolerance in (fall * 0.9, fall * 1.1):
        verdict = explainer.verify_monotone(column, "increasing", label=2, tolerance=tolerance)
        assert verdict.status == ("refuted" if tolerance < fall else "proved")


@pytest.mark.parametrize("form", [pd.Series, list, pd.DataFrame])
def test_a_pipeline_on_text_alone_is_explained(form):
    texts = [f"{'refund' if y else 'thanks'} word{i % 7}" for i, y in enumerate(Y)]
    model = make_pipeline(TfidfVectorizer(), boosted()).fit(texts, Y)
    explainer = Explainer(model, form(texts))
    assert [rule.prediction for rule in explainer.rules(form(texts[:5]))] == [*Y[:5]]
    rule = explainer.rule("a refund, please")
    assert rule.prediction == model.predict(["a refund, please"])[0] == 1
    assert set(Y[rule.covers(form(texts))]) == {1}


class ByName(BaseEstimator):
    def __init__(self, function=None):
        self.function = function

    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        return self.function(X)


def test_a_vouched_step_gets_frames():
    step = ByName(lambda X: X.assign(income=X["income"] / 1000))
    check_rules(make_pipeline(step, forest()).fit(X, Y), columnwise=["byname"])


def test_a_refused_step_names_the_users_column_and_its_remedy_works():
    step = ByName(lambda X: np.column_stack([X[:, 0], np.abs(X[:, 1]), X[:, 2]]))
    model = make_pipeline(StandardScaler(), step, forest()).fit(X, Y)
    with pytest.raises(UnsupportedModelError, match=r"where 'income' is .* Leave it out"):
        Explainer(model, X, columnwise=["byname"])
    check_rules(model)


class Ranks(ByName):
    def transform(self, X):
        return X.rank()


class Cautious(RandomForestClassifier):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.7).astype(int)


def unknown_target():
    return rooted(forest(RandomForestRegressor), np.negative, np.negative)


def stack(**options):
    return StackingClassifier([("a", LogisticRegression()), ("b", forest())], cv=2, **options)


TWO = np.column_stack([Y, X.age > 3])
REFUSED = {
    "a cut-off": (Switch(boosted(), cut_off=0.2), Y, "model.estimator, X"),
    "a rule for a known row": (Switch(boosted(), blocked=3), Y, "model.estimator, X"),
    "a wrapper behind steps": (
        make_pipeline(StandardScaler(), Switch(boosted(), cut_off=0.2)),
        Y,
        "model[-1].estimator, model[:-1].transform(X)",
    ),
    "a target": (unknown_target(), Y, "model.regressor_, X"),
    "a target in a search": (
        GridSearchCV(make_pipeline(StandardScaler(), unknown_target()), {}, cv=2),
        Y,
        "model.best_estimator_[-1].regressor_, model.best_estimator_[:-1].transform(X)",
    ),
    "passthrough": (stack(passthrough=True), Y, "model.estimators_[1], X"),
    "trees on top": (stack(final_estimator=forest()), Y, "model.estimators_[1], X"),
    "a linear member": (stack(), Y, "model.estimators_[1], X"),
    "labels": (OneVsRestClassifier(forest()), TWO, "model.estimators_[0], X"),
    "targets with votes": (
        MultiOutputClassifier(VotingClassifier([("a", forest())])),
        TWO,
        "model.estimators_[0], X",
    ),
    "a step on other rows": (
        make_pipeline(FunctionTransformer(), Ranks(), forest()),
        Y,
        "model[-1], model[:-1].transform(X)",
    ),
    "a subclass": (Cautious(3, max_depth=2), Y, None),
    "boosted forests": (AdaBoostClassifier(forest(), n_estimators=2), Y, None),
    "no trees": (LogisticRegression(), Y, None),
}


@pytest.mark.parametrize("name", REFUSED)
def test_every_remedy_works_when_pasted(name):
    model, y, part = REFUSED[name]
    with pytest.raises(UnsupportedModelError) as refusal:
        Explainer(model.fit(X, y), X)
    calls = re.findall(r"(?:Explainer|ConceptTree)\(.*?\)(?=\.(?: |$))", str(refusal.value))
    assert calls[-1] == (f"Explainer({part})" if part else "ConceptTree(model).fit(X)")

    def small_tree(model):
        return ConceptTree(model, max_splits=1)

    for call in calls:
        eval(call, {"model": model, "X": X, "Explainer": Explainer, "ConceptTree": small_tree})


def test_a_bundle_names_the_model_in_it():
    with pytest.raises(UnsupportedModelError, match=re.escape("Explainer(model['trees'], X)")):
        Explainer({"columns": NAMES, "trees": forest().fit(X, Y)}, X)


def test_a_raw_table_for_a_model_of_dummies_gets_the_call_that_encodes_it():
    raw = X.assign(age=np.where(X.age > 3, "old", "young"))
    model = forest().fit(pd.get_dummies(raw), Y)
    with pytest.raises(InputError, match="dummy columns of 'age'") as refusal:
        Explainer(model, raw)
    encoded = eval(str(refusal.value).rpartition(" with ")[2][:-1], {"pandas": pd, "X": raw})
    assert Explainer(model, encoded).rule(encoded[:1]).prediction == model.predict(encoded[:1])[0]


class OptimalBinning:
    """Has what whytree reads of optbinning's class, and transforms as that does."""

    __module__ = "optbinning.binning.binning"

    def __init__(self, dtype, splits, special_codes=None):
        self.dtype = dtype
        self.splits = splits
        self.special_codes = special_codes

    def transform(self, x):
        if self.dtype == "numerical":
            bins = np.digitize(x, self.splits)
        else:
            bins = np.select([x.isin(group) for group in self.splits], [0, 1], 2)
        return np.where(x.isin(self.special_codes or []) | x.isna(), 0, np.cos(2 * bins))


class BinningProcess(ByName):
    __module__ = "optbinning.binning.binning_process"
    variable_names = NAMES

    def get_support(self, names):
        return np.array(["income", "debt"])

    def get_binned_variable(self, name):
        if name == "income":
            return OptimalBinning("numerical", np.array([2.0, 5.0]), [6])
        return OptimalBinning("categorical", [np.array([0.0, 1.0, 2.0]), np.array([6.0, 7.0])])

    def transform(self, X):
        X = pd.DataFrame(X, columns=NAMES)
        return np.column_stack([self.get_binned_variable(c).transform(X[c]) for c in NAMES[1:]])


def test_bins_with_special_codes_are_followed_to_the_raw_columns():
    model = make_pipeline(BinningProcess(), boosted()).fit(X, Y | (X.income == 6))
    explainer = check_rules(model)
    assert list(explainer.with_derived(X)) == NAMES
    assert model.predict(X.assign(income=6.0, debt=0.0)).all()
    claim = {"income": (5, None), "debt": [0.0]}
    assert explainer.verify(claim, prediction=0).status == "refuted"


def test_the_contributions_to_a_square_speak_of_no_other_ensemble():
    model = SIGNED.fit(X, (SCORE - SCORE.min()) ** 2 / 16)
    text = str(Explainer(model, X).contributions(X[:5]))
    assert "no plain sum of its trees" in text
    assert "ensembles" not in text


class Picky(Switch):
    """Has a rule of its own for a few rows with a fraction, and rejects long tables with one."""

    def predict(self, X):
        rows = np.asarray(X)
        odd = (rows % 1 != 0).any(axis=1)
        if odd.any() and len(rows) > 100:
            raise ValueError("This table is rejected.")
        answers = self.estimator.predict(X)
        return np.where(odd & (rows[:, 0] == 3) & (rows[:, 2] == 7), 1 - answers, answers)


def test_a_wrapper_that_rejects_a_trial_is_tried_on_its_parts():
    with pytest.raises(UnsupportedModelError, match="of its own"):
        Explainer(Picky(boosted()).fit(X, Y), X)


def test_a_model_is_called_what_the_user_gave():
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, Y), 2)
    assert "for a lightgbm.Booster:" in repr(Explainer(booster, X))
    assert "for a list of 2 models:" in repr(Explainer([forest().fit(X, Y), booster], X))
