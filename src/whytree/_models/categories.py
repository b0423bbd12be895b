"""How the libraries that split on categories themselves turn a value into a code."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whytree import _limits
from whytree._errors import InputError, listing
from whytree._models.reading import EstimatorInput, Feature, as_float64
from whytree._space.tables import is_missing, plain


@dataclass(frozen=True, eq=False)
class Codes:
    """Looks values up by name. Any other value is missing to the trees."""

    codes: Mapping[Any, float]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return each value's code."""
        return as_float64([self.codes.get(value, np.nan) for value in values.tolist()])


class UnlistedError(InputError):
    """The steps can hand the trees categories that the reader must be told of."""

    def __init__(self, names: list[Any]) -> None:
        super().__init__(f"The background lacks the categories {listing(names)}.")
        self.names = names


class OnlyCodes(Codes):
    """Looks values up by name, for trees that were read for these names alone."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return each value's code."""
        others = [v for v in values.tolist() if v not in self.codes and not is_missing(v)]
        if others:
            raise UnlistedError([*map(plain, dict.fromkeys(others))])
        return super().__call__(values)


def by_name(names: Iterable[Any], closed: bool = False) -> Feature:
    """Return the feature whose code is a value's place among these names."""
    # NaN is missing to every library, but scikit-learn's encoder can take None for a category.
    codes = {plain(name): float(code) for code, name in enumerate(names) if not _is_nan(name)}
    levels = tuple(name for name in codes if not is_missing(name))
    return Feature(Codes(codes), levels, closed)


def of_encoder(names: np.ndarray) -> Feature:
    """Return the feature for one of the `categories_` of an estimator's own OrdinalEncoder."""
    return replace(by_name(names), objects=names.dtype == object)


def by_number(given: EstimatorInput, place: int, highest: int, negative: bool = False) -> Feature:
    """Return the feature whose values are the codes. Fractions are cut off, so it is closed.

    The training rows may have codes above the highest that the model lists, or `negative` ones.
    No split names those, so one on each side stands for all.
    """
    _limits.check_limit("categories", highest, _limits.CATEGORIES)
    found = [value for value in given.distinct(place) if isinstance(value, int | float)]
    levels = dict.fromkeys([*range(highest + 1), *found])
    beyond = (-1, highest + 1) if negative else (highest + 1,)
    spare = tuple(code for code in beyond if code not in levels)
    return Feature(_whole, tuple(levels), closed=True, spare=spare)


def set_bits(words: np.ndarray) -> np.ndarray:
    """List the codes in a bitset of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def _whole(values: np.ndarray) -> np.ndarray:
    return np.trunc(as_float64(values))


def _is_nan(name: Any) -> bool:
    return isinstance(plain(name), float) and name != name
