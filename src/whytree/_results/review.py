"""All that a report shows. It holds personal data, and is never stored but as that report."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from whytree._results.concept_fidelity import Fidelity
from whytree._results.concept_tree import SurrogateTree
from whytree._results.counterfactual import Counterfactual
from whytree._results.path_summary import PathSummary
from whytree._results.rule import Rule


class Findings(NamedTuple):
    """What the methods say of one row."""

    cells: dict[str, Any]  # by raw column, with None for missing
    proved: Rule
    short: Rule  # estimated, unless the proved rule is as good
    changes: tuple[Counterfactual, ...]
    paths: PathSummary | None


class Outcome(NamedTuple):
    """What happened to a row, by a survival model's terms."""

    event: bool
    time: float


class Case(NamedTuple):
    """One row of a report."""

    label: Any
    findings: Findings
    probability: float | None  # of the predicted class
    truth: Any  # shaped like the prediction, or an Outcome; None if it is not known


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
