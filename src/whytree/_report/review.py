"""All that a report shows. It holds personal data, and is never stored but as that report."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from whytree._methods.checks.policy_result import CheckResults
from whytree._methods.concept_tree.fidelity import Fidelity
from whytree._methods.concept_tree.tree import SurrogateTree
from whytree._methods.counterfactuals.result import Counterfactual
from whytree._methods.paths.result import PathSummary
from whytree._methods.reasons.result import Reason
from whytree._methods.segments.result import Segments
from whytree._proofs.rule import Rule


class Findings(NamedTuple):
    """What the methods say of one row."""

    cells: dict[str, Any]  # by raw column, with None for missing
    reason: Reason | None
    proved: Rule
    short: Rule | None  # estimated, and shorter than the proved rule
    changes: tuple[Counterfactual, ...]
    paths: PathSummary | None
    curve: np.ndarray | None  # the chance of surviving each of `Survival.moments`, and its time
    personal: frozenset[str] = frozenset()  # the columns of free text or identifiers

    @property
    def event(self) -> Any:
        """The class whose probability is told: the predicted one, or that of a cut-off."""
        if self.reason is None or self.reason.probability is None:
            return self.proved.prediction
        return self.reason.probability_of


class Survival(NamedTuple):
    """The background's survival curves, which end with the chance of surviving `time`."""

    time: float  # at which the report states survival
    moments: np.ndarray  # evenly spaced from 0
    low: np.ndarray  # a tenth of the rows lie below
    median: np.ndarray
    high: np.ndarray  # and a tenth above


class Case(NamedTuple):
    """One row of a report."""

    label: Any
    findings: Findings
    probability: float | None  # of `findings.event`
    truth: Any  # shaped like the prediction, or a SurvivalOutcome; None if it is not known


class Imitation(NamedTuple):
    """A concept tree, and its fidelity on the report's rows."""

    tree: SurrogateTree
    fidelity: Fidelity


@dataclass(frozen=True, kw_only=True)
class Review:
    """A model, and the explanations of some rows."""

    title: str
    description: str
    estimator: str
    n_trees: int
    n_background: int
    fingerprint: str
    caveats: tuple[str, ...]  # of every proof about this model
    class_names: dict[Any, str]
    options: dict[str, Any]  # those that the user set
    id_name: str
    cases: tuple[Case, ...]
    imitation: Imitation | None
    survival: Survival | None
    segments: tuple[Segments, ...]  # of the model's answers, in the background
    mistakes: Segments | None  # in the report's rows
    checks: CheckResults | None
