"""From a number to a fitted model, its table and its background."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tests.fuzz import kinds
from tests.fuzz.columns import (
    CONTAINERS,
    DUMMIES_SHARE,
    ORDINARY,
    Column,
    draw_columns,
    draw_dummies,
    draw_target,
    encoded,
)
from tests.fuzz.kinds import pick

TRIES = 20  # to draw a table and options that the library itself takes
DICTIONARY_SHARE = 0.15  # of pandas tables


@dataclass
class Case:
    model: object  # with scikit-learn's methods: the reference
    explained: object  # what whytree is given: the model, or the booster inside it
    target: str
    columns: dict
    container: str
    training: pd.DataFrame
    background: pd.DataFrame
    with_derived: object = None  # the explainer's way to add the columns that opaque steps make
    codes: dict = field(default_factory=dict)  # a declared code for some columns of numbers
    summed: tuple = ()  # the two columns whose sum the model is given too, as "total"

    @property
    def dictionary(self):
        entries = {name: {"codes": {code: "not asked"}} for name, code in self.codes.items()}
        return entries | ({"total": {"formula": " + ".join(self.summed)}} if self.summed else {})

    def quantities(self, name):
        """The background's values that a change may take."""
        others = (np.inf, -np.inf, *([self.codes[name]] if name in self.codes else []))
        return [x for x in self.background[name].dropna() if x not in others]

    def given(self, frame):
        """Return a frame in the form that the model was fitted on."""
        convert = CONTAINERS[self.container]
        table = convert(encoded(self.columns, frame))
        if self.summed:
            first, second = (table[name].astype(float) for name in self.summed)
            table = table.assign(total=first + second)
        gaps = [name for name, x in frame.items() if x.dtype == object and x.isna().all()]
        if self.container == "polars" and gaps:  # gaps alone would become text, and crash CatBoost
            return table.cast(dict(convert(self.training[gaps]).schema))
        return table

    def __str__(self):
        columns = (f"{name}: {x.kind} as {x.values.dtype}" for name, x in self.columns.items())
        model = (
            " ".join(self.model.__repr__(N_CHAR_MAX=9999).split())
            if (type(self.model).__module__.startswith("sklearn"))
            else settings(self.model)
        )
        native = "" if self.explained is self.model else ", as its booster"
        return (
            f"{model}{native}\n{self.target} target, {self.container} table, "
            f"{len(self.background)} background rows\n{'; '.join(columns)}\n{self.dictionary or ''}"
        )


def settings(model):
    options = {name: value for name, value in model.get_params().items() if value is not None}
    return f"{type(model).__name__}({options})"


def draw_case(rng, only=""):
    """Return a case, or None if the library took none of the tries.

    `only` is part of a path in `kinds`. Each table that has a match keeps to its matches. It may
    also be "dictionary".
    """
    kind = choose(rng, kinds.MODELS, only)
    for _ in range(TRIES):
        target, container = pick(rng, kind.targets), pick(rng, ["pandas", "pandas", *CONTAINERS])
        columns = draw_columns(rng, pick(rng, [60, 250, 250]), rng.integers(2, 10))
        if container == "pandas" and rng.random() < DUMMIES_SHARE:
            columns["group"] = draw_dummies(rng, len(columns["x0"].values))
        X = pd.DataFrame({name: column.values for name, column in columns.items()})
        y = draw_target(rng, X, target)
        inputs = {
            name: columns.get(name) or Column("flags", values)
            for name, values in encoded(columns, X).items()
        }
        declared = draw_dictionary(rng.spawn(1)[0], columns, only) if container == "pandas" else {}
        if declared:
            inputs["total"] = Column("normal", None)
        model = draw_model(rng, kind, target, inputs, container != "array", only)
        background = draw_background(rng, X)
        case = Case(model, model, target, columns, container, X, background, **declared)
        if aborts(kind, case) or (only == "dictionary" and not declared):
            continue
        try:
            model.fit(case.given(X), y)
            model.predict(case.given(X))
            model.predict(case.given(case.background))
        except Exception:  # each library refuses with errors of its own classes
            continue
        if isinstance(model, kinds.Folds):
            case.explained = model.folds_
        elif rng.random() < 0.3:
            case.explained = booster_of(model, target)
            if case.explained is getattr(model, "booster_", None) and is_array_of_objects(case):
                # LightGBM's booster reads those as float32, and its wrapper as float64.
                case.model = make_pipeline(FunctionTransformer(np.float32), model)
        return case
    return None


