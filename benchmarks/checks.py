"""The checks of a whole model on the deployed-size cases, and beside Veritas."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone

import whytree
from benchmarks.deployed import Deployed, fit, parser, per_row, split

# Each case's two-valued column, and a numeric one.
COLUMNS = {"Loans": ("application_type", "annual_income"), "Census": ("sex", "age")}
PARTS = ("monotone", "influence", "stability", "suggestions", "verify", "veritas")
LIMIT = 10.0
_SOLID = {"total_debit_limit": {"min": 25_000}, "term": {"max": 36}, "debt_to_income": {"max": 20}}
# Conditions under which one might expect the first class: a low risk, or a low income.
CLAIMS: dict[str, list[dict[str, Any]]] = {
    "Loans": [
        {"total_debit_limit": {"min": 40_000}, "term": {"max": 36}},
        {"annual_income": {"min": 100_000}, "loan_amount": {"max": 10_000}},
        _SOLID,
        _SOLID | {"accounts_opened_24m": {"max": 4}, "application_type": {"in": ["individual"]}},
        _SOLID | {"verified_income": {"in": ["Not Verified"]}, "inquiries_last_12m": {"max": 2}},
    ],
    "Census": [
        {"age": {"max": 25}},
        {"marital-status": {"in": ["Never-married"]}, "hours-per-week": {"max": 40}},
        {"education-num": {"max": 8}},
        {"occupation": {"in": ["Other-service", "Handlers-cleaners"]}},
        {"relationship": {"in": ["Own-child"]}, "capital-gain": {"max": 0}},
    ],
}


def timed(call: Any, *args: Any, **options: Any) -> tuple[Any, float]:
    start = time.process_time()
    return call(*args, **options), time.process_time() - start


def directions(case: Deployed) -> dict[str, int]:
    """Return the way in which each numeric column goes with the target."""
    numbers = case.train.select_dtypes("number").reset_index(drop=True)
    numbers = numbers.loc[:, numbers.nunique() > 1]
    return {
        name: -1 if r < 0 else 1 for name, r in numbers.corrwith(pd.Series(case.y_train)).items()
    }


def monotone(name: str, case: Deployed) -> None:
    signs = directions(case)
    constraints = [signs.get(column, 0) for column in case.train]
    constrained = clone(case.model).set_params(
        monotone_constraints=constraints if name == "Loans" else tuple(constraints)
    )
    for kind, model in (
        ("free", case.model),
        ("monotone", constrained.fit(case.train, case.y_train)),
    ):
        explainer = whytree.Explainer(model, case.train, decision_threshold=case.cut_off)
        ways = {
            column: "increasing" if sign > 0 else "decreasing" for column, sign in signs.items()
        }
        for direction in ("increasing", "decreasing"):  # to compile
            explainer.verify_monotone(COLUMNS[name][1], direction)
        runs = [timed(explainer.verify_monotone, *pair) for pair in ways.items()]
        statuses = pd.Series([verdict.status for verdict, _ in runs]).value_counts().to_dict()
        seconds = [taken for _, taken in runs]
        print(
            f"{name}, {kind}: {statuses}, median {median(seconds):.2f} s, most {max(seconds):.2f} s"
        )


def influence(name: str, case: Deployed) -> None:
    explainer, few = case.explainer(), case.test.head(2)
    explainer.influence(COLUMNS[name][0], few, time_limit=1)
    for column in COLUMNS[name]:
        found, seconds = timed(explainer.influence, column, few)
        print(f"{name}, {column}: from {found.largest:.3f} to {found.bound:.3f} in {seconds:.1f} s")
        if column == COLUMNS[name][0]:
            found, longer = timed(explainer.influence, column, case.train)
            share = (longer - seconds) / len(case.train) / case.shap_seconds()
            print(f"{name}, {column}: {found.flips.sum()} flips, {share:.2f} S a row")


def stability(name: str, case: Deployed) -> None:
    explainer = case.explainer()
    explainer.stability(case.adverse.iloc[0])
    for kind, rows in (("adverse", case.adverse), ("first", case.test.head(len(case.adverse)))):
        runs = [timed(explainer.stability, row) for _, row in rows.iterrows()]
        seconds = [taken for _, taken in runs]
        print(
            f"{name}, {kind} rows: {sum(found.exact for found, _ in runs)} of {len(runs)} exact, "
            f"median radius {median(found.radius for found, _ in runs):.1%}, "
            f"median {median(seconds):.2f} s, most {max(seconds):.2f} s"
        )


def cuts(where: dict[str, Any], X: pd.DataFrame, example: pd.Series) -> Iterator[dict[str, Any]]:
    """Yield the conditions with each one change that shuts an example out."""
    for name, value in example.items():
        own = where.get(name, {"missing": True})
        seen = X[name].dropna()
        if X[name].dtype == "category":
            own = {"in": seen.unique().tolist()} | own
        if pd.isna(value):
            yield where | {name: own | {"missing": False}}
        elif "in" in own:
            yield where | {name: own | {"in": [x for x in own["in"] if x != value]}}
        else:
            seen = seen[seen.between(own.get("min", -np.inf), own.get("max", np.inf))]
            if own.get("missing"):
                yield where | {name: {"in": [None], "missing": True}}
            for key, inside in (
                ("max", seen[seen < value].max()),
                ("min", seen[seen > value].min()),
            ):
                if pd.notna(inside):
                    yield where | {name: own | {key: float(inside)}}


def rows_kept(where: dict[str, Any], X: pd.DataFrame) -> int:
    kept = np.ones(len(X), bool)
    for name, own in where.items():
        inside = X[name].notna()
        if "in" in own:
            inside = inside & X[name].isin(own["in"])
        elif "min" in own or "max" in own:
            inside = X[name].between(own.get("min", -np.inf), own.get("max", np.inf))
        kept &= (inside | (X[name].isna() & own.get("missing", False))).to_numpy()
    return int(kept.sum())


def simple_way(explainer: whytree.Explainer, given: dict[str, Any], X: pd.DataFrame) -> Any:
    """Shut each counterexample out at the least loss of rows, then drop what is not needed.

    Only the values that were changed from a real row are cut, if there are any.
    """
    where = given
    end = time.process_time() + LIMIT
    while True:
        verdict = explainer.verify(where, prediction=0, time_limit=LIMIT)
        if verdict.status != "refuted" or time.process_time() > end:
            break
        changed = [change.feature for change in verdict.changes] or [*(verdict.weight.values or X)]
        options = cuts(where, X, verdict.counterexample.iloc[0][changed])
        where = max(options, key=lambda tried: rows_kept(tried, X), default=given)
        if where is given or not rows_kept(where, X):
            return None
    if verdict.status != "proved":
        return None
    for name in [name for name in where if name not in given]:
        fewer = {other: own for other, own in where.items() if other != name}
        if explainer.verify(fewer, prediction=0, time_limit=1).status == "proved":
            where = fewer
    return len(where) - len(given), rows_kept(where, X)


def suggested(explainer: whytree.Explainer, where: dict[str, Any]) -> Any:
    found = explainer.verify(where, prediction=0).suggestion
    return (
        None if found is None else (len(found.conditions) - len(where), found.weight.rows_covered)
    )


def lighter(case: Deployed) -> Deployed:
    """Return a case with a model on which the simple way can finish."""
    model = clone(case.model).set_params(n_estimators=100, learning_rate=0.1, max_depth=3)
    return replace(case, model=model.fit(case.train, case.y_train))


def suggestions(name: str, deployed: Deployed) -> None:
    for size, case in (("100 trees", lighter(deployed)), ("deployed", deployed)):
        explainer = case.explainer()
        suggested(explainer, CLAIMS[name][-1])  # to compile
        for number, where in enumerate(CLAIMS[name], 1):
            weight = explainer.verify(where, prediction=0).weight
            line = f"{name} {number}, {size}: {weight.rows_broken} of {weight.rows_covered} fail"
            for way in (suggested, partial(simple_way, X=case.train)):
                found, seconds = timed(way, explainer, where)
                outcome = "no proof"
                if found is not None:
                    outcome = f"{found[0]} more, {found[1] / weight.rows_covered:.0%} kept"
                line += f"; {'ours' if way is suggested else 'simple'} {outcome}, {seconds:.1f} s"
            print(line, flush=True)


def easy_claims(case: Deployed) -> dict[str, list[tuple[Any, Any]]]:
    """Return minimal rules, which are true, and each without its first condition, which is not."""
    rules = [rule for rule in case.explainer().rules(case.test.head(30)) if rule.minimal]
    return {
        status: [(rule.conditions[skip:], rule.prediction) for rule in rules]
        for skip, status in enumerate(("proved", "refuted"))
    }


def verify(case: Deployed) -> None:
    explainer, row = case.explainer(), case.test.head(1)
    for status, claims in easy_claims(case).items():

        def run(claims: Any = claims, status: str = status) -> None:
            assert all(explainer.verify(c, prediction=p).status == status for c, p in claims)

        print(f"Small, verify, {status}: {1000 * per_row(run, len(claims), 4):.2f} ms")
    live = per_row(lambda: [case.model.predict_proba(row) for _ in range(20)], 20)
    print(f"Small, one live predict: {1000 * live:.2f} ms")


def veritas_verify(case: Deployed) -> None:
    """Veritas knows no missing values, and its counterexample is a box that nothing confirms."""
    import veritas

    model = clone(case.model).set_params(enable_categorical=False)
    trees = veritas.get_addtree(model.fit(case.train.to_numpy(), case.y_train), silent=True)
    signed = {0: trees, 1: trees.negate_leaf_values()}

    def interval(condition: Any) -> Any:
        low, high = np.float32(condition._span)  # XGBoost casts its input, and Veritas does not
        return veritas.Interval(low, np.nextafter(high, np.float32(np.inf)))

    def decide(conditions: Any, prediction: int) -> str:
        config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
        config.ignore_state_when_worse_than = config.stop_when_atleast_bound_better_than = 0.0
        box = {c.position: interval(c) for c in conditions}
        search = config.get_search(signed[prediction], box)
        while search.steps(100) == veritas.StopReason.NONE:
            pass
        found = search.num_solutions() and search.get_solution(0).output > 0
        return "refuted" if found else "proved"

    for status, claims in easy_claims(case).items():
        seconds = per_row(
            lambda claims=claims: [decide(*claim) for claim in claims], len(claims), 4
        )
        same = sum(decide(*claim) == status for claim in claims)
        print(f"Small, Veritas, {status}: {1000 * seconds:.2f} ms, {same} of {len(claims)} agree")


def veritas_influence(train: pd.DataFrame, y: Any) -> None:
    """Veritas takes no categories, so both get a default LightGBM on Census with those as codes."""
    import veritas

    X = train.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    X = X.astype(float)
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y)
    explainer, trees = whytree.Explainer(model, X), veritas.get_addtree(model, silent=True)
    explainer.influence("sex", X.head(2), time_limit=1)
    for column in COLUMNS["Census"]:
        found, seconds = timed(explainer.influence, column, X.head(2))
        print(f"Codes, {column}: from {found.largest:.3f} to {found.bound:.3f} in {seconds:.1f} s")
        shared = veritas.FeatMap([*X.columns])
        for other in X.columns.drop(column):
            shared.use_same_id_for(shared.get_index(other, 0), shared.get_index(other, 1))
        difference = shared.transform(trees, 0).concat_negated(shared.transform(trees, 1))
        search = veritas.Config(veritas.HeuristicType.MAX_OUTPUT).get_search(difference)
        start, reason = time.process_time(), veritas.StopReason.NONE
        while reason == veritas.StopReason.NONE and time.process_time() - start < LIMIT:
            reason = search.steps(100)
        bounds = search.current_bounds()
        low = bounds.atleast if search.num_solutions() else np.nan
        seconds = time.process_time() - start
        high = bounds.top_of_open
        print(f"Codes, {column}, Veritas: from {low:.3f} to {high:.3f} in {seconds:.1f} s")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:-1])
    given = options.parse_args()
    for name in (name for name in given.sets if name in COLUMNS):
        parts = (monotone, influence, stability, suggestions)
        chosen = [part for part in parts if part.__name__ in given.parts]
        case = fit(name, given.data) if chosen else None
        for part in chosen:
            part(name, case)
    if "Small" in given.sets and "verify" in given.parts:
        verify(fit("Small", given.data))
    if "veritas" in given.parts:
        veritas_verify(fit("Small", given.data))
        train, _, y, _ = split("Census", given.data)
        veritas_influence(train, y)


if __name__ == "__main__":
    main()
