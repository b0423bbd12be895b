"""Brute force for tiny models: list an input for every cell, and ask the real model.

Nothing here uses whytree's cells. Training values lie on a coarse grid, so a finer grid has a
value between any two thresholds.
"""

import itertools

import numpy as np
import pandas as pd

from whytree.exceptions import InputError

COLOURS = ["red", "green", "blue", "grey"]


def small_table(rng, rows=60, gaps=True, text="str"):
    """Two numeric columns with few values, and a categorical one unless `text` is None."""
    X = pd.DataFrame({"a": rng.integers(0, 4, rows) * 1.0, "b": rng.integers(-2, 2, rows) * 0.3})
    if text is None:
        X["c"] = rng.integers(0, 3, rows) * 1.0
    else:
        X["c"] = pd.Series(rng.choice(COLOURS, rows)).astype(text)
    for name in ("a", "c") if gaps else ():
        X.loc[rng.random(rows) < 0.15, name] = np.nan
    return X


def noisy_score(rng, X):
    """A number per row that depends on every column, and on chance."""
    codes = X.apply(lambda column: pd.factorize(column, sort=True)[0]).to_numpy()
    return codes @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X))


def noisy_classes(rng, X, count=2):
    return np.argsort(np.argsort(noisy_score(rng, X))) * count // len(X)


def axes_of(X, missing=True, unseen=True, cuts=None):
    """Values per column. `cuts` adds thresholds that do not lie midway between training values."""
    axes = {}
    for name, column in X.items():
        known = sorted(column.dropna().unique())
        if column.dtype.kind in "iuf":
            middles = {(x + y) / 2 for x, y in itertools.combinations_with_replacement(known, 2)}
            marks = np.unique(np.round([*middles, *(cuts or {}).get(name, ())], 9))
            values = [marks[0] - 50, *known, *(marks[1:] + marks[:-1]) / 2, marks[-1] + 50]
        else:
            values = known + ["never seen"] * unseen
        gaps = [np.nan, None] if column.dtype == object else [np.nan]
        axes[name] = values + gaps * missing
    return axes


def grid(axes, X):
    """Every combination of the axes' values, in the types of X."""
    places = np.indices([len(values) for values in axes.values()]).reshape(len(axes), -1)
    columns = {}
    for (name, values), at in zip(axes.items(), places, strict=True):
        column, dtype = pd.Series(np.array(values, object)[at], dtype=object), X[name].dtype
        if isinstance(dtype, pd.CategoricalDtype):
            extra = [v for v in column.dropna().unique() if v not in dtype.categories]
            dtype = pd.CategoricalDtype([*dtype.categories, *extra], dtype.ordered)
        columns[name] = column.astype(float if dtype.kind in "iu" else dtype)
    return pd.DataFrame(columns)


def with_bounds(axes, conditions):
    """The axes, and each bound of the conditions with the floats on either side of it."""
    axes = dict(axes)
    for condition in conditions:
        numbers = [condition.lower, condition.upper, *condition.excluded]
        for x in (x for x in numbers if isinstance(x, float) and abs(x) < 1e30):
            sides = [np.nextafter(x, -np.inf), x, np.nextafter(x, np.inf)]
            axes[condition.feature] = [*axes[condition.feature], *sides]
    return axes


def meets(conditions, frame):
    """A slow, obvious `covers`."""

    def admits(c, value):
        if pd.isna(value):
            spelling = "None" if value is None else "NA" if value is pd.NA else "NaN"
            return c.missing and spelling in (c.missing_as or [spelling])
        if c.categories is not None:
            return value in c.categories
        low = c.lower is None or value > c.lower or (c.lower_inclusive and value == c.lower)
        high = c.upper is None or value < c.upper or (c.upper_inclusive and value == c.upper)
        return low and high and value not in c.excluded

    inside = np.ones(len(frame), bool)
    for c in conditions:
        inside[inside] = [admits(c, value) for value in frame[c.feature][inside].tolist()]
    return inside


def keeps(model, frame, claim):
    """For each row, whether the real model's answer meets the claim."""
    kept, first = np.ones(len(frame), bool), claim.promises[0]
    if first.kind == "survival":
        answers = np.array([[f(first.time)] for f in model.predict_survival_function(frame)])
    elif first.kind == "probability" or first.threshold is not None:
        answers = model.predict_proba(frame)
    else:
        answers = np.asarray(model.predict(frame)).reshape(len(frame), -1)
    for p in claim.promises:
        if p.threshold is not None:
            kept &= model.classes_[(answers[:, 1].astype(float) >= p.threshold) * 1] == p.label
        elif p.kind == "class":
            kept &= answers[:, p.output] == p.label
        else:
            found = _quantity(model, answers, p).astype(float)
            kept &= found >= (-np.inf if p.lower is None else p.lower)
            kept &= found <= (np.inf if p.upper is None else p.upper)
    return kept


