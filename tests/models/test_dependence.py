"""What a step that takes the whole table draws on, held to the pipeline's own answers."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from whytree import Explainer
from whytree.exceptions import InputError

VALUES = {
    "loan": [1.0, 3.0, 6.0, 12.0],
    "income": [2.0, 4.0, 8.0],
    "age": [20.0, 40.0, 60.0],
    "sex": [0.0, 1.0],
}
X = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
Y = X.loan / X.income - X.age / 20
RARE = [777]


def fitted(function, table=X):
    trees = GradientBoostingRegressor(n_estimators=8, max_depth=1, learning_rate=0.7)
    return make_pipeline(FunctionTransformer(function), trees).fit(table, Y)


def plain(t, burden=None):
    return t.assign(burden=t.loan / t.income if burden is None else burden).drop(columns="sex")


def guarded(t):
    share = np.log1p(t.loan / t.income.clip(lower=1))
    return plain(t, share.where(np.isfinite(share), 0))


def no_influence(explainer, name, **keys):
    return explainer.check({"check": [{"no_influence": [name], "tolerance": 0, **keys}]})[0].verdict


@pytest.mark.parametrize("function", [plain, guarded])
def test_checks_about_other_columns_are_proved_on_a_printed_assumption(function):
    model = fitted(function)
    explainer = Explainer(model, X)
    answers = model.predict(X).reshape(4, 3, 3, 2)
    assert (np.diff(answers, axis=2) <= 0).all()
    assert not np.diff(answers, axis=3).any()
    young = {"age": (None, 20)}
    lowest = answers[:, :, 0].min()
    influence = explainer.influence("age")
    assert influence.bound == pytest.approx(np.ptp(answers, axis=2).max(), abs=1e-6)
    proofs = [
        explainer.verify_monotone("age", "decreasing"),
        no_influence(explainer, "sex"),
        explainer.verify(young, between=(lowest - 0.01, None)),
    ]
    assert {proof.status for proof in proofs} == {"proved"}
    for proof in (*proofs, influence):
        assert "computes burden from loan and income alone" in str(proof)
    assert explainer.verify_monotone("age", "increasing").status == "refuted"
    assert explainer.verify_monotone("loan", "increasing").status == "unknown"


def test_an_array_and_an_output_that_no_tree_tests():
    model = fitted(lambda a: np.c_[a[:, 2], a[:, 0] / a[:, 1], a[:, 3] * 0], X.to_numpy())
    explainer = Explainer(model, X.to_numpy(), feature_names=list(X))
    assert no_influence(explainer, "sex").status == "proved"
    assert no_influence(explainer, "income").status == "refuted"


def test_a_branch_that_takes_only_the_sources_needs_no_assumption():
    share = FunctionTransformer(lambda t: (t.loan / t.income).to_frame())
    steps = ColumnTransformer([("share", share, ["loan", "income"]), ("a", "passthrough", ["age"])])
    model = make_pipeline(steps, fitted(plain)[-1]).fit(X, Y)
    verdict = no_influence(Explainer(model, X), "sex")
    assert verdict.status == "proved"
    assert "It holds where" not in str(verdict)


def share(t):
    return t.loan / t.income


SLY = {
    "equal": lambda t: plain(t, share(t).where(t.loan != 777, 9 * t.sex)),
    "computed": lambda t: plain(t, share(t).where(t.loan * t.income != 1554, t.sex)),
    "listed": lambda t: plain(t, share(t).where(~t.loan.isin(RARE), t.sex)),
    "unseen": lambda t: plain(t, share(t).where(t.loan.astype(float) / 10 != 77.7, t.sex)),
    "as an array": lambda t: plain(
        t, share(t).where(t.loan.astype(float) / 10 != 77.7, t.to_numpy()[:, 3])
    ),
    "by row": lambda t: plain(
        t, t.apply(lambda r: r.sex * 9 if r.loan == 7 * r.income * 55.5 else share(r), axis=1)
    ),
    "handed on": lambda t: plain(t).assign(age=t.age.where(t.loan * t.income != 1554, 99 * t.sex)),
    "by type": lambda t: plain(
        t,
        share(t)
        - 9e9
        * (t.select_dtypes(float) == 777).any(axis=1)
        * (t.select_dtypes(float) == 1).any(axis=1),
    ),
}


@pytest.mark.parametrize("name", SLY)
def test_a_dependence_that_only_rare_rows_show_is_not_proved_away(name):
    def function(t):
        return SLY[name](t).assign(burden=lambda t: t.burden * 3)

    model = fitted(function)
    pair = pd.DataFrame({"loan": 777.0, "income": 2.0, "age": 40.0, "sex": [0.0, 1.0]})
    assert np.ptp(model.predict(pair)) > 0
    assert no_influence(Explainer(model, X), "sex").status != "proved"


@pytest.mark.parametrize(
    "recode",
    [
        lambda t: t.replace(4321, 0),
        lambda t: t.assign(age=t.age.mask(t.age.isin([4321]), 0)),
        lambda t: t.assign(age=t.age.mask(t.age.astype(float) / 10 == 432.1, 0)),
    ],
)
def test_a_code_in_a_handed_on_column_stops_a_proof(recode):
    model = fitted(lambda t: plain(recode(t)))
    explainer = Explainer(model, X)
    old = X.assign(age=60.0)
    highest = model.predict(old).max() + 0.01
    assert model.predict(X.assign(age=4321.0)).max() > highest
    assert explainer.verify({"age": (60, None)}, between=(None, highest)).status != "proved"
    assert explainer.verify_monotone("age", "decreasing").status != "proved"


def test_a_dependence_that_takes_two_gaps_is_not_proved_away():
    model = fitted(lambda t: plain(t, share(t).mask(t.loan.isna() & t.income.isna(), t.sex)))
    assert no_influence(Explainer(model, X), "sex").status != "proved"


def test_a_row_that_breaks_the_assumption_is_refused():
    def unnoticed(t):
        rare = t.loan.astype(float) / 10 == 77.7
        return plain(t, share(t).mask(rare, t.sex) if rare.any() else None)

    model = fitted(unnoticed)
    explainer = Explainer(model, X)
    checked = explainer.check({"check": [{"no_influence": ["sex"]}]})
    for shown in (str(checked), str(checked.to_dict())):
        assert "computes burden from loan and income alone" in shown
    row = X.head(1).assign(loan=777.0)
    with pytest.raises(InputError, match="draws on a column that it otherwise does not use"):
        explainer.rule(row)
    assert "alone" in str(no_influence(explainer, "sex"))
    assert no_influence(Explainer(model, pd.concat([X, row])), "sex").status != "proved"
