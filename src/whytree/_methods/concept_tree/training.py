"""The training table: its features, what they mean, and its rows encoded over them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whytree import _limits
from whytree._columns.columns import Column
from whytree._columns.concepts import Concepts
from whytree._columns.dictionary import code_of, dictionary_of, read_entries
from whytree._columns.meanings import Dictionary, meaning
from whytree._columns.tables import as_numbers
from whytree._errors import InputError
from whytree._methods.concept_tree.splits import Feature, encode, factorize

NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal")


class Training:
    """A training table, its features, and its rows encoded over them."""

    def __init__(self, frame: pd.DataFrame, groups: Sequence[Column] = ()) -> None:
        if frame.empty:
            raise InputError(f"X has shape {frame.shape}. Give it at least one row and column.")
        _limits.check_limit("columns", frame.shape[1], _limits.COLUMNS)
        self.frame = frame
        self.features = _features(frame, {group.name: group.dummy_names for group in groups})
        self.rows = encode(self.features, frame)
        # Copying a real cell keeps its type, and the way the table spells "missing".
        self._examples = {
            feature.name: np.unique(self.rows[:, feature.position], return_index=True)[1]
            for feature in self.features
            if feature.categories is not None and not feature.one_hot
        }

    def decode(self, rows: np.ndarray) -> pd.DataFrame:
        """Return encoded rows as a frame with the training table's columns and types."""
        columns: dict[str, Any] = {}
        dtypes = self.frame.dtypes.to_dict()
        for feature, values in zip(self.features, rows.T, strict=True):
            name = feature.name
            if feature.one_hot:
                for code, dummy in enumerate(feature.columns):
                    columns[dummy] = _cast(values == code, dtypes[dummy])
            elif feature.categories is None:
                columns[name] = _cast(values, dtypes[name])
            else:
                examples = self._examples[name][values.astype(np.intp)]
                columns[name] = self.frame[name].iloc[examples].reset_index(drop=True)
        return pd.DataFrame({name: columns[name] for name in dtypes})


def _cast(values: np.ndarray, dtype: Any) -> Any:
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return values.astype(dtype)
    return pd.Series(values).astype(dtype)


def _features(frame: pd.DataFrame, groups: dict[str, tuple[str, ...]]) -> tuple[Feature, ...]:
    owner = {column: name for name, columns in groups.items() for column in columns}
    names = dict.fromkeys(owner.get(column, column) for column in frame.columns)
    return tuple(
        Feature(name, position, (*groups[name], None), one_hot=True)
        if name in groups
        else _feature(frame[name], position)
        for position, name in enumerate(names)
    )


def _feature(column: pd.Series, position: int) -> Feature:
    name = str(column.name)
    boxed = column.dtype == object and pd.api.types.infer_dtype(column) in NUMERIC_OBJECTS
    if column.dtype.kind in "iuf" or boxed:
        numbers = as_numbers(column)
        if np.isinf(numbers).any():
            raise InputError(f"Column {name!r} holds infinity. Replace it by a number or NaN.")
        gaps = np.isnan(numbers)
        codes = meaning(name).codes
        if not codes or not np.isin(numbers[~gaps], list(codes)).all():  # else they are categories
            return Feature(name, position, gaps=bool(gaps.any()))
    categories = tuple(dict.fromkeys(factorize(column)[1]))
    _limits.check_limit(f"categories in {name!r}", len(categories), _limits.CATEGORIES)
    typed = isinstance(column.dtype, pd.CategoricalDtype)
    levels = tuple(column.dtype.categories.tolist()) if typed else None
    return Feature(name, position, categories, levels=levels)


def read_dictionary(
    given: Any, frame: pd.DataFrame, groups: Sequence[Column], concepts: Concepts | None
) -> Dictionary:
    """Read the `columns` option, as an `Explainer` does. `groups` are those of dummy columns."""
    # A concept's words for an answer are for reasons.
    entries = {name: replace(entry, answers={}) for name, entry in read_entries(given).items()}
    columns = list(groups)
    for position, (name, values) in enumerate(frame.items()):
        categories = _feature(values, position).categories
        if categories is None:
            column = Column(str(name), position, uppers=np.array([np.inf]))
        else:
            column = Column(str(name), position, levels=tuple({*categories} - {None}))
        keys = entries[column.name].codes if column.name in entries else ()
        codes = tuple(code_of(values.dtype, column, key) for key in keys)
        columns.append(replace(column, codes=codes))
    dictionary = dictionary_of(entries, columns, [None], concepts, (), survival=True)
    # The tree calls a group's categories by their dummy columns.
    dummies = {(group.name, one.category): one.name for group in groups for one in group.dummies}
    meanings = [
        replace(one, codes={dummies.get((one.name, k), k): text for k, text in one.codes.items()})
        for one in dictionary.columns
    ]
    return replace(dictionary, columns=tuple(meanings)) if entries else dictionary
