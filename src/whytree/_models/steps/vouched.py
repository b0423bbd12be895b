"""Steps of which the user says that they work on one column at a time, and keep or reverse order.

Probes cannot show that it is so. They find which output is which column's, and catch mistakes.
"""

from collections.abc import Iterator, Sequence
from itertools import compress, product
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from whytree._columns.floats import as_float64
from whytree._columns.tables import as_frame, has_names
from whytree._errors import InputError, first_line, listing
from whytree._models.known import estimators_in
from whytree._models.steps.sources import (
    Route,
    Source,
    Thresholds,
    Trace,
    Vouched,
    outputs,
    use_as_numbers,
)
from whytree._types import Table

_POWERS = 10.0 ** np.arange(-30, 30.1, 0.25)
_LINE = np.concatenate([-_POWERS, [-np.inf, 0, np.inf], _POWERS])
_LISTS = ("steps", "transformers_", "transformer_list")


def vouched_steps(model: Any, names: Any) -> tuple[Vouched, ...]:
    """Find the steps of these names, anywhere in a model."""
    if names is None:
        return ()
    if not pd.api.types.is_list_like(names) or not all(isinstance(name, str) for name in names):
        raise InputError(f"columnwise must be a list of names of steps, not {names!r:.60}.")
    steps = list(_named_steps(model))
    known = dict.fromkeys(one.name for one in steps)
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"columnwise names {listing(unknown)}, but the steps are [{listing(known, 20)}]."
        )
    return tuple(one for name in names for one in steps if one.name == name)


def _named_steps(model: Any) -> Iterator[Vouched]:
    for part, key in product(estimators_in(model, set()), _LISTS):
        steps = getattr(part, "__dict__", {}).get(key)
        for item in steps if isinstance(steps, list | tuple) else ():
            if isinstance(item, list | tuple) and len(item) > 1 and hasattr(item[1], "transform"):
                yield Vouched(*item[:2])


def vouched_sources(
    vouched: Vouched, inputs: list[Source], route: Route, found: Trace
) -> list[Source]:
    """Follow a vouched step."""
    probe = _Probe(vouched, found.sample(route), [found.names[s.position] for s in inputs])
    owners = probe.owners()
    numeric = [probe.holds_numbers(i) and s.shape != "stepwise" for i, s in enumerate(inputs)]
    for i, source in enumerate(inputs):
        if numeric[i]:
            probe.check_order(i, [place for place, owner in enumerate(owners) if owner == i])
            use_as_numbers([source], found)
        elif source.shape != "stepwise":  # only the names that can be tried are covered
            found.closed.add(source.position)
            found.unnamed.add(source.position)
        found.tells_gaps.add(source.position)
    results = outputs(
        vouched.step, route, [(inputs[i], "monotone" if numeric[i] else "stepwise") for i in owners]
    )
    curves = [source for source, i in zip(results, owners, strict=True) if numeric[i]]
    found.stages.append([Thresholds(source, _is_nan, np.array([0.5])) for source in curves])
    found.curves += curves
    return results


def _is_nan(values: np.ndarray) -> np.ndarray:
    return as_float64(pd.isna(values))


class _Probe:
    def __init__(self, vouched: Vouched, table: Table, names: list[str]) -> None:
        self.vouched = vouched
        self.names = names  # of the user's column behind each input
        self.by_name = has_names(table)
        frame = table if isinstance(table, pd.DataFrame) else as_frame(table)
        self.frame = frame.reset_index(drop=True)
        self.results = self._transform(self.frame)

    def holds_numbers(self, i: int) -> bool:
        column = self.frame.iloc[:, i]
        return (column if self.by_name else column.infer_objects()).dtype.kind in "iuf"

    def owners(self) -> list[int]:
        """Return the input behind each output, by shuffling one input at a time."""
        rows, width = self.frame.shape
        rng = np.random.default_rng(0)
        for some in (slice(1), slice(rows // 2, None)):
            part = self._transform(self.frame.iloc[some])
            if _changed(part, self.results.iloc[some]).any():
                raise self.vouched.refusal("its result for a row depends on the other rows")
        depends = np.zeros((width, self.results.shape[1]), bool)
        for i in range(width):
            shuffled = self.frame.copy()
            shuffled.isetitem(i, self.frame.iloc[rng.permutation(rows), i].array)
            depends[i] = _changed(self._transform(shuffled), self.results)
        for place, flags in enumerate(depends.T):
            if flags.sum() > 1:
                mixed = listing(compress(self.names, flags))
                raise self.vouched.refusal(f"its output {place} depends on {mixed}")
        # An output that these rows leave constant is its own column's, if all the others are.
        if depends.shape == (width, width) and not depends[~np.eye(width, dtype=bool)].any():
            return list(range(width))
        if width > 1 and not depends.any(axis=0).all():
            raise self.vouched.refusal("the background does not show where each output comes from")
        return depends.argmax(axis=0).tolist()

    def check_order(self, i: int, places: Sequence[int]) -> None:
        """Send numbers of all sizes through one column, and many in the background's range."""
        column = self.frame.iloc[:, i]
        known = as_float64(column.dropna())
        between = np.linspace(known.min(), known.max(), 1000) if len(known) else known
        values = np.unique(np.concatenate([_LINE, known, between]))
        frame = self.frame.iloc[[0] * len(values)].reset_index(drop=True)
        frame.isetitem(i, values.astype(column.dtype) if column.dtype == np.float32 else values)
        name = self.names[i]
        results = self._transform(frame)
        others = np.delete(np.arange(results.shape[1]), list(places))
        if (results.iloc[:, others].nunique(dropna=False) > 1).any():
            raise self.vouched.refusal(f"{name!r} also changes the output of another column")
        for place in places:
            try:
                seen = as_float64(results.iloc[:, place])
            except (TypeError, ValueError):
                raise self.vouched.refusal(f"it turns the numbers of {name!r} into text") from None
            gaps = np.isnan(seen)
            steps = np.diff(seen[~gaps])
            if (steps > 0).any() and (steps < 0).any():
                turn = values[~gaps][max(np.argmax(steps > 0), np.argmax(steps < 0))]
                raise self.vouched.refusal(f"it turns round where {name!r} is about {turn:.3g}")
            if np.count_nonzero(np.diff(gaps)) > 1:
                raise self.vouched.refusal(f"it makes several ranges of {name!r} missing")

    def _transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        data = frame.copy() if self.by_name else frame.to_numpy(copy=True)
        try:
            with config_context(assume_finite=True):
                return as_frame(self.vouched.step.transform(data))
        except Exception as error:  # the user's own code may raise anything
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise self.vouched.refusal(f"it fails on whytree's probes ({cause})") from error


def _changed(new: pd.DataFrame, old: pd.DataFrame) -> np.ndarray:
    """Say which columns differ."""
    if new.shape != old.shape:
        return np.ones(old.shape[1], bool)
    one, other = (table.to_numpy(dtype=object, na_value=None) for table in (new, old))
    return (one != other).any(axis=0)
