import io

import numpy as np
import pytest
from matplotlib import pyplot

from tests.display.test_axis import SAVINGS, background
from tests.display.test_plots import assert_legible, said
from whytree._methods.contributions.plot import Dots, draw_player, draw_players
from whytree._methods.contributions.trends import Trend
from whytree._methods.effects.plot import (
    EffectCurve,
    HeatMap,
    draw_curve,
    draw_curves,
    draw_heat_map,
)
from whytree._methods.effects.wording import Band
from whytree._render.frame import Caption

LONG = "$x^$ " + "a_very_long_name_" * 12
CAPTION = Caption(f"Of {LONG}", f"log-odds of {LONG}", ["A note on $\\y$."], lead=LONG)
GAPPY = np.where(np.arange(len(SAVINGS)) % 7, SAVINGS, np.nan)
JOBS = np.array([f"{i % 50} {LONG}" if i % 9 else None for i in range(len(SAVINGS))])
PUSH = np.where(SAVINGS > 1000, -1.0, 1.0)
DOTS = {
    "gaps": Dots(LONG, PUSH, GAPPY),
    "categories": Dots(LONG, np.arange(len(JOBS)) % 50 / 50, JOBS),
    "no values": Dots(LONG, PUSH),
    "one row": Dots("x", np.array([0.3]), np.array([5.0])),
    "no effect": Dots("x", np.zeros(4), np.array([1.0, 2.5, np.inf, np.nan])),
    "all missing": Dots("x", np.ones(3), np.full(3, np.nan)),
}
STEPS = np.array([-1.0, 0.5, 2.0, 99.0])  # no row reaches the last
LEVELS = [
    Band("", f"{i} {LONG}", i, i / 40, 0, i / 40 - 1, i / 40 + 1, i / 2000) for i in range(1, 40)
]
CUTS = np.array([100.0, 5000.0, 1e12])
HEIGHTS = np.array([STEPS, STEPS - 1, STEPS + 1])
NUMBERS = EffectCurve(LONG, "0.3", LEVELS, background(SAVINGS), CUTS, HEIGHTS)
CATEGORIES = EffectCurve(LONG, "0.2", LEVELS)
BANDS = ([LONG, "b"], [LONG] * 8)
GRID = HeatMap((LONG, LONG), BANDS, np.arange(16.0).reshape(2, 8) - 3, np.eye(2, 8, dtype=int) * 70)
PICTURES = {
    **{f"one, {k}": lambda ax, d=d: draw_player(CAPTION, d, ax) for k, d in DOTS.items()},
    **{f"all, {k}": lambda ax, d=d: draw_players(CAPTION, [d, d], ax) for k, d in DOTS.items()},
    "curve": lambda ax: draw_curve(CAPTION, NUMBERS, ax),
    "levels": lambda ax: draw_curve(CAPTION, CATEGORIES, ax),
    "curves": lambda ax: draw_curves(CAPTION, [NUMBERS, CATEGORIES] * 5, ax),
    "heat map": lambda ax: draw_heat_map(CAPTION, GRID, ax),
}


def place_of(ax, words):
    return next(text for text in ax.texts if text.get_text() == words).get_position()


def dots_in(ax):
    return np.concatenate([dots.get_offsets() for dots in ax.collections])


@pytest.mark.parametrize("draw", PICTURES.values(), ids=PICTURES)
def test_awkward_columns_stay_legible_and_names_stay_text(draw):
    ax = draw(None)
    assert_legible(ax)
    ax.figure.savefig(io.BytesIO(), format="svg")


def test_the_users_axes_hold_all_of_a_picture():
    figure, (left, _) = pyplot.subplots(1, 2, figsize=(14, 5))
    assert PICTURES["curve"](left) is left
    assert_legible(left)
    assert pyplot.get_fignums() == [figure.number]


