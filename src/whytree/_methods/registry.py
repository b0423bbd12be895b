"""The methods that explain rows. The command, whole-table runs and Dask offer all of these."""

from typing import Any

from whytree._methods.counterfactuals.method import CounterfactualMethod
from whytree._methods.lionforests.method import LionForestsMethod
from whytree._methods.method import Method
from whytree._methods.paths.method import PathsMethod
from whytree._methods.reasons.method import ReasonMethod
from whytree._methods.rules.method import RuleMethod

_ALL: tuple[type[Method[Any]], ...] = (
    RuleMethod,
    ReasonMethod,
    CounterfactualMethod,
    LionForestsMethod,
    PathsMethod,
)
METHODS = {method.name: method for method in _ALL}
