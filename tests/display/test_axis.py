import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from tests.display.test_plots import assert_legible, said
from whytree import Condition, Explainer
from whytree._columns.observed import Distribution, histogram_edges
from whytree._render.axis import ValueAxis
from whytree._render.strips import strip

RANDOM = np.random.default_rng(0)
BELL = RANDOM.normal(40, 10, 2000)
SAVINGS = RANDOM.lognormal(7, 2, 2000)
SKEWED = {
    "savings": SAVINGS,
    "whole": SAVINGS.round(),
    "debts": -SAVINGS,
    "tiny": SAVINGS * 1e-315,
    "one wild value": np.r_[BELL, 1e15],
    "a code": np.r_[BELL.round(), [-9999] * 30],
    "far from zero": 1e6 + SAVINGS / 1e4,
    "mostly zero": np.r_[np.zeros(30_000), SAVINGS.round()],
}


def background(numbers):
    counts, edges = np.histogram(numbers, histogram_edges(numbers))
    return Distribution(tuple(edges.tolist()), (), tuple(counts.tolist()), 0)


@pytest.mark.parametrize("numbers", SKEWED.values(), ids=SKEWED)
def test_skewed_rows_spread_over_the_axis_in_order(numbers):
    rows = background(numbers)
    axis = ValueAxis(rows.edges)
    places = axis.place(np.unique(numbers))
    assert axis.uneven
    assert sum(rows.counts) == len(numbers)
    assert (np.diff(places) > 0).all()
    assert np.ptp(np.quantile(places, [0.05, 0.95])) > 0.4
    assert axis.value(places) == pytest.approx(np.unique(numbers))
    assert len(axis.ticks()) >= 3


@pytest.mark.parametrize(
    "numbers", [BELL, BELL.round(), np.r_[np.zeros(99), 1, 2], np.r_[np.zeros(99), 1e6], [7.5]]
)
def test_an_even_axis_stays_where_it_shows_the_rows(numbers):
    assert not ValueAxis(histogram_edges(np.array(numbers))).uneven


def test_a_strip_puts_bounds_and_values_over_the_bars_that_count_them():
    rows = background(SAVINGS)
    scale = strip(Condition("savings", upper=500.0), rows, {"row": -5.0}).scale
    bar = int(np.interp(scale.band[1], scale.extent, (0, len(scale.bars))))
    assert sum(rows.counts[:bar]) <= (SAVINGS <= 500).sum() <= sum(rows.counts[: bar + 1])
    assert 0 < scale.marks[0].at < scale.extent[0]


@pytest.mark.parametrize(("numbers", "uneven"), [(SAVINGS, True), (BELL, False)])
def test_every_picture_of_an_uneven_scale_says_so(numbers, uneven):
    X = numbers[:, None]
    model = DecisionTreeClassifier().fit(X, numbers < np.median(numbers))
    explainer = Explainer(model, X)
    rule = explainer.rule(X[0])
    assert_legible(rule.plot())
    assert ("uneven scale" in said(rule.plot())) is uneven
    assert ("uneven scale" in rule._repr_html_()) is uneven
    curve = explainer.verify_monotone(rule.conditions[0].feature, "increasing").plot()
    assert ("uneven scale" in curve.get_xlabel()) is uneven
