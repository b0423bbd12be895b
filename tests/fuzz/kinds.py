"""The models, wrappers and steps that the fuzzer draws from. A new one is a line in a table."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from pkgutil import resolve_name

import numpy as np
from sklearn import ensemble
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if

SHARE_OF_OPTIONS = 0.3


def pick(rng, choices):
    choices = list(choices)
    return choices[rng.integers(len(choices))]


@dataclass
class Kind:
    """A class and its options. Each option lists its values, and a value may be a `Kind` too."""

    path: str
    sometimes: dict = field(default_factory=dict)
    always: dict = field(default_factory=dict)
    targets: dict = field(default_factory=dict)  # each kind of target, with more options for it
    names_categories: str | None = None  # the option that lists the native categorical columns

    @property
    def installed(self):
        return find_spec(self.path.partition(".")[0]) is not None

    def make(self, rng, *inner, target=None, **options):
        optional = self.sometimes | self.targets.get(target, {})
        drawn = {name: x for name, x in optional.items() if rng.random() < SHARE_OF_OPTIONS}
        for name, values in (self.always | drawn).items():
            value = pick(rng, values)
            if isinstance(value, Kind):
                value = value.make(rng, target=target)
            # A name in brackets stands for several options that only work together.
            options |= value if name.startswith("(") else {name: value}
        return resolve_name(self.path)(*inner, **options)


def beside_a_forest(model):
    """Return two members: the model, and a forest behind the same steps."""
    kind = (
        ensemble.RandomForestClassifier if is_classifier(model) else ensemble.RandomForestRegressor
    )
    forest = kind(3, max_depth=4, random_state=0)
    if isinstance(model, Pipeline):
        forest = make_pipeline(*(clone(step) for _, step in model.steps[:-1]), forest)
    return [("model", model), ("forest", forest)]


def voting(model, voting="hard", **options):
    if is_classifier(model):
        return ensemble.VotingClassifier(beside_a_forest(model), voting=voting, **options)
    return ensemble.VotingRegressor(beside_a_forest(model), **options)


def stacking(model, **options):
    kind = ensemble.StackingClassifier if is_classifier(model) else ensemble.StackingRegressor
    return kind(beside_a_forest(model), **options)


class Exports(Pipeline):
    """A subclass that changes nothing on the way to `predict`."""

    def export(self):
        return repr(self)


def subclass(model):
    return Exports([("model", model)])


class Holder(BaseEstimator):
    """A user's own class around one model."""

    def __init__(self, model):
        self.model = model

    def __sklearn_tags__(self):
        return get_tags(self.model)

    def fit(self, X, y):
        self.classes_ = getattr(self.model.fit(X, y), "classes_", None)
        return self

    def predict(self, X):
        return self.model.predict(X)

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X):
        return self.model.predict_proba(X)


class Folds(Holder):
    """The average of a model's folds. As the whole model, it is explained by their list."""

    def fit(self, X, y):
        parts = (np.flatnonzero(np.arange(len(y)) % 3 != k) for k in range(2))
        self.folds_ = [clone(self.model).fit(_safe_indexing(X, x), y[x]) for x in parts]
        self.classes_ = getattr(self.folds_[0], "classes_", None)
        return self

    def predict(self, X):
        if self.classes_ is None:
            return np.mean([fold.predict(X) for fold in self.folds_], axis=0)
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X):
        return np.mean([fold.predict_proba(X) for fold in self.folds_], axis=0)


def with_gap(table):
    """Hand numbers on, and add one that mixes the first with the last."""
    numbers = np.asarray(table, float)
    gap = np.tanh(numbers[:, 0] / 9) - np.tanh(numbers[:, -1] / 7)
    return table.assign(gap=gap) if hasattr(table, "assign") else np.column_stack([numbers, gap])


def mixing():
    return FunctionTransformer(with_gap)


def targets(*plain, **with_options):
    return {name: {} for name in plain} | with_options


YES, NO = [True], [False]
SEEDED = {"random_state": range(100)}
CLASSES = targets("binary", "words", "rare", "classes")
NUMBERS = targets("value", "count")

