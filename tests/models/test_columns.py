"""A whole column is read as its values are, one by one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from whytree._columns.columns import SPELLINGS, Column
from whytree._columns.observed import Observed
from whytree._columns.tables import as_numbers
from whytree.exceptions import InputError

NUMBERS = Column("n", 0, np.array([-1.0, 2.0, np.inf]), levels=(0.0, 9.0), spellings=("NaN",))
TEXT = Column("t", 0, levels=("a", "b"), unseen=("?",), spellings=tuple(SPELLINGS))
CASES = [
    (NUMBERS, np.array([-np.inf, 2.0, 3.0, -0.0, 0.0, 9.0, np.nan]), [0, 1, 2, 3, 3, 4, 5]),
    (TEXT, np.array(["b", "z", np.nan, pd.NaT, None, pd.NA], object), [1, 2, 3, 3, 4, 5]),
]


@pytest.mark.parametrize(("column", "values", "cells"), CASES)
def test_each_value_and_each_kind_of_gap_finds_its_cell(column, values, cells):
    rows = np.random.default_rng(0).integers(len(values), size=100)
    assert column.cells_of(values[rows]).tolist() == [cells[i] for i in rows]
    assert column.cells_of(values[:0]).tolist() == []


@pytest.mark.parametrize(("column", "values", "cells"), CASES)
def test_a_value_in_a_rejected_cell_is_refused(column, values, cells):
    for cell in set(cells):
        strict = replace(column, rejected=frozenset([cell]))
        others = np.not_equal(cells, cell)
        assert strict.cells_of(values[others]).tolist() == [c for c in cells if c != cell]
        with pytest.raises(InputError, match=f"Column '{column.name}'"):
            strict.cells_of(values)


def test_objects_are_numbers_unless_they_are_text_or_too_large():
    plain = [1, 2.5, True, None, pd.NA, np.nan]
    found = as_numbers(pd.Series(plain, dtype=object))
    np.testing.assert_array_equal(found, [1, 2.5, 1, np.nan, np.nan, np.nan])
    for bad in ("3", 10**400, pd.NaT):
        with pytest.raises(InputError, match="must hold numbers"):
            as_numbers(pd.Series([*plain, bad], dtype=object))


@pytest.mark.parametrize("rows", [1, 2, 7, 500])
@pytest.mark.parametrize("digits", [0, 1, 12])
@pytest.mark.parametrize("skew", [0.1, 3])
def test_a_background_is_summed_up_as_numpy_would(rows, digits, skew):
    values = np.random.default_rng(0).lognormal(2, skew, rows).round(digits)
    column = Column("n", 0, np.array([np.inf]))
    observed = Observed.of(column, values, column.cells_of(values))
    assert observed.median == np.median(values)
    assert list(observed.heights) == np.histogram(values, observed.edges)[0].tolist()