def _quantity(model, answers, promise):
    if promise.kind != "probability":
        return answers[:, promise.output]
    if isinstance(answers, list):
        return answers[promise.output][:, list(model.classes_[promise.output]).index(promise.label)]
    return answers[:, list(model.classes_).index(promise.label)]


def assert_rule_is_true(model, rule, axes, X):
    """No input inside the rule, on its bounds or elsewhere, breaks its claim."""
    frame = grid(with_bounds(axes, rule.conditions), X)
    inside = frame[meets(rule.conditions, frame)]
    assert len(inside) > 0, f"no grid row meets:\n{rule}"
    broken = inside[~keeps(model, inside, rule.claim)]
    assert broken.empty, f"false rule:\n{rule}\n{broken.head()}"


def random_conditions(rng, axes):
    """Hand-written conditions whose bounds are values of the axes."""
    written = {}
    for name, values in axes.items():
        present = [value for value in values if not pd.isna(value)]
        if rng.random() < 0.15:
            continue
        if isinstance(present[0], str) or rng.random() < 0.2:
            chosen = rng.choice(len(values), rng.integers(1, 3), replace=False)
            written[name] = listed = [values[i] for i in chosen]
            if "never seen" in [x for x in listed if isinstance(x, str)]:  # taken for a misspelling
                others = [x for i, x in enumerate(values) if i not in chosen and not pd.isna(x)]
                written[name] = {"not": others, "missing": any(map(pd.isna, listed))}
        else:
            present, start = sorted(present), rng.integers(len(present))
            lower, upper = present[start], present[min(start + rng.integers(4), len(present) - 1)]
            written[name] = (lower, None if rng.random() < 0.2 else upper)
    return written


def assert_verdict_is_right(model, verdict, axes, X):
    """The verdict is "proved" if no input breaks the claim, and else shows one that does."""
    frame = grid(with_bounds(axes, verdict.conditions), X)
    inside = frame[meets(verdict.conditions, frame)]
    holds = keeps(model, inside, verdict.claim).all()
    assert verdict.status == ("proved" if holds else "refuted"), verdict
    if not holds:
        assert meets(verdict.conditions, verdict.counterexample).all(), verdict
        assert not keeps(model, verdict.counterexample, verdict.claim).any(), verdict


def check_rules(explainer, model, X, axes, rows=range(3), **options):
    for i, effort in itertools.product(rows, ("fast", "balanced", "shortest")):
        rule = explainer.rule(X.iloc[i], effort=effort, **options)
        assert rule.status == "proved"
        assert rule.covers(X)[i]
        assert rule.coverage == meets(rule.conditions, X).mean()
        assert_rule_is_true(model, rule, axes, X)
        assert explainer.verify(rule).status == "proved"


def check_verdicts(explainer, model, X, axes, rng, claim, count=10):
    statuses = set()
    for _ in range(count):
        written, options = random_conditions(rng, axes), claim(rng)
        try:
            verdict = explainer.verify(written, **options)
        except InputError as error:
            if "hold every answer" not in str(error):
                raise
            verdict = explainer.verify({}, **options)
            assert verdict.status == "proved"
        assert_verdict_is_right(model, verdict, axes, X)
        statuses.add(verdict.status)
    return statuses


def check_statements(reason, model, row, axes, X):
    """By column: the decisive factors are the fewest that do it, and the rule is true."""
    changed = row.reset_index(drop=True)
    assert keeps(model, changed, reason.claim).all()
    for n, factor in enumerate(reason.factors[: len(reason.decisive) or None], 1):
        changed.loc[0, factor.feature] = np.nan if factor.typical is None else factor.typical
        assert keeps(model, changed, reason.claim)[0] == (n != len(reason.decisive)), reason
    if reason.decisive:
        pd.testing.assert_frame_equal(reason.decisive_row, changed, check_dtype=False)
    if reason.sufficient is not None:
        rule = reason.sufficient
        assert rule.covers(row).all()
        assert rule.coverage == meets(rule.conditions, X).mean()
        assert_rule_is_true(model, rule, axes, X)


def rows_on_thresholds(rng, types):
    """Return training rows of even numbers, and a grid whose odd ones lie on the thresholds."""
    tables = 2 * rng.integers(0, (30, 5), (60, 2)), np.mgrid[:60, :9].reshape(2, -1).T
    return [pd.DataFrame(table, columns=["a", "b"]).astype(types) for table in tables]
