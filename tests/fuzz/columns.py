"""The columns, tables and targets that the fuzzer draws from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl

from tests.fuzz.kinds import pick

FLOATS = ["float64", "float64", "float32", "Float64", "Float32", "float[pyarrow]"]
FLOATS += ["double[pyarrow]", "object"]
INTEGERS = ["int64", "int64", "int32", "Int64", "int64[pyarrow]", "float64"]
SMALL_INTEGERS = ["int8", "int16", "Int8", "float32", "float16", *INTEGERS]
BOOLEANS = ["bool", "boolean", "bool[pyarrow]"]
TEXTS = ["object", "str", "string", "string[pyarrow]", "category", "category", "ordered"]

# How to draw n numbers, and the types that can hold them.
ORDINARY = {
    "normal": (lambda rng, n: rng.normal(size=n), FLOATS),
    "tenths": (lambda rng, n: rng.integers(-30, 30, n) / 10, FLOATS),
    "skewed": (lambda rng, n: rng.lognormal(5, 3, n).round(2), FLOATS),
    "few": (lambda rng, n: rng.integers(-2, 4, n), SMALL_INTEGERS),
    "even": (lambda rng, n: 2 * rng.integers(0, 60, n), ["uint8", *SMALL_INTEGERS]),
    "mostly zero": (lambda rng, n: rng.integers(-2, 4, n) * (rng.random(n) < 0.2), SMALL_INTEGERS),
    "flags": (lambda rng, n: rng.random(n) < 0.4, BOOLEANS),
    "timestamps": (lambda rng, n: 1_700_000_000 + rng.integers(0, 2000, n), INTEGERS),
}
NUMBERS = ORDINARY | {
    "past 2**53": (lambda rng, n: 2**60 + rng.integers(0, 2**40, n), ["int64", "uint64", "Int64"]),
    "neighbours": (lambda rng, n: 1 + rng.integers(-6, 6, n) * 2.0**-24, FLOATS),
    "tiny": (lambda rng, n: rng.integers(-5, 5, n) * pick(rng, [1e-8, 4e-36, 1e-44]), FLOATS),
    "huge": (lambda rng, n: rng.uniform(-1, 1, n) * pick(rng, [1e20, 3e38]), FLOATS),
    "widest": (lambda rng, n: rng.uniform(-1, 1, n) * 1.7e308, ["float64"]),
    "infinite": (lambda rng, n: rng.choice([-np.inf, -1, 0, 0.5, 2, np.inf], n), FLOATS),
}
# The levels, one that training never holds, and the types that can hold them.
CATEGORIES = {
    "words": (["red", "green", "blue", "grey", "pink"], "teal", TEXTS),
    "two words": (["no", "yes"], "maybe", TEXTS),
    "odd words": (["", " ", "nan", "None", "1", "1.0", "é", "missing_value"], "NaN", TEXTS),
    "many words": ([f"w{i}" for i in range(70)], "w70", TEXTS),
    "codes": ([3, 0, 10, 1, 7], 4, ["object", "category", "ordered", *INTEGERS]),
    "fractions": ([0.1, -1.0, 2.5, 1 / 3], 0.2, ["category", *FLOATS]),
    "truths": ([False, True], True, ["object", "category", *BOOLEANS]),
    "dates": (
        list(pd.date_range("2020-01-01", periods=4)),
        pd.Timestamp("1999-12-31"),
        ["datetime64[ns]", "datetime64[s]", "category"],
    ),
}
# How a pandas frame becomes what the model and whytree are given.
CONTAINERS = {"pandas": lambda X: X, "array": pd.DataFrame.to_numpy, "polars": pl.from_pandas}
SPELLINGS = [np.nan, None, pd.NA]
PLAIN_SHARE = 0.3  # of tables that keep to NumPy's types, which every library takes
DUMMIES_SHARE = 0.25  # of pandas tables that have a column from `get_dummies`
EXTREME_SHARE = 0.4  # of tables that may hold numbers at the ends of their types


def ranks(score, count):
    return np.argsort(np.argsort(score)) * count // len(score)


def survival(score):
    event, time = ranks(score(), 4) > 0, ranks(score(), 20) + 1.0
    return np.array(list(zip(event, time, strict=True)), [("event", bool), ("time", float)])


# Each target from a function that draws a fresh score per row.
TARGETS = {
    "binary": lambda score: ranks(score(), 2),
    "words": lambda score: np.array(["yes", "no"])[ranks(score(), 2)],
    "rare": lambda score: ranks(score(), 12) // 11,
    "classes": lambda score: ranks(score(), 4),
    "labels": lambda score: np.column_stack([ranks(score(), 2) for _ in range(3)]),
    "outputs": lambda score: np.column_stack([ranks(score(), count) for count in (2, 3)]),
    "value": lambda score: 1e4 * score() + 1e3,
    "count": lambda score: ranks(score(), 9) + 1.0,
    "values": lambda score: np.column_stack([score(), 100 * score()]),
    "survival": survival,
}


@dataclass
class Column:
    kind: str
    values: pd.Series

    @property
    def numeric(self):
        return self.kind in NUMBERS

    def typed(self, values):
        """Store values in this column's type. A category type grows to hold them."""
        series, dtype = pd.Series(values, dtype=object), self.values.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            extra = [value for value in series.dropna().unique() if value not in dtype.categories]
            if extra:
                dtype = pd.CategoricalDtype([*dtype.categories, *extra], dtype.ordered)
        return stored_as(series, dtype)

    def strangers(self):
        """Values that training may lack, in groups that a model takes or rejects as one."""
        gaps = [[gap] for gap in SPELLINGS] if self.values.dtype == object else [[np.nan]]
        if not self.numeric:
            return [[CATEGORIES[self.kind][1]], *gaps]
        sizes = [[1, 1e-35, 127, 2**24 + 1], [1e30], [1e300], [np.inf]]
        return [[0], *([*group, *(-size for size in group)] for group in sizes), *gaps]


