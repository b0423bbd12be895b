"""The features that a concept tree tests, their literals, and m-of-n tests of those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd

from whytree._columns.dummies import BROKEN, dummy_cells
from whytree._columns.meanings import meaning
from whytree._columns.tables import as_numbers, or_none
from whytree._errors import InputError, listing
from whytree._stored.codec import NOT_STORED
from whytree._stored.values import Category, MalformedError, Via

UNSEEN = -1

OPPOSITE = {"<=": ">", ">": "<=", "==": "!=", "!=": "=="}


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
    position: Annotated[int, NOT_STORED]
    categories: tuple[Any, ...] | None = field(default=None, repr=False, hash=False)
    one_hot: bool = False
    gaps: bool = False
    levels: tuple[Category, ...] | None = field(default=None, repr=False, hash=False)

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
        cells = dummy_cells(flags)
        if BROKEN in cells:
            row = (cells == BROKEN).argmax()
            raise InputError(
                f"The one-hot group {self.name!r} must hold zeros and at most one 1, but row "
                f"{row} holds {listing(flags[row].tolist())}. "
                "Correct the row, or fit with a one_hot that lacks the group, such as one_hot={}."
            )
        return cells.astype(float)

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        fields["position"] = -1  # until its tree numbers it

    def _fault(self) -> str | None:
        if self.one_hot:
            *columns, last = self.categories or (None,)
            if not columns or last is not None or not all(isinstance(c, str) for c in columns):
                return f"the one-hot group {self.name!r} must list its columns, then null"
        if self.levels and len(set(self.levels)) < len(self.levels):
            return f"the levels of {self.name!r} repeat"
        return None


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


def _write_feature(feature: Feature) -> str:
    return feature.name


def _read_feature(name: str) -> Feature:
    """Return a stand-in, until `MofN.about` finds the feature. It may have had missing values."""
    return Feature(name, -1, gaps=True)


@dataclass(frozen=True)
class Literal:
    """One comparison of a feature with a value.

    Attributes
    ----------
    feature : Feature
    operator : {"<=", ">", "==", "!="}
    value : object
        A threshold or a category. None, with "==" or "!=", asks whether the value is missing.
    missing : bool
        Whether a comparison with a threshold holds for a missing value.
    """

    feature: Annotated[Feature, Via(_write_feature, _read_feature)]
    operator: str
    value: Any
    missing: bool = False

    @property
    def has_threshold(self) -> bool:
        """Whether it compares by order rather than by equality."""
        return self.operator in ("<=", ">")

    def negated(self) -> "Literal":
        """Return the literal that holds exactly when this one does not."""
        missing = self.has_threshold and not self.missing
        return replace(self, operator=OPPOSITE[self.operator], missing=missing)

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Say for each encoded value of the feature whether the literal holds."""
        if self.has_threshold:
            met = values <= self.value if self.operator == "<=" else values > self.value
            return met | np.isnan(values) if self.missing else met
        categories = self.feature.categories
        equal = np.isnan(values) if categories is None else values == categories.index(self.value)
        return equal if self.operator == "==" else ~equal

    def _fault(self) -> str | None:
        fits = isinstance(self.value, int | float) or not self.has_threshold
        return None if self.operator in OPPOSITE and fits else self.misfit

    @property
    def misfit(self) -> str:
        """What is wrong with a stored literal that does not fit its feature."""
        return f"{self.feature.name!r} cannot be tested for {self.operator:.9} {self.value!r:.60}"

    def fits(self) -> bool:
        """Say whether its feature can be tested like this."""
        categories = self.feature.categories
        if self.has_threshold:
            return categories is None
        return self.value in ((None,) if categories is None else categories)


@dataclass(frozen=True)
class MofN:
    """A test that holds when at least `m` of its `literals` do."""

    m: int
    literals: tuple[Literal, ...]

    def negated(self) -> "MofN":
        """Return the test that holds exactly when this one fails."""
        literals = tuple(literal.negated() for literal in self.literals)
        return MofN(len(literals) - self.m + 1, literals)

    def holds(self, rows: np.ndarray) -> np.ndarray:
        """Say for each encoded row whether the test holds."""
        return tally(self.literals, rows) >= self.m

    def about(self, features: Mapping[str, Feature]) -> "MofN":
        """Return a loaded test with its features, of which it stores only the names."""
        literals = []
        for literal in self.literals:
            name = literal.feature.name
            if name not in features:
                raise MalformedError(f"a literal tests the unknown feature {name!r:.60}")
            literals.append(replace(literal, feature=features[name]))
        return MofN(self.m, tuple(literals))

    def _fault(self) -> str | None:
        count = len(self.literals)
        return None if 1 <= self.m <= count else f"a test asks for {self.m} of {count} literals"


def tally(literals: Sequence[Literal], rows: np.ndarray) -> np.ndarray:
    """Count the literals that hold for each encoded row."""
    count = np.zeros(len(rows), dtype=np.intp)
    for literal in literals:
        count += literal.holds(rows[:, literal.feature.position])
    return count


def comparison_text(literal: Literal) -> str:
    """Write what a literal says of its feature, without the feature's name."""
    feature = literal.feature
    own = meaning(feature.name)
    if literal.has_threshold:
        # A code is a name and no quantity, so the words must say on which side it falls.
        others = [own.exact(code) for code in own.codes if literal.holds(np.array(float(code)))]
        others += ["missing"] if literal.missing and feature.gaps else []
        return " or ".join([f"{literal.operator} {own.quantity(literal.value)}", *others])
    equal = literal.operator == "=="
    if feature.one_hot and literal.value is None:
        return f"has {'no' if equal else 'a'} column set"
    if isinstance(literal.value, bool) and set(feature.categories or ()) == {False, True}:
        return f"is {own.exact(literal.value == equal)}"
    return f"is {'' if equal else 'not '}{category_text(feature, literal.value)}"


def literal_text(item: Literal) -> str:
    """Write a literal."""
    return f"{meaning(item.feature.name).title} {comparison_text(item)}"


def category_text(feature: Feature, value: Any) -> str:
    """Write one value of a feature."""
    if value is None:
        return "none of its columns" if feature.one_hot else "missing"
    return meaning(feature.name).exact(value)


def value_text(item: Literal, value: Any) -> str:
    """Write a row's value beside a literal: briefly, unless that would cross the threshold."""
    if value is None or item.feature.categories is not None:
        return category_text(item.feature, value)
    return meaning(item.feature.name).beside(float(value), lambda x: item.holds(np.array(x)))


def quantifier_text(test: MofN) -> str:
    """Write how many literals must hold. A single literal needs no such words."""
    n = len(test.literals)
    if n == 1:
        return ""
    if test.m == n:
        return "both of" if n == 2 else "all of"
    return "any of" if test.m == 1 else f"at least {test.m} of"
