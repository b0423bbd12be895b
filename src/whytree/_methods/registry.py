"""The methods that explain rows. The command, whole-table runs and Dask offer all of these."""

from typing import Any

from whytree._methods.counterfactuals.options import CounterfactualMethod
from whytree._methods.lionforests.options import LionForestsMethod
from whytree._methods.paths.options import PathsMethod
from whytree._methods.reasons.options import ReasonMethod
from whytree._methods.rules.options import RuleMethod
from whytree._proofs.method import Method

_ALL: tuple[type[Method[Any]], ...] = (
    RuleMethod,
    ReasonMethod,
    CounterfactualMethod,
    LionForestsMethod,
    PathsMethod,
)
METHODS = {method.name: method for method in _ALL}
