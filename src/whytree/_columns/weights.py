"""Weights as sizes: whole numbers that say how many rows each row stands for.

Whatever is weighted is worked out as if each row were repeated that often, without repeating it.
None stands for sizes that are all 1.
"""

from typing import Any

import numpy as np
import pandas as pd

from whytree._errors import InputError

_TOTAL = 2**30  # kernels add sizes up in 32 bits


def read_weights(weights: Any, rows: int, index: pd.Index | None) -> np.ndarray:
    """Return the sizes for a user's weights. Fractions are kept to a billionth of their sum."""
    try:
        numbers = np.asarray(weights, float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"sample_weight must hold a number for each background row: {error}."
        ) from error
    if numbers.shape != (rows,):
        raise InputError(
            f"sample_weight must hold one number for each of the {rows:,} background rows, but "
            f"its shape is {numbers.shape}."
        )
    if isinstance(weights, pd.Series) and index is not None and not weights.index.equals(index):
        raise InputError(
            "sample_weight has another index than the background. Put it in the same order, or "
            "pass an array."
        )
    bad = np.flatnonzero(~np.isfinite(numbers) | (numbers < 0))
    if len(bad):
        row = bad[0] if index is None else index[bad[0]]
        raise InputError(
            f"sample_weight must be finite and not negative, but row {row} has {numbers[bad[0]]:g}."
        )
    if not numbers.any():
        raise InputError("sample_weight is 0 in every row. Some must be positive.")
    if (numbers % 1).any() or (numbers / _TOTAL).sum() > 1:
        shares = numbers / numbers.max()  # their own sum may overflow
        numbers = np.maximum(np.rint(shares / shares.sum() * _TOTAL), numbers > 0)
    return numbers.astype(np.int64)


def repeated_count(rows: int, sizes: np.ndarray | None) -> int:
    """Return how many rows some rows stand for."""
    return rows if sizes is None else int(sizes.sum())


def rows_at(places: np.ndarray, sizes: np.ndarray | None) -> np.ndarray:
    """Return the rows that would be at these places, if all were repeated."""
    return places if sizes is None else sizes.cumsum().searchsorted(places, side="right")


def sizes_of(rows: slice | np.ndarray, sizes: np.ndarray | None) -> np.ndarray | None:
    """Return the sizes of some of the rows."""
    return None if sizes is None else sizes[rows]


def variance(values: np.ndarray, sizes: np.ndarray | None) -> float:
    """Return the variance of the rows' values."""
    return float(np.average((values - np.average(values, weights=sizes)) ** 2, weights=sizes))