def draw_dictionary(rng, columns, only):
    """Declare a column's least number a code, and give the model the sum of two others."""
    plain = [
        name
        for name, column in columns.items()
        if column.kind in ORDINARY and column.values.dtype.name in ("int64", "float64")
    ]
    if len(plain) < 3 or (only != "dictionary" and rng.random() > DICTIONARY_SHARE):
        return {}
    coded, *summed = plain[:3]
    return {"codes": {coded: columns[coded].values.min().item()}, "summed": tuple(summed)}


def is_array_of_objects(case):
    return case.container == "array" and case.given(case.background).dtype == object


def aborts(kind, case):
    """Spare a new process: these libraries crash on some of Polars' types."""
    if case.container != "polars" or not kind.path.startswith(("lightgbm", "catboost")):
        return False
    encoded = "ColumnTransformer" in str(case)
    plain = all(column.numeric for column in case.columns.values()) and "float16" not in str(case)
    return not encoded and not plain


def choose(rng, table, only):
    installed = [kind for kind in table if kind.installed]
    return pick(rng, [kind for kind in installed if only in kind.path] or installed)


def wanted(rng, table, only, share):
    """Say whether to draw from a table: by chance, or because `only` asks for it."""
    return rng.random() < share or (bool(only) and any(only in kind.path for kind in table))


def draw_model(rng, kind, target, columns, by_name, only):
    places = {name: name if by_name else i for i, name in enumerate(columns)}
    numbers = [places[name] for name, column in columns.items() if column.numeric]
    categories = [place for place in places.values() if place not in numbers]
    steps = []
    if wanted(rng, kinds.NUMBER_STEPS + kinds.CATEGORY_STEPS, only, 0.4):
        steps.append(draw_groups(rng, numbers, categories, only))
    if wanted(rng, kinds.TABLE_STEPS, only, 0.15):
        steps.append(choose(rng, kinds.TABLE_STEPS, only).make(rng))
    native = kind.names_categories and categories and not steps
    options = {kind.names_categories: categories} if native else {}
    try:
        model = kind.make(rng, target=target, **options)
    except TypeError:  # this release has no native categories
        model = kind.make(rng, target=target)
    wrappers = [wrapper for wrapper in kinds.WRAPPERS if target in wrapper.targets]
    wrapper = (
        choose(rng, wrappers, only) if wrappers and wanted(rng, wrappers, only, 0.25) else None
    )
    if wrapper and rng.random() < 0.5:
        model, wrapper = wrapper.make(rng, model, target=target), None
    if steps:
        model = make_pipeline(*steps, model)
    return wrapper.make(rng, model, target=target) if wrapper else model


def draw_groups(rng, numbers, categories, only):
    """A ColumnTransformer. A numeric column may be in no group, or in two."""
    groups = []
    for members, imputers, others in [
        ([x for x in numbers if rng.random() < 0.6], kinds.NUMBER_IMPUTERS, kinds.NUMBER_STEPS),
        ([x for x in numbers if rng.random() < 0.2], kinds.NUMBER_IMPUTERS, kinds.NUMBER_STEPS),
        (categories, kinds.CATEGORY_IMPUTERS, kinds.CATEGORY_STEPS),
    ]:
        chain = [choose(rng, imputers, only)] if wanted(rng, imputers, only, 0.4) else []
        if members is categories or wanted(rng, others, only, 0.8):
            chain.append(choose(rng, others, only))
        if members:
            steps = [kind.make(rng) for kind in chain]
            groups.append((make_pipeline(*steps) if steps else "passthrough", members))
    joined = make_column_transformer(
        *(groups or [("passthrough", numbers)]),
        remainder=pick(rng, ["passthrough", "passthrough", "drop"]),
        sparse_threshold=pick(rng, [0, 0.3, 1]),
    )
    if rng.random() < 0.1:
        joined.set_params(transformer_weights={joined.transformers[0][0]: pick(rng, [0.3, -2.0])})
    return joined.set_output(transform="pandas") if rng.random() < 0.2 else joined


def draw_background(rng, X):
    """All rows, or a part that misses rare branches and gaps."""
    part = pick(rng, [X, X, X.head(12), X.head(30), X.dropna()])
    return part if len(part) else X


def booster_of(model, target):
    """Return the native booster where it answers as its wrapper does, and else the model."""
    if target not in ("binary", "rare", "classes", "value", "count"):
        return model
    if hasattr(model, "get_booster") and pd.isna(model.missing):
        return (
            model
            if model.objective == "binary:logitraw" or (model.objective == "reg:logistic")
            else model.get_booster()
        )
    return getattr(model, "booster_", model)
