"""The results that whytree returns, and their parts, for annotations and `isinstance`."""

from whytree._results.batch import Batch
from whytree._results.claim import Claim, Promise
from whytree._results.concept_fidelity import Fidelity
from whytree._results.concept_path import ConceptPath
from whytree._results.condition import Condition
from whytree._results.counterfactual import Change, Counterfactual
from whytree._results.estimated_rule import EstimatedRule
from whytree._results.lionforests_rule import LionForestsRule
from whytree._results.path_summary import Path, PathSummary
from whytree._results.reason import Factor, Reason
from whytree._results.rule import Rule
from whytree._results.segment import Segment
from whytree._results.segments import Segments
from whytree._results.verdict import Verdict

__all__ = [
    "Batch",
    "Change",
    "Claim",
    "ConceptPath",
    "Condition",
    "Counterfactual",
    "EstimatedRule",
    "Factor",
    "Fidelity",
    "LionForestsRule",
    "Path",
    "PathSummary",
    "Promise",
    "Reason",
    "Rule",
    "Segment",
    "Segments",
    "Verdict",
]
