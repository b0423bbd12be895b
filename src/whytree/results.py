"""The results that whytree returns, and their parts, for annotations and `isinstance`."""

from whytree._results.batch import Batch
from whytree._results.check_results import Check, CheckResults
from whytree._results.claim import Claim, Promise
from whytree._results.comparison import Comparison
from whytree._results.concept_fidelity import Fidelity
from whytree._results.concept_path import ConceptPath
from whytree._results.condition import Condition
from whytree._results.counterfactual import Change, Counterfactual
from whytree._results.edit import Edit
from whytree._results.estimated_rule import EstimatedRule
from whytree._results.influence import Influence
from whytree._results.lionforests_rule import LionForestsRule
from whytree._results.pair_verdict import Pair, PairVerdict
from whytree._results.path_summary import Path, PathSummary
from whytree._results.reason import Factor, Reason
from whytree._results.rule import Rule
from whytree._results.segment import Segment
from whytree._results.segments import Segments
from whytree._results.stability import Stability
from whytree._results.verdict import Verdict

__all__ = [
    "Batch",
    "Change",
    "Check",
    "CheckResults",
    "Claim",
    "Comparison",
    "ConceptPath",
    "Condition",
    "Counterfactual",
    "Edit",
    "EstimatedRule",
    "Factor",
    "Fidelity",
    "Influence",
    "LionForestsRule",
    "Pair",
    "PairVerdict",
    "Path",
    "PathSummary",
    "Promise",
    "Reason",
    "Rule",
    "Segment",
    "Segments",
    "Stability",
    "Verdict",
]
