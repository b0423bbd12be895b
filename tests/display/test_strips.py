import math

import numpy as np
import pytest

from whytree import Condition
from whytree._columns.meanings import PLAIN
from whytree._columns.observed import Distribution
from whytree._render.strips import NO_BACKGROUND, strip
from whytree._results.usage import named, usage

TENS = Distribution((0.0, 10.0, 20.0, 30.0, 40.0), (), (1, 400, 200, 0), 0)
JOBS = Distribution((), tuple("abcdefghijkl"), (50, 20, 10, 5, 4, 3, 2, 1, 1, 1, 1, 1), 1)


def number_at(scale, place, low=0, high=40):
    return low + (high - low) * (place - scale.extent[0]) / (scale.extent[1] - scale.extent[0])


@pytest.mark.parametrize("value", [15.0, -100.0, 500.0])
def test_band_mark_and_ticks_lie_where_their_numbers_are(value):
    condition = Condition("x", lower=min(value, 12.0), upper=max(value, 31.0))
    scale = strip(condition, TENS, {"row": value}).scale
    assert [number_at(scale, at) for at in scale.band] == pytest.approx(
        [condition.lower, condition.upper]
    )
    for label in scale.marks + scale.ticks:
        assert 0 < label.at < 1
        assert number_at(scale, label.at) == pytest.approx(float(label.text), abs=1e-9)


def test_an_open_side_runs_to_the_end():
    assert strip(Condition("x", lower=12.0), TENS, {}).scale.band[1] == 1
    assert strip(Condition("x", upper=12.0), TENS, {}).scale.band[0] == 0


def test_one_row_leaves_a_bar_and_none_leaves_none():
    assert strip(None, TENS, {}).scale.bars == (0.05, 1.0, 0.5, 0.0)


@pytest.mark.parametrize(("inclusive", "last"), [(True, 2.5), (False, 1.5)])
def test_a_whole_number_is_lit_only_if_it_is_admitted(inclusive, last):
    counts = Distribution((0.5, 1.5, 2.5, 3.5), (), (1, 1, 1), 0)
    scale = strip(Condition("x", upper=2.0, upper_inclusive=inclusive), counts, {}).scale
    assert number_at(scale, scale.lit[1], 0.5, 3.5) == pytest.approx(last)


@pytest.mark.parametrize("size", [1e-300, 1e-6, 1e12, 1.7e308])
def test_any_magnitude_has_a_finite_layout(size):
    background = Distribution((-size, 0.0, size), (), (3, 4), 0)
    scale = strip(Condition("x", lower=size / 3), background, {"row": size / 2}).scale
    assert scale.extent[0] < scale.band[0] < scale.marks[0].at < scale.extent[1]
    assert size / 3 in [float(tick.text.replace(",", "")) for tick in scale.ticks]


def test_values_without_a_place_become_chips():
    condition = Condition("x", lower=3.0, missing=True)
    for value, text in (None, "missing"), (math.inf, "inf"):
        picture = strip(condition, TENS, {"row": value})
        assert picture.scale.marks == ()
        assert [chip.text for chip in picture.chips if chip.role] == [text]


def test_rounding_never_carries_a_value_out_of_its_range():
    assert PLAIN.beside(0.12345678, Condition("x", lower=0.1)._admits) == "0.1235"
    assert PLAIN.beside(0.12345678, Condition("x", upper=0.12345679)._admits) == "0.12345678"


def test_chips_account_for_every_category_and_always_show_the_rows():
    chips = strip(Condition("job", excluded=tuple("abcdefghi")), JOBS, {"row": "l"}).chips
    assert [(c.text, c.admitted) for c in chips if c.role] == [("l", True)]
    for admitted, expected in (True, 3 + 1), (False, 9 + 1):  # with any other; with missing
        texts = [chip.text for chip in chips if chip.admitted is admitted]
        assert sum(int(t.split()[0]) if t.endswith("more") else 1 for t in texts) == expected


def test_a_category_spelled_missing_is_not_the_missing_value():
    condition = Condition("job", categories=("missing",), missing=True)
    assert [c.text for c in strip(condition, NO_BACKGROUND, {}).chips] == ['"missing"', "missing"]


def test_usage_agrees_with_counting_by_hand(results):
    rules = results["rules"]
    outcomes = named([rule._outcome() for rule in rules])
    found = usage(outcomes, [rule._columns_used() for rule in rules])
    assert sum(rows for _, rows in found.outcomes) == len(rules)
    assert len(found.shares) > 1
    for name, shares in found.shares.items():
        for (label, _), share in zip(found.outcomes, shares, strict=True):
            lists = [[c.feature for c in r.conditions] for r in rules if r.prediction == label]
            assert share.used == pytest.approx(np.mean([name in names for names in lists]))
            assert share.leading == pytest.approx(np.mean([name in names[:3] for names in lists]))
