"""Attack conditions through the model's own `predict`. Nothing here uses whytree's cells.

Each column has a pool of values in its own type, and an input is one place in each pool.
"""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from tests import brute
from tests.fuzz.columns import Column, Dummies, encoded

INPUTS_PER_RULE = 30


class WrongAnswerError(Exception):
    """The model contradicts whytree. The arguments are the kind of fault and its details."""


class Pool:
    """The values of one column that the model accepts."""

    def __init__(self, case, name, values):
        self.series = case.columns[name].typed(values)
        if case.container == "polars" and not case.columns[name].numeric:
            seen = [None if pd.isna(value) else value for value in self.series]  # Polars' null
        else:
            seen = self.series.tolist()
        if case.columns[name].numeric:  # rules compare in float64
            seen = [value if pd.isna(value) else float(value) for value in seen]
        self._seen = pd.DataFrame({name: pd.Series(seen, dtype=object)})
        self.present = self.series.notna().to_numpy()
        self.numbers = None
        if case.columns[name].numeric:
            self.numbers = np.array([np.nan if pd.isna(value) else value for value in seen])
        self.admitted, self._choices = cache(self._admitted), cache(self._choices)

    def _admitted(self, condition):
        """For each value, whether the condition as it is printed admits it."""
        if self.numbers is None or condition.categories is not None:
            return brute.meets([condition], self._seen)
        x, inside = self.numbers, self.present & ~np.isin(self.numbers, condition.excluded)
        if condition.lower is not None:
            inside &= x >= condition.lower if condition.lower_inclusive else x > condition.lower
        if condition.upper is not None:
            inside &= x <= condition.upper if condition.upper_inclusive else x < condition.upper
        inside[~self.present] = brute.meets([condition], self._seen[~self.present])
        return inside

    def draw(self, rng, condition, count):
        """Draw places that meet a condition. Half are its ends and its missing values."""
        choices = self._choices(condition)
        return choices[rng.integers(len(choices), size=count)]

    def _choices(self, condition):
        places = np.arange(len(self.series))
        if condition is not None:
            places = places[self.admitted(condition)]
        edges, present = places[~self.present[places]].tolist(), places[self.present[places]]
        if self.numbers is not None and len(present):
            edges += [
                present[self.numbers[present].argmin()],
                present[self.numbers[present].argmax()],
            ]
        return (
            np.append(places, np.repeat(edges, -(-len(places) // len(edges)))) if edges else places
        )


def accepted_values(case, name):
    """The column's training values, and each stranger that its type holds and the model takes."""
    column, first = case.columns[name], case.background.head(1).reset_index(drop=True)
    values = column.values.drop_duplicates().tolist()
    for group in column.strangers():
        held = [value for value in group if holds(column, value)]
        rows = first.loc[[0] * len(held)].reset_index(drop=True)
        if held and predicts(case, rows.assign(**{name: column.typed(held)})):
            values += column.typed(held).tolist()
    return values


def holds(column, value):
    try:
        stored = column.typed([value])[0]
    except (TypeError, ValueError, OverflowError):
        return False
    return pd.isna(stored) if pd.isna(value) else not pd.isna(stored) and stored == value


def predicts(case, frame):
    try:
        case.model.predict(case.given(frame))
    except Exception:  # each library refuses with errors of its own classes
        return False
    return True


def beside(column, accepted, bounds):
    """Each bound and its neighbours, as float64, float32 and whole numbers."""
    bounds = np.array(sorted(bounds), float)
    near = [bounds, np.floor(bounds), np.ceil(bounds), np.floor(bounds) + 1, np.ceil(bounds) - 1]
    for floats in (bounds, bounds.astype(np.float32)):
        near += [floats, np.nextafter(floats, -np.inf), np.nextafter(floats, np.inf)]
    known = [float(value) for value in accepted if not pd.isna(value)]
    near = np.unique(np.concatenate(near, dtype=float))
    near = near[(min(known) <= near) & (near <= max(known))]
    near = near[(near != 0) | (0 in known)]  # a logarithm takes the numbers around 0, but not 0
    kind = column.values.dtype.kind
    if kind == "b":
        return []
    return (
        [int(x) for x in near if x == int(x) and abs(x) < 2**63] if kind in "iu" else near.tolist()
    )


class Inputs:
    """Rows made of places in the pools, and the model's answers for them."""

    def __init__(self, case, pools, places):
        self.case, self.pools, self.places = case, pools, places
        self.frame = pd.DataFrame(
            {name: x.series.take(places[name]).reset_index(drop=True) for name, x in pools.items()}
        )
        self.given = case.given(self.frame)
        self._answer = cache(lambda method: getattr(case.model, method)(self.given))

    def __len__(self):
        return len(self.frame)

    @classmethod
    def of(cls, case, table):
        """Take the rows of a frame, or of a dictionary of lists."""
        pools = {name: Pool(case, name, list(table[name])) for name in case.columns}
        return cls(case, pools, {name: np.arange(len(x.series)) for name, x in pools.items()})

    @classmethod
    def shown_by(cls, case, table):
        """Take rows that whytree made. Their dummies must still be dummies."""
        columns = dict(table.items())
        types = dict(case.columns)
        for name, column in case.columns.items():
            if isinstance(column, Dummies):
                columns[name] = column.decode(name, table)
                if None in columns[name]:
                    raise WrongAnswerError("broken dummies", table.to_string())
            elif case.container in ("pandas", "array"):  # it may need a fraction among integers
                types[name] = replace(column, values=table[name])
        return cls.of(replace(case, columns=types), columns)

    def take(self, rows):
        return Inputs(self.case, self.pools, {name: at[rows] for name, at in self.places.items()})

    def with_places(self, places):
        return Inputs(self.case, self.pools, self.places | places)

    @classmethod
    def inside(cls, rng, case, pools, rules, count=INPUTS_PER_RULE):
        """Draw inputs within each list of conditions."""
        places = {name: [] for name in pools}
        for conditions in rules:
            by_name = {
                condition.feature: condition for condition in conditions if not condition.derived_by
            }
            if all(pools[x].admitted(by_name[x]).any() for x in by_name.keys() & pools):
                for name, pool in pools.items():
                    places[name].append(pool.draw(rng, by_name.get(name), count))
        return cls(case, pools, {name: np.concatenate(parts) for name, parts in places.items()})

    def meeting(self, conditions):
        inside = np.ones(len(self.frame), bool)
        for condition in conditions:
            name = condition.feature
            if name in self.pools:
                pool, places = self.pools[name], self.places[name]
            else:
                pool, places = self._derived[name]
            inside &= pool.admitted(condition)[places]
        return inside

    @cached_property
    def _derived(self):
        """A pool and places for each derived column and dummy, met only by chance."""
        table, found = self.case.with_derived(self.given), {}
        for name in table.columns.difference(list(self.pools)):
            places, values = pd.factorize(table[name], use_na_sentinel=False)
            kind = "normal" if values.dtype.kind in "biuf" else "words"
            case = replace(self.case, columns={name: Column(kind, table[name])})
            found[name] = Pool(case, name, values.tolist()), places
        return found

    def keeping(self, claim):
        """For each row, whether its answer meets the claim."""
        return brute.keeps(self, np.arange(len(self)), claim)

    def numbers(self, subject):
        """Each row's output, or its probability, that a promise is about."""
        if subject.label is None:
            return self._answer("predict").reshape(len(self), -1)[:, subject.output].astype(float)
        shares = self._answer("predict_proba")
        if isinstance(shares, list):  # the classes of each output count from 0
            return shares[subject.output][:, int(subject.label)].astype(float)
        if self.case.target == "labels":  # one column for each label
            own = shares[:, subject.output].astype(float)
            return own if subject.label else 1 - own
        return shares[:, list(self.classes_).index(subject.label)].astype(float)

    def refute(self, wrong, fault, statement):
        """Fail if any row is marked as wrong, and show the first few."""
        if np.any(wrong):
            rows = np.flatnonzero(wrong)[:3]
            values = encoded(self.case.columns, self.frame).iloc[rows].to_dict("records")
            shown = (f"{x} gives {self.predict(i)}" for x, i in zip(values, rows, strict=True))
            raise WrongAnswerError(fault, "\n".join([str(statement), *shown]))

    def attack(self, rule, inside, fault):
        """Fail if a row among `inside` breaks the rule's claim."""
        rows, wrong = np.flatnonzero(inside), np.zeros(len(self), bool)
        if len(rows):
            wrong[rows] = ~brute.keeps(self, rows, rule.claim)
        self.refute(wrong, fault, rule)

    # What `brute.keeps` asks of a model, from one call for all inputs.

    @property
    def classes_(self):
        return self.case.model.classes_

    def predict(self, rows):
        return self._answer("predict")[rows]

    def predict_proba(self, rows):
        return self._answer("predict_proba")[rows]

    def predict_survival_function(self, rows):
        return self._answer("predict_survival_function")[rows]
