"""Short if-then rules for the predictions of tree ensembles, proved against the model itself."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from whytree._errors import WhytreeError
from whytree._release import __version__ as __version__

if TYPE_CHECKING:
    from whytree import exceptions as exceptions
    from whytree import results as results
    from whytree._compiling import compile_kernels
    from whytree._explainer import Explainer
    from whytree._methods.checks.verdict import Verdict
    from whytree._methods.concept_tree.estimator import ConceptTree
    from whytree._methods.counterfactuals.result import Counterfactual
    from whytree._methods.lionforests.result import LionForestsRule
    from whytree._methods.paths.result import PathSummary
    from whytree._methods.reasons.result import Reason
    from whytree._methods.rules.result import EstimatedRule
    from whytree._methods.segments.result import Segments
    from whytree._proofs.rule import Rule
    from whytree._results.batch import Batch
    from whytree._statements.conditions import Condition
    from whytree._tables.dask import explain_dask
    from whytree._tables.formats import read_rules

__all__ = [
    "Batch",
    "ConceptTree",
    "Condition",
    "Counterfactual",
    "EstimatedRule",
    "Explainer",
    "LionForestsRule",
    "PathSummary",
    "Reason",
    "Rule",
    "Segments",
    "Verdict",
    "WhytreeError",
    "compile_kernels",
    "explain_dask",
    "read_rules",
]

# Names load on first use, so that the command starts quickly.
_MODULES = {
    "Batch": "_results.batch",
    "ConceptTree": "_methods.concept_tree.estimator",
    "Condition": "_statements.conditions",
    "Counterfactual": "_methods.counterfactuals.result",
    "EstimatedRule": "_methods.rules.result",
    "Explainer": "_explainer",
    "LionForestsRule": "_methods.lionforests.result",
    "PathSummary": "_methods.paths.result",
    "Reason": "_methods.reasons.result",
    "Rule": "_proofs.rule",
    "Segments": "_methods.segments.result",
    "Verdict": "_methods.checks.verdict",
    "compile_kernels": "_compiling",
    "explain_dask": "_tables.dask",
    "read_rules": "_tables.formats",
}
_SUBMODULES = ("exceptions", "results")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"whytree.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'whytree' has no attribute {name!r}")
    import_module("whytree.results")  # so that a loader knows every class that it may be asked for
    return getattr(import_module(f"whytree.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
