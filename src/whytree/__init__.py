"""Short if-then rules for the predictions of tree ensembles, proved against the model itself."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from whytree._errors import WhytreeError

if TYPE_CHECKING:
    from whytree import exceptions as exceptions
    from whytree import results as results
    from whytree._api.compiling import compile_kernels
    from whytree._api.concept_tree import ConceptTree
    from whytree._api.explainer import Explainer
    from whytree._batch.dask import explain_dask
    from whytree._batch.reading import read_rules
    from whytree._results.batch import Batch
    from whytree._results.condition import Condition
    from whytree._results.counterfactual import Counterfactual
    from whytree._results.estimated_rule import EstimatedRule
    from whytree._results.lionforests_rule import LionForestsRule
    from whytree._results.path_summary import PathSummary
    from whytree._results.reason import Reason
    from whytree._results.rule import Rule
    from whytree._results.segments import Segments
    from whytree._results.verdict import Verdict

__version__ = "0.2.0"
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
    "ConceptTree": "_api.concept_tree",
    "Condition": "_results.condition",
    "Counterfactual": "_results.counterfactual",
    "EstimatedRule": "_results.estimated_rule",
    "Explainer": "_api.explainer",
    "LionForestsRule": "_results.lionforests_rule",
    "PathSummary": "_results.path_summary",
    "Reason": "_results.reason",
    "Rule": "_results.rule",
    "Segments": "_results.segments",
    "Verdict": "_results.verdict",
    "compile_kernels": "_api.compiling",
    "explain_dask": "_batch.dask",
    "read_rules": "_batch.reading",
}
_SUBMODULES = ("exceptions", "results")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"whytree.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'whytree' has no attribute {name!r}")
    return getattr(import_module(f"whytree.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
