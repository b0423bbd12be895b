"""`whytree demo`: a boosted model of simulated loans, and its explanations."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from whytree._cli.frame import command
from whytree._files import destination

if TYPE_CHECKING:
    import pandas as pd

    from whytree._explainer import Explainer

_TREES = 400
_ROWS = 12_000
_HELD_OUT = 2000
_CUT_OFF = 0.3
_REPORT_ROWS = 30


class Lender(NamedTuple):
    """The demo's explainer, its held-out applicants, and one of those for each answer."""

    explainer: "Explainer"
    applicants: "pd.DataFrame"
    defaults: "pd.Series"
    refused: "pd.Series"
    approved: "pd.Series"


@command
def demo(
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write, or replace, an HTML report.")
    ] = None,
) -> None:
    """Train a boosted model on simulated loans, and explain some of its decisions."""
    if report is not None:
        destination(report)
    explainer, applicants, defaults, refused, approved = lender()
    about = (
        f"{_TREES} boosted trees learned the risk of default from {_ROWS - _HELD_OUT:,} simulated "
        f"loans of {applicants.shape[1]} columns.\n"
        f"The lender refuses from a risk of {_CUT_OFF:.0%} up."
    )
    typer.echo(about)
    _section("Why was the riskiest loan refused?", explainer.reason(refused, noun="applicants"))
    _section("What is enough for a refusal, whatever else holds?", explainer.rule(refused))
    _section("The same in fewer conditions?", explainer.rule(refused, max_conditions=2))
    changeable = ["amount", "months", "card use %"]
    fixed = [column for column in applicants if column not in changeable]
    _section("What would change that answer?", explainer.counterfactual(refused, fixed=fixed))
    _section("Why was another approved?", explainer.reason(approved, noun="applicants"))
    if report is not None:
        X, y = applicants[:_REPORT_ROWS], defaults[:_REPORT_ROWS]
        explainer.report(X, report, y=y, title="Simulated loan decisions", description=about)
        typer.echo(f"\nOpen {report} in a browser for {len(X)} applicants, with pictures.")
    typer.echo(
        "\nNow try a table of your own:\n"
        "  whytree explain DATA.csv --target COLUMN --method reason --rows 0,5"
    )


def lender() -> Lender:
    """Fit the demo's model."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    from whytree._explainer import Explainer

    X, y = _loans()
    train, applicants = X[_HELD_OUT:], X[:_HELD_OUT]
    model = HistGradientBoostingClassifier(
        learning_rate=0.02, max_iter=_TREES, max_depth=4, early_stopping=False, random_state=0
    ).fit(train, y[_HELD_OUT:])
    names = ["approved", "refused"]
    explainer = Explainer(model, train, decision_threshold=_CUT_OFF, class_names=names)
    risk = model.predict_proba(applicants)[:, 1]
    refused = applicants.iloc[risk.argmax()]
    approved = applicants[risk < 0.05].iloc[0]
    return Lender(explainer, applicants, y[:_HELD_OUT], refused, approved)


def _loans() -> tuple["pd.DataFrame", "pd.Series"]:
    """Simulate applications, and whether each loan defaulted."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    n = _ROWS
    X = pd.DataFrame(
        {
            "age": rng.integers(19, 75, n),
            "income": rng.lognormal(10.7, 0.4, n).round(-2),
            "amount": rng.lognormal(9, 0.6, n).round(-2),
            "months": rng.choice([12, 24, 36, 60], n, p=[0.15, 0.25, 0.35, 0.25]),
            "card use %": (100 * rng.beta(1.5, 3, n)).round(),
            "late payments": rng.poisson(0.4, n),
            "recent inquiries": rng.poisson(1.2, n),
            "open accounts": rng.poisson(5, n),
            "years in job": rng.exponential(6, n).round(),
            "savings": rng.lognormal(8, 1.2, n).round(-2),
            "housing": pd.Categorical(
                rng.choice(["owns", "rents", "family"], n, p=[0.5, 0.4, 0.1])
            ),
            "purpose": pd.Categorical(rng.choice(["car", "education", "home", "business"], n)),
        }
    )
    burden = 3 * X["amount"] / X["income"] + 0.025 * X["card use %"] + 0.01 * X["months"]
    record = X["late payments"] + 0.25 * X["recent inquiries"]
    footing = (
        0.08 * X["years in job"] + 0.2 * np.log1p(X["savings"]) + 0.5 * (X["housing"] == "owns")
    )
    y = burden + record - footing + rng.logistic(size=n) > 2.5
    X.loc[rng.random(n) < 0.05, "years in job"] = np.nan
    return X, y


def _section(question: str, result: object) -> None:
    typer.echo(f"\n{typer.style(question, bold=True)}\n{result}")
