"""What the attacks on one case share: its explainer, and the inputs that proofs must cover."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

import whytree
from tests.fuzz.attack import Inputs, Pool, WrongAnswerError, accepted_values, beside
from tests.fuzz.columns import Dummies
from tests.fuzz.kinds import pick

NO_PROBABILITIES = ("binary:hinge", "binary:logitraw")  # whatever `predict_proba` is called
TWO_CLASSES = ("binary", "words", "rare")
NUMERIC = ("value", "count", "values", "survival")
SEVERAL_OUTPUTS = ("labels", "outputs", "values")
INPUTS = 300  # against one statement
NUMBER = r"-?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]?\d+)?"


class Trial:
    def __init__(self, rng, case):
        self.case = case
        self.probabilities = (
            hasattr(case.model, "predict_proba")
            and case.explained is case.model
            and not any(name in str(case) for name in NO_PROBABILITIES)
        )
        self.threshold = None
        if case.target in TWO_CLASSES and self.probabilities and rng.random() < 0.2:
            self.threshold = pick(rng, [0.2, 1 / 3, 0.5])
        background = case.given(case.background)
        self.explainer = whytree.Explainer(
            case.explained, background, columns=case.dictionary, decision_threshold=self.threshold
        )
        case.with_derived = self.explainer.with_derived
        wider = case.with_derived(background).shape[1] > background.shape[1]
        self.has_derived = wider or bool(case.summed)
        self.accepted = values_in_proof(case, self.explainer)
        self.pools = {name: Pool(case, name, values) for name, values in self.accepted.items()}
        self.plain = [name for name, x in case.columns.items() if not isinstance(x, Dummies)]
        self.numeric = case.target in NUMERIC
        self.one_output = {"output": 1} if case.target in SEVERAL_OUTPUTS else {}

    @cached_property
    def training(self):
        """The training rows, also those that the background lacks."""
        X = self.case.training
        whole = [name for name, pool in self.pools.items() if pool.present.all()]
        return Inputs.of(self.case, X.dropna(subset=whole))

    def row(self, rng):
        return self.training.take(rng.integers(len(self.training), size=1))

    def some_rules(self, rng, count=6):
        rows = self.training.take(rng.integers(len(self.training), size=count))
        return explained(self.explainer.rules(rows.given, effort="fast", **self.one_output))

    def pools_beside(self, conditions):
        """Return the pools with the conditions' bounds, and the neighbours of those."""
        pools = dict(self.pools)
        for name, column in self.case.columns.items():
            own = {one for one in conditions if one.feature == name}
            ends = {x for one in own for x in (one.lower, one.upper, *one.excluded)} - {None}
            if column.numeric and ends:
                near = beside(column, self.accepted[name], ends)
                pools[name] = Pool(self.case, name, self.accepted[name] + near)
        return pools

    def inside(self, rng, conditions):
        """Draw inputs within the conditions, or anywhere if the pools hold no such values."""
        pools = self.pools_beside(conditions)
        return Inputs.inside(rng, self.case, pools, [conditions, ()], INPUTS)

    def attack(self, rng, rule, fault):
        """Hold a rule or a verdict to the training rows, and to inputs drawn within it."""
        for inputs in (self.training, self.inside(rng, rule.conditions)):
            inputs.attack(rule, inputs.meeting(rule.conditions), fault)

    def mixtures(self, rng, values):
        """Draw inputs from a list of values for each column."""
        pools = {name: Pool(self.case, name, own) for name, own in values.items()}
        return Inputs.inside(rng, self.case, pools, [()], INPUTS)

    def answers(self, inputs):
        """Each row's classes or numbers, one for each output."""
        rows = np.arange(len(inputs))
        if self.threshold is not None:
            return inputs.predict_proba(rows)[:, 1:].astype(float) >= self.threshold
        return np.reshape(inputs.predict(rows), (len(rows), -1))


def explained(batch):
    """List a batch's results. A refused row is judged as any other refusal."""
    for result in batch:
        if result.status == "error":
            raise whytree.WhytreeError(result.error)
    return list(batch)


def printed(result, pattern):
    """Read the numbers that stand for {} in a result's text."""
    found = re.search(pattern.replace("{}", f"({NUMBER})"), str(result))
    if found is None:
        raise WrongAnswerError("unread sentence", f"{pattern!r} is not in:\n{result}")
    return [float(number.replace(",", "")) for number in found.groups()]


def values_in_proof(case, explainer):
    """Per column, what the model accepts, but for what a rule or the docs say is left out."""
    rule = explainer.rule(case.given(case.background.head(1)), effort="fast")
    left_out = " ".join(caveat for caveat in rule.caveats if "unknown categories" in caveat)
    accepted = {name: accepted_values(case, name) for name in case.columns}
    for name, column in case.background.items():
        is_boolean = pd.api.types.infer_dtype(column.astype(object)) == "boolean"
        takes_nan = any(isinstance(x, float) and np.isnan(x) for x in accepted[name])
        only_none = column.dtype == object and not takes_nan and not column.hasnans
        if only_none or (case.container == "polars" and is_boolean and not column.hasnans):
            accepted[name] = [x for x in accepted[name] if not pd.isna(x)]
        if name in left_out:
            known = case.training[name].dropna().unique().tolist()
            accepted[name] = [x for x in accepted[name] if pd.isna(x) or x in known]
    return accepted