def test_the_values_at_each_end_of_a_lane_are_named():
    term = np.tile([36.0, 60.0, np.nan], 20)
    jobs = np.array(["clerk", "cook"] * 30, object)
    players = [Dots("term", np.tile([0, 2, -2], 20), term), Dots("job", np.tile([1, -1], 30), jobs)]
    ax = draw_players(Caption("", "price"), players, None)
    zero = place_of(ax, "0")[0]
    assert place_of(ax, '"cook"')[0] < zero < place_of(ax, '"clerk"')[0] < place_of(ax, "60")[0]
    assert "36" not in said(ax)


def test_a_concept_names_the_column_whose_values_it_gives():
    trend = Trend("wage", highest=("above 900", 1.0), lowest=("0", -1.0))
    ax = draw_players(Caption("", "price"), [Dots("Income", PUSH, trend=trend)], None)
    assert place_of(ax, "wage: 0")[0] < place_of(ax, "0")[0] < place_of(ax, "wage: above 900")[0]


def test_a_single_row_is_bars_beside_its_values():
    term = Dots("term", np.array([-0.5]), np.array([36.0]))
    job = Dots("job", np.array([1.5]), np.array([None]))
    ax = draw_players(Caption("", "price"), [term, job], None)
    assert "job is missing +1.5 term is 36 \N{MINUS SIGN}0.5" in said(ax)
    up, down = ax.patches
    assert up.get_width() == pytest.approx(3 * down.get_width())
    assert down.get_x() + down.get_width() == pytest.approx(up.get_x())


def test_weak_players_are_summed_and_rare_values_are_counted():
    players = [Dots(f"c{i}", np.full(3, i / 10)) for i in range(16)]
    assert "3 others together 0.3" in said(draw_players(Caption("", "price"), players, None))
    assert "24 rarer values" in said(PICTURES["one, categories"](None))
    assert "Not shown: 3 more values in 6 rows." in said(PICTURES["levels"](None))


def test_many_rows_make_few_dots_and_the_same_each_time_with_no_outlier_lost():
    values = np.random.default_rng(0).normal(size=100_000)
    player = Dots("x", np.r_[values[1:], 20], values)
    first, second = (draw_players(Caption("", "price"), [player], None) for _ in range(2))
    assert len(dots_in(first)) < 10_000
    assert np.array_equal(dots_in(first), dots_in(second))
    assert dots_in(first)[:, 0].max() == pytest.approx(place_of(first, "+20")[0])


def test_a_step_lies_at_its_value_and_only_where_rows_are():
    ax = draw_curve(Caption("", "price"), NUMBERS._replace(levels=()), None)
    steps, first, last = ax.lines[-3:]
    xs, ys = steps.get_data()
    assert len(set(ys)) == 3
    assert [*first.get_ydata(), *last.get_ydata()] == [ys[0], ys[-1]]  # a dot at each end
    assert xs[1] == pytest.approx(place_of(ax, "100")[0])
    assert ys[-1] < ys[0]  # a sheet's y runs down
    assert ys[-1] == pytest.approx(place_of(ax, "+2")[1], abs=4)


def test_a_heat_map_writes_the_cells_that_hold_rows_and_no_others():
    ax = PICTURES["heat map"](None)
    assert "\N{MINUS SIGN}3.0 70 +6.0 70" in said(ax)
    assert len(ax.patches) == 2


def test_a_wide_heat_map_is_turned_and_then_cut():
    bands = ([f"a{i}" for i in range(12)], [f"b{i}" for i in range(30)])
    rows = np.outer(np.arange(1, 13), np.ones(30, int))
    ax = draw_heat_map(Caption("", "price"), HeatMap(("a", "b"), bands, -1e4 * rows, rows), None)
    assert_legible(ax)
    assert "Not shown: 2 rarer values of a." in said(ax)
    assert place_of(ax, "\N{MINUS SIGN}50,000")[0] == place_of(ax, "a4")[0]


@pytest.mark.parametrize(("factor", "text"), [(1.25, "+25%"), (0.5, "\N{MINUS SIGN}50%")])
def test_changes_of_a_logarithm_are_written_in_percent(factor, text):
    assert Caption("", "price", percent=True).change(np.log(factor)) == text