TREE = {
    "max_depth": [2, 4, 7],
    "min_samples_leaf": [2, 9],
    "max_features": [1, 0.6],
    "max_leaf_nodes": [5, 40],
}
FOREST = {"n_estimators": [2, 12, 25], **SEEDED}
TREE_CLASSES = {**TREE, "class_weight": ["balanced"], "criterion": ["entropy"]}
TREE_NUMBERS = {**TREE, "criterion": ["absolute_error", "poisson"]}
ANY_CLASSES = CLASSES | targets("labels", "outputs")
ANY_NUMBERS = NUMBERS | targets("values")

BAGS = {"max_features": [0.6], "max_samples": [0.2], "bootstrap_features": YES}
GB = {"max_depth": [1, 5], "subsample": [0.6], "init": ["zero"], "n_iter_no_change": [1]}
HGB = {"max_bins": [4, 30], "early_stopping": YES, "interaction_cst": ["pairwise"]}
HGB_SIZE = {
    "max_iter": [3, 12, 25],
    "min_samples_leaf": [1, 5],
    "learning_rate": [0.1, 0.7],
    **SEEDED,
}

XGB_SIZE = {"n_estimators": [2, 12, 25], "enable_categorical": YES, "n_jobs": [1], **SEEDED}
XGB = {
    "max_depth": [1, 3],
    "min_child_weight": [0],
    "missing": [0.0, 1.0, -1.0],
    "max_cat_to_onehot": [1, 99],
    "base_score": [0.2],
    "(method)": [
        {"tree_method": "exact"},
        {"tree_method": "approx"},
        {"booster": "dart", "rate_drop": 0.4},
        {"multi_strategy": "multi_output_tree"},
        {"num_parallel_tree": 2, "subsample": 0.7},
        {"grow_policy": "lossguide", "max_leaves": 7, "max_bin": 8},
        {"tree_method": "exact", "gamma": 1.0},  # leaves pruned nodes behind
    ],
}
XGB_CLASSES = targets(
    "labels",
    binary={"objective": ["binary:logitraw", "binary:hinge", "reg:logistic"]},
    rare={"scale_pos_weight": [9]},
    classes={"objective": ["multi:softmax"]},
)
XGB_NUMBERS = targets(
    "values",
    value={
        "(objective)": [
            {"objective": "reg:absoluteerror"},
            {"objective": "reg:pseudohubererror"},
            {"objective": "reg:quantileerror", "quantile_alpha": 0.8},
        ]
    },
    count={"objective": ["count:poisson", "reg:gamma", "reg:tweedie", "survival:cox"]},
)

