"""The features that a concept tree tests, their literals, and m-of-n tests of those."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.dummies import BROKEN, dummy_cells
from whytree._columns.tables import as_numbers, or_none
from whytree._errors import InputError, listing
from whytree._stored import NONE, NUMBER, SCALAR, Fields, storable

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
        cells = dummy_cells(flags)
        if BROKEN in cells:
            row = (cells == BROKEN).argmax()
            raise InputError(
                f"The one-hot group {self.name!r} must hold zeros and at most one 1, but row "
                f"{row} holds {listing(flags[row].tolist())}. "
                "Correct the row, or fit with a one_hot that lacks the group, such as one_hot={}."
            )
        return cells.astype(float)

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

    feature: Feature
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

    def to_dict(self) -> dict[str, Any]:
        """Return the literal as it is written inside a stored result."""
        return {
            "feature": self.feature.name,
            "operator": self.operator,
            "value": storable(self.value),
            "missing": self.missing,
        }

    @classmethod
    def from_fields(cls, fields: Fields, features: dict[str, Feature]) -> "Literal":
        """Read what `to_dict` wrote."""
        name, operator = fields.get("feature", str), fields.choice("operator", tuple(OPPOSITE))
        if name not in features:
            raise fields.error(f"a literal tests the unknown feature {name!r:.60}")
        feature, value = features[name], fields.get("value", *SCALAR, NONE)
        literal = cls(feature, operator, value, fields.get("missing", bool))
        if literal.has_threshold:
            fits = feature.categories is None and isinstance(value, NUMBER)
        else:
            fits = value in ((None,) if feature.categories is None else feature.categories)
        if not fits:
            raise fields.error(f"{name!r} cannot be tested for {operator} {value!r:.60}")
        return literal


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

    def to_dict(self) -> dict[str, Any]:
        """Return the test as it is written inside a stored result."""
        return {"m": self.m, "literals": [literal.to_dict() for literal in self.literals]}

    @classmethod
    def from_fields(cls, fields: Fields, features: dict[str, Feature]) -> "MofN":
        """Read what `to_dict` wrote."""
        m = fields.get("m", int)
        literals = tuple(Literal.from_fields(f, features) for f in fields.children("literals"))
        if not 1 <= m <= len(literals):
            raise fields.error(f"a test asks for {m} of {len(literals)} literals")
        return cls(m, literals)


def tally(literals: Sequence[Literal], rows: np.ndarray) -> np.ndarray:
    """Count the literals that hold for each encoded row."""
    count = np.zeros(len(rows), dtype=np.intp)
    for literal in literals:
        count += literal.holds(rows[:, literal.feature.position])
    return count


def comparison_text(literal: Literal) -> str:
    """Write what a literal says of its feature, without the feature's name."""
    feature = literal.feature
    if literal.has_threshold:
        gap = " or missing" if literal.missing and feature.gaps else ""
        return f"{literal.operator} {words.number(literal.value)}{gap}"
    equal = literal.operator == "=="
    if feature.one_hot and literal.value is None:
        return f"has {'no' if equal else 'a'} column set"
    if isinstance(literal.value, bool) and set(feature.categories or ()) == {False, True}:
        return f"is {literal.value == equal}"
    return f"is {'' if equal else 'not '}{category_text(feature, literal.value)}"


def literal_text(item: Literal) -> str:
    """Write a literal."""
    return f"{words.name(item.feature.name)} {comparison_text(item)}"


def category_text(feature: Feature, value: Any) -> str:
    """Write one value of a feature."""
    if value is None:
        return "none of its columns" if feature.one_hot else "missing"
    return words.value(value)


def value_text(item: Literal, value: Any) -> str:
    """Write a row's value beside a literal: briefly, unless that would cross the threshold."""
    if value is None or item.feature.categories is not None:
        return category_text(item.feature, value)
    short = words.rounded(float(value))
    crosses = item.has_threshold and (
        (float(short.replace(",", "")) <= item.value) != (float(value) <= item.value)
    )
    return words.number(float(value)) if crosses else short


def quantifier_text(test: MofN) -> str:
    """Write how many literals must hold. A single literal needs no such words."""
    n = len(test.literals)
    if n == 1:
        return ""
    if test.m == n:
        return "both of" if n == 2 else "all of"
    return "any of" if test.m == 1 else f"at least {test.m} of"