@dataclass
class Dummies(Column):
    """Words that the model is given as `get_dummies` writes them."""

    dtype: type
    drop_first: bool

    def strangers(self):
        return []

    def encode(self, words):
        levels = pd.CategoricalDtype(sorted(set(self.values)))
        options = {"dtype": self.dtype, "drop_first": self.drop_first}
        return pd.get_dummies(words.astype(levels), prefix=words.name, **options)

    def decode(self, name, table):
        """Return each row's word, or None where its dummies spell none."""
        levels = pd.Series(sorted(set(self.values)), name=name)
        dummies = self.encode(levels)
        words = dict(zip(dummies.itertuples(index=False), levels, strict=True))
        return [words.get(row) for row in table[dummies.columns].itertuples(index=False)]


def draw_dummies(rng, n_rows):
    words = pd.Series(rng.choice(CATEGORIES["words"][0], n_rows).tolist(), dtype=object)
    return Dummies("words", words, pick(rng, [bool, bool, int, float]), rng.random() < 0.3)


def encoded(columns, frame):
    """Return a frame with dummies in the place of their words."""
    for name, column in columns.items():
        if isinstance(column, Dummies):
            frame = frame.drop(columns=name).join(column.encode(frame[name]))
    return frame


def stored_as(series, dtype):
    if dtype == "ordered":
        return series.astype(pd.CategoricalDtype(series.dropna().unique().tolist(), ordered=True))
    if dtype == "category" and isinstance(dtype, str):
        series = series.astype(pd.CategoricalDtype(sorted(series.dropna().unique().tolist())))
    return series.astype(dtype)


def draw_columns(rng, n_rows, n_columns):
    """Draw columns by name. Their gaps share a spelling, as after one reader."""
    plain, spelling = rng.random() < PLAIN_SHARE, pick(rng, [np.nan, *SPELLINGS])
    gaps, categories = pick(rng, [0, 0.5]), pick(rng, [0, 0.3, 0.5])
    extreme = rng.random() < EXTREME_SHARE
    columns = {}
    while len(columns) < n_columns:
        if rng.random() < categories:
            kind = pick(rng, CATEGORIES)
            levels, _, dtypes = CATEGORIES[kind]
            # The last levels are rare, so that a sample of the rows misses their branches.
            values = [levels[int(len(levels) * share**2.5)] for share in rng.random(n_rows)]
        else:
            kind = pick(rng, NUMBERS if extreme else ORDINARY)
            draw, dtypes = NUMBERS[kind]
            values = draw(rng, n_rows).tolist()
        series, dtype = pd.Series(values, dtype=object), dtypes[0] if plain else pick(rng, dtypes)
        if rng.random() < gaps and can_be_missing(dtype):
            missing = rng.random(n_rows) < pick(rng, [0.02, 0.2])
            series[missing] = spelling if dtype == "object" else np.nan
        columns[f"x{len(columns)}"] = Column(kind, stored_as(series, dtype))
    return columns


def can_be_missing(dtype):
    return "[" in dtype or not (dtype == "bool" or dtype.startswith(("int", "uint")))


def draw_target(rng, X, name):
    """A target that depends on every column, on its gaps, and a little on chance."""
    codes = np.column_stack([pd.factorize(X[column], sort=True)[0] for column in X])
    codes = np.where(codes < 0, 1.5, codes / np.maximum(codes.max(axis=0), 1))

    def score():
        waves = np.sin(codes * rng.uniform(1, 7, X.shape[1]))
        return waves @ rng.normal(size=X.shape[1]) + 0.3 * rng.normal(size=len(X))

    return TARGETS[name](score)
