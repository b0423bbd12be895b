"""The features that a concept tree tests, and a table of rows as one matrix over them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from whytree._errors import InputError, listing
from whytree._results.stored import NONE, SCALAR, Fields, storable
from whytree._space.tables import as_numbers, or_none

UNSEEN = -1


@dataclass(frozen=True)
class Feature:
    """A numeric column, a categorical column or a one-hot group.

    Attributes
    ----------
    name : str
    position : int
        Its place among the tree's features.
    categories : tuple or None
        The values seen in training, or None for a number. Among them None stands for missing.
        A one-hot group's categories are its columns, and then None for "none of them".
    one_hot : bool
    gaps : bool
        Whether a numeric feature had missing values in training.
    levels : tuple or None
        The levels of a pandas `category` column, in their order, which some models rely on.
    """

    name: str
    position: int
    categories: tuple[Any, ...] | None = field(default=None, repr=False, hash=False)
    one_hot: bool = False
    gaps: bool = False
    levels: tuple[Any, ...] | None = field(default=None, repr=False, hash=False)

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that hold this feature."""
        return self.categories[:-1] if self.one_hot and self.categories else (self.name,)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Return numbers with NaN for missing, or each category's place in `categories`."""
        if self.categories is None:
            return as_numbers(frame[self.name])
        if self.one_hot:
            return self._set_column(frame)
        codes, values = factorize(frame[self.name])
        place = {category: code for code, category in enumerate(self.categories)}
        return np.array([place.get(value, UNSEEN) for value in values], dtype=float)[codes]

    def _set_column(self, frame: pd.DataFrame) -> np.ndarray:
        flags = np.column_stack([as_numbers(frame[name]) for name in self.columns])
        wrong = ~np.isin(flags, (0, 1)).all(axis=1) | (flags.sum(axis=1) > 1)
        if wrong.any():
            raise InputError(
                f"The one-hot group {self.name!r} must hold zeros and at most one 1, but row "
                f"{wrong.argmax()} holds {listing(flags[wrong.argmax()].tolist())}. "
                "Correct the row, or fit with a one_hot that lacks the group, such as one_hot={}."
            )
        return np.where(flags.any(axis=1), flags.argmax(axis=1), len(self.columns)).astype(float)

    def to_dict(self) -> dict[str, Any]:
        """Return the feature as it is written inside a stored result."""
        categories = None if self.categories is None else list(map(storable, self.categories))
        return {
            "name": self.name,
            "categories": categories,
            "one_hot": self.one_hot,
            "gaps": self.gaps,
            "levels": None if self.levels is None else list(map(storable, self.levels)),
        }

    @classmethod
    def from_fields(cls, fields: Fields, position: int) -> "Feature":
        """Read what `to_dict` wrote."""
        name, one_hot = fields.get("name", str), fields.get("one_hot", bool)
        numeric = fields.get("categories", list, NONE) is None
        categories = None if numeric else fields.items("categories", *SCALAR, NONE)
        if one_hot:
            *columns, last = categories or (None,)
            if not columns or last is not None or not all(isinstance(c, str) for c in columns):
                raise fields.error(f"the one-hot group {name!r} must list its columns, then null")
        levels = (
            None if fields.get("levels", list, NONE) is None else fields.items("levels", *SCALAR)
        )
        if levels and len(set(levels)) < len(levels):
            raise fields.error(f"the levels of {name!r} repeat")
        return cls(name, position, categories, one_hot, fields.get("gaps", bool), levels)


def factorize(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Return each row's code and the distinct values, with None for every spelling of missing."""
    try:
        codes, values = pd.factorize(column, use_na_sentinel=False)
    except TypeError as error:
        raise InputError(
            f"Column {column.name!r} must hold numbers or categories ({error}). Convert it."
        ) from error
    return codes, [or_none(value) for value in values.tolist()]


def encode(features: Sequence[Feature], frame: pd.DataFrame) -> np.ndarray:
    """Return a matrix with one column for each feature."""
    return np.column_stack([feature.encode(frame) for feature in features])