LGBM_SIZE = {
    "n_estimators": [2, 12, 25],
    "num_leaves": [3, 12, 20],
    "min_child_samples": [1, 5],
    "learning_rate": [0.1, 0.6],
    "(fixed)": [{"min_data_per_group": 2, "min_data_in_bin": 1, "n_jobs": 1, "verbose": -1}],
    **SEEDED,
}
LGBM = {
    "zero_as_missing": YES,
    "use_missing": NO,
    "extra_trees": YES,
    "boost_from_average": NO,
    "max_bin": [3, 15],
    "max_cat_to_onehot": [1, 99],
    "(boosting)": [
        {"boosting_type": "dart"},
        {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
        {"data_sample_strategy": "goss"},
    ],
}
LGBM_CLASSES = CLASSES | targets(binary={"sigmoid": [0.7, 2 / 3]}, rare={"is_unbalance": YES})
LGBM_NUMBERS = targets(
    value={"objective": ["l1", "huber", "quantile", "mape", "fair"], "reg_sqrt": YES},
    count={"objective": ["poisson", "gamma", "tweedie"]},
)

CATBOOST_SIZE = {
    "iterations": [4, 25],
    "depth": [2, 5],
    "one_hot_max_size": [255, 2, 1],
    "max_ctr_complexity": [1, 4],
    "(fixed)": [{"verbose": 0, "thread_count": 1, "allow_writing_files": False}],
}
CATBOOST = {"grow_policy": ["Depthwise", "Lossguide"], "nan_mode": ["Max"], "border_count": [3]}
CATBOOST_CLASSES = CLASSES | targets(rare={"auto_class_weights": ["Balanced"]})
CATBOOST_NUMBERS = targets(
    value={"loss_function": ["MAE", "Quantile:alpha=0.8"]},
    count={"loss_function": ["Poisson", "Tweedie:variance_power=1.5"]},
)
MULTI_LABEL = CATBOOST_SIZE | {"loss_function": ["MultiLogloss"]}
MULTI_TARGET = CATBOOST_SIZE | {"loss_function": ["MultiRMSE"]}
NATIVE = "categorical_features"

MODELS = [
    Kind("sklearn.tree.DecisionTreeClassifier", TREE_CLASSES, SEEDED, ANY_CLASSES, NATIVE),
    Kind("sklearn.tree.ExtraTreeRegressor", TREE_NUMBERS, SEEDED, ANY_NUMBERS, NATIVE),
    Kind("sklearn.ensemble.RandomForestClassifier", TREE_CLASSES, FOREST, ANY_CLASSES, NATIVE),
    Kind("sklearn.ensemble.RandomForestRegressor", TREE_NUMBERS, FOREST, ANY_NUMBERS, NATIVE),
    Kind("sklearn.ensemble.ExtraTreesClassifier", TREE_CLASSES, FOREST, ANY_CLASSES, NATIVE),
    Kind(
        "sklearn.ensemble.GradientBoostingClassifier",
        GB,
        FOREST,
        CLASSES | targets(binary={"loss": ["exponential"]}),
    ),
    Kind(
        "sklearn.ensemble.GradientBoostingRegressor",
        GB | {"loss": ["huber", "quantile", "absolute_error"]},
        FOREST,
        NUMBERS,
    ),
    Kind("sklearn.ensemble.HistGradientBoostingClassifier", HGB, HGB_SIZE, CLASSES, NATIVE),
    Kind(
        "sklearn.ensemble.HistGradientBoostingRegressor",
        HGB,
        HGB_SIZE,
        targets(value={"loss": ["absolute_error"]}, count={"loss": ["poisson", "gamma"]}),
        NATIVE,
    ),
    Kind("sksurv.ensemble.RandomSurvivalForest", TREE, FOREST, targets("survival")),
    Kind(
        "sksurv.ensemble.GradientBoostingSurvivalAnalysis",
        {"dropout_rate": [0.2], "loss": ["squared"]},
        FOREST,
        targets("survival"),
    ),
    Kind("sklearn.ensemble.AdaBoostClassifier", {"learning_rate": [0.3]}, FOREST, CLASSES),
    Kind("sklearn.ensemble.AdaBoostRegressor", {}, FOREST | {"n_estimators": [2, 5]}, NUMBERS),
    Kind("sklearn.ensemble.BaggingClassifier", BAGS, FOREST, CLASSES),
    Kind("sklearn.ensemble.BaggingRegressor", BAGS, FOREST, NUMBERS),
    Kind(
        "sklearn.ensemble.IsolationForest",
        {"max_features": [0.6], "contamination": [0.2]},
        FOREST,
        targets("binary"),
    ),
    Kind("imblearn.ensemble.BalancedRandomForestClassifier", TREE, FOREST, CLASSES),
    Kind("xgboost.XGBClassifier", XGB, XGB_SIZE, XGB_CLASSES),
    Kind("xgboost.XGBRegressor", XGB, XGB_SIZE, XGB_NUMBERS),
    Kind("xgboost.XGBRFClassifier", {"max_depth": [3]}, XGB_SIZE, targets("binary", "classes")),
    Kind("lightgbm.LGBMClassifier", LGBM, LGBM_SIZE, LGBM_CLASSES),
    Kind("lightgbm.LGBMRegressor", LGBM, LGBM_SIZE, LGBM_NUMBERS),
    Kind("catboost.CatBoostClassifier", CATBOOST, CATBOOST_SIZE, CATBOOST_CLASSES, "cat_features"),
    Kind("catboost.CatBoostClassifier", CATBOOST, MULTI_LABEL, targets("labels"), "cat_features"),
    Kind("catboost.CatBoostRegressor", CATBOOST, CATBOOST_SIZE, CATBOOST_NUMBERS, "cat_features"),
    Kind("catboost.CatBoostRegressor", CATBOOST, MULTI_TARGET, targets("values"), "cat_features"),
]

# Each takes a model or a whole pipeline as its first argument.
TWO_CLASSES = targets("binary", "words", "rare")
WRAPPERS = [
    Kind(
        "sklearn.calibration.CalibratedClassifierCV",
        {"method": ["isotonic", "temperature"]},
        {"ensemble": YES + NO, "cv": [2]},
        CLASSES,
    ),
    Kind(
        "tests.fuzz.kinds:voting",
        {"weights": [[1, 2], [0.3, 0.7]]},
        targets=NUMBERS | {name: {"voting": ["soft"]} for name in CLASSES},
    ),
    Kind("tests.fuzz.kinds:stacking", {}, {"cv": [2]}, CLASSES | NUMBERS),
    Kind("sklearn.multioutput.MultiOutputClassifier", targets=targets("labels", "outputs")),
    Kind("sklearn.multioutput.MultiOutputRegressor", targets=targets("values")),
    Kind(
        "sklearn.compose.TransformedTargetRegressor",
        always={
            "(way)": [
                {"func": np.log1p, "inverse_func": np.expm1},
                {"transformer": StandardScaler()},
                {"func": np.sqrt, "inverse_func": np.square},
                {"func": np.square, "inverse_func": np.sqrt},
            ]
        },
        targets=targets("count"),
    ),
    Kind(
        "sklearn.model_selection.FixedThresholdClassifier",
        {"threshold": [0.1, 1 / 3, 0.5], "response_method": ["decision_function"]},
        targets=TWO_CLASSES | targets(binary={"pos_label": [0]}),
    ),
    Kind("sklearn.model_selection.TunedThresholdClassifierCV", {}, {"cv": [2]}, TWO_CLASSES),
    Kind(
        "sklearn.model_selection.GridSearchCV",
        always={"param_grid": [{}], "cv": [2]},
        targets=CLASSES | NUMBERS,
    ),
    Kind("sklearn.multiclass.OneVsRestClassifier", targets=CLASSES),
    Kind("sklearn.feature_selection.RFE", {"step": [0.5]}, targets=CLASSES | NUMBERS),
    *(
        Kind(f"tests.fuzz.kinds:{name}", targets=CLASSES | NUMBERS)
        for name in ("subclass", "Holder", "Folds")
    ),
]

# Steps for a group of columns. A group passes through an imputer, one other step, or both.
NUMBER_IMPUTERS = [
    Kind(
        "sklearn.impute.SimpleImputer",
        {
            "strategy": ["median", "most_frequent", "constant"],
            "add_indicator": YES,
            "missing_values": [0, -1.0],
            "keep_empty_features": YES,
        },
    ),
    Kind("feature_engine.imputation.MeanMedianImputer"),
]
NUMBER_STEPS = [
    Kind("sklearn.preprocessing.StandardScaler", {"with_mean": NO, "with_std": NO}),
    Kind("sklearn.preprocessing.MinMaxScaler", {"clip": YES, "feature_range": [(-3, 7)]}),
    Kind("sklearn.preprocessing.MaxAbsScaler"),
    Kind("sklearn.preprocessing.RobustScaler", {"unit_variance": YES, "with_centering": NO}),
    Kind("sklearn.preprocessing.Binarizer", {"threshold": [0.1, 1.0]}),
    Kind(
        "sklearn.preprocessing.KBinsDiscretizer",
        {"encode": ["ordinal", "onehot-dense"], "strategy": ["uniform"], "n_bins": [3, 12]},
    ),
    Kind(
        "sklearn.preprocessing.FunctionTransformer",
        always={"func": [np.log1p, np.log, np.sqrt, np.cbrt, np.arcsinh, np.abs, np.floor]},
    ),
    Kind("sklearn.preprocessing.PowerTransformer", {"method": ["box-cox"], "standardize": NO}),
    Kind(
        "sklearn.preprocessing.QuantileTransformer",
        always={"n_quantiles": [5, 50], "output_distribution": ["uniform", "normal"]},
    ),
    Kind(
        "feature_engine.outliers.Winsorizer",
        {"tail": ["both", "left"], "add_indicators": YES, "missing_values": ["ignore"]},
        {"fold": [0.5, 2]},
    ),
    Kind("feature_engine.discretisation.EqualFrequencyDiscretiser", {"q": [3]}),
    Kind("feature_engine.transformation.LogCpTransformer"),
    Kind("feature_engine.transformation.YeoJohnsonTransformer"),
    Kind("skrub.TableVectorizer"),
    Kind("tests.fuzz.kinds:mixing"),
    Kind("sklearn.decomposition.PCA", always={"n_components": [1, 2]}),
    Kind("sklearn.preprocessing.Normalizer", {"norm": ["max"]}),
    Kind("sklearn.impute.KNNImputer", {"add_indicator": YES}),
    Kind("sklearn.impute.MissingIndicator", always={"features": ["all"]}),
]
CATEGORY_IMPUTERS = [
    Kind(
        "sklearn.impute.SimpleImputer",
        {"missing_values": [None], "add_indicator": YES},
        {"strategy": ["most_frequent", "constant"]},
    ),
    Kind("feature_engine.imputation.CategoricalImputer", {"imputation_method": ["frequent"]}),
]
GAPS = {"handle_unknown": ["error", "return_nan"], "handle_missing": ["return_nan"]}
INFREQUENT = {"min_frequency": [8], "max_categories": [3]}
CATEGORY_STEPS = [
    Kind(
        "sklearn.preprocessing.OneHotEncoder",
        {"drop": ["first", "if_binary"], **INFREQUENT},
        {"handle_unknown": ["ignore", "error", "infrequent_if_exist"], "sparse_output": YES + NO},
    ),
    Kind(
        "sklearn.preprocessing.OrdinalEncoder",
        {"encoded_missing_value": [-2], **INFREQUENT},
        {
            "(unknown)": [
                {},
                {"handle_unknown": "use_encoded_value", "unknown_value": -1},
                {"handle_unknown": "use_encoded_value", "unknown_value": np.nan},
            ]
        },
    ),
    Kind("sklearn.preprocessing.TargetEncoder", {"smooth": [0.0]}, {"cv": [2], "shuffle": NO}),
    *(
        Kind(f"category_encoders.{name}Encoder", GAPS, {"cols": ["all"]})
        for name in ("Ordinal", "WOE", "Target", "Count", "CatBoost", "Binary")
    ),
    Kind("feature_engine.encoding.MeanEncoder", {"unseen": ["raise", "encode"]}),
    Kind("feature_engine.encoding.OneHotEncoder", {"top_categories": [2]}),
    Kind("skrub.TableVectorizer"),
]
# Steps for the whole table, after the groups are joined.
TABLE_STEPS = [
    Kind("sklearn.feature_selection.VarianceThreshold"),
    Kind("sklearn.feature_selection.SelectKBest", always={"k": [2, 4]}),
    Kind("sklearn.preprocessing.MaxAbsScaler"),
    Kind("sklearn.preprocessing.StandardScaler", {"with_mean": NO}),
    Kind("sklearn.impute.SimpleImputer", {"add_indicator": YES}),
]

# Refusals that the docs state. Any other is a failure.
STATED_REFUSALS = [
    "its last digits depend on how many rows",
    "TableVectorizer was fitted on Polars",
    "follows one sum of trees",
    "infinity only in a nullable column type",
    "how the pipeline's scalers round",
    "The background lacks a category",
    "For CatBoost or skrub, add it to the background",
    "The model rejects inputs that this check covers",
    "CatBoost cannot write this model out",
    "statistics of only one of this model's targets",
    "must hold numbers, but it holds datetime",
    "must hold numbers, but it holds Timestamp",
    "only from dense tables with missing=nan",
    "depends on chance or on the rows that come with it",
    "only as numbers, as happens when an encoder takes them from a Polars frame",
    "from which other columns are derived",
    "meets the condition on",
    "Convert such categories to text",
    "Nothing is proved, since",
    "so none has another answer to compare with",
    "allows any change of",
    "The limits hold every",
    "so there is nothing to compare",
    "has no probability that whytree can follow",
    "A swing needs a probability that follows one sum",
    "cannot follow this model's predict_proba into a wrapper",
    "cannot follow the predict_proba of this xgboost.XGBClassifier",
]
