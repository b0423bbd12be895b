"""The results that whytree returns, and their parts, for annotations and `isinstance`."""

from whytree._methods.checks.checklist import Check, CheckResults, Record
from whytree._methods.checks.measures import Influence, Stability
from whytree._methods.checks.verdict import PairVerdict, Verdict
from whytree._methods.checks.weight import Weight
from whytree._methods.comparisons.result import Comparison
from whytree._methods.concept_tree.fidelity import Fidelity
from whytree._methods.concept_tree.path import ConceptPath
from whytree._methods.contributions.result import Contributions
from whytree._methods.counterfactuals.result import Change, Counterfactual
from whytree._methods.difference.result import Difference, Group
from whytree._methods.effects.result import Effect, Effects, Interaction
from whytree._methods.lionforests.result import LionForestsRule, NearMiss
from whytree._methods.paths.fields import Path
from whytree._methods.paths.result import PathSummary
from whytree._methods.reasons.factors import Factor
from whytree._methods.reasons.result import Reason
from whytree._methods.rules.result import EstimatedRule
from whytree._methods.segments.result import Segment, Segments
from whytree._methods.what_if.curve import Curve
from whytree._methods.what_if.result import WhatIf
from whytree._proofs.rule import Rule
from whytree._results.batch import Batch, Refusal
from whytree._statements.claims import Claim, Promise
from whytree._statements.conditions import Condition, Edit, Pair

__all__ = [
    "Batch",
    "Change",
    "Check",
    "CheckResults",
    "Claim",
    "Comparison",
    "ConceptPath",
    "Condition",
    "Contributions",
    "Counterfactual",
    "Curve",
    "Difference",
    "Edit",
    "Effect",
    "Effects",
    "EstimatedRule",
    "Factor",
    "Fidelity",
    "Group",
    "Influence",
    "Interaction",
    "LionForestsRule",
    "NearMiss",
    "Pair",
    "PairVerdict",
    "Path",
    "PathSummary",
    "Promise",
    "Reason",
    "Record",
    "Refusal",
    "Rule",
    "Segment",
    "Segments",
    "Stability",
    "Verdict",
    "Weight",
    "WhatIf",
]
