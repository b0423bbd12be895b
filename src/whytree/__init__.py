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
    from whytree._methods.concept_tree.estimator import ConceptTree
    from whytree._runs.dask import explain_dask
    from whytree._tables.formats import read_rules
    from whytree.results import (
        Batch,
        Condition,
        Counterfactual,
        EstimatedRule,
        LionForestsRule,
        PathSummary,
        Reason,
        Rule,
        Segments,
        Verdict,
    )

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

# Names load on first use, so that the command starts quickly. The rest are in `results`.
_MODULES = {
    "ConceptTree": "_methods.concept_tree.estimator",
    "Explainer": "_explainer",
    "compile_kernels": "_compiling",
    "explain_dask": "_runs.dask",
    "read_rules": "_tables.formats",
}
_SUBMODULES = ("exceptions", "results")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"whytree.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'whytree' has no attribute {name!r}")
    import_module("whytree.results")  # so that a loader knows every class that it may be asked for
    module = _MODULES.get(name, "results")
    return getattr(import_module(f"whytree.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
