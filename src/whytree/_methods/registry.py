"""The one list of methods. It names their code without importing it, so that help is quick."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from pkgutil import resolve_name
from typing import Any, NamedTuple

from whytree._methods.checks.options import (
    CheckOptions,
    InfluenceOptions,
    MonotoneOptions,
    NoSwingOptions,
    StabilityOptions,
    VerifyOptions,
)
from whytree._methods.comparisons.options import CompareOptions
from whytree._methods.contributions.options import ContributionOptions
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._methods.difference.options import DifferenceOptions
from whytree._methods.effects.options import EffectsOptions
from whytree._methods.lionforests.options import LabelRulesOptions, LionForestsOptions
from whytree._methods.paths.options import PathsOptions
from whytree._methods.reasons.options import ReasonOptions
from whytree._methods.rules.options import RuleOptions
from whytree._methods.segments.options import SegmentOptions
from whytree._methods.what_if.options import WhatIfOptions
from whytree._options import Options


class About(Enum):
    """What a method is about, and so what its entry takes after the context and the options."""

    EACH_ROW = auto()  # nothing. It returns a `Plan`, which serves rows, tables, files and Dask
    ROW = auto()  # a user's row, and any other arguments
    TABLE = auto()  # a user's table, and any other arguments
    MODEL = auto()  # the call's arguments. It decides itself which groups of dummies to join


class Method(NamedTuple):
    """A method's options, and the function that does its work."""

    options: type[Options]
    about: About
    entry: str  # "module:function", within `whytree._methods`
    # Keywords of calls that between them use all its kernels, on the model in `_compiling`.
    warm_ups: Sequence[Mapping[str, Any]] = ({},)

    def load(self) -> Callable[..., Any]:
        """Import the entry."""
        entry: Callable[..., Any] = resolve_name(f"whytree._methods.{self.entry}")
        return entry


METHODS = {
    "rule": Method(
        RuleOptions,
        About.EACH_ROW,
        "rules.explain:plan",
        [{}, {"effort": "fast"}, {"effort": "shortest"}, {"precision": 0.9}, {"max_conditions": 2}],
    ),
    "reason": Method(ReasonOptions, About.EACH_ROW, "reasons.explain:plan"),
    "contributions": Method(ContributionOptions, About.EACH_ROW, "contributions.explain:plan", []),
    "counterfactual": Method(CounterfactualOptions, About.EACH_ROW, "counterfactuals.explain:plan"),
    "what_if": Method(WhatIfOptions, About.EACH_ROW, "what_if.explain:plan"),
    "lionforests": Method(LionForestsOptions, About.EACH_ROW, "lionforests.explain:plan"),
    "label_rules": Method(LabelRulesOptions, About.MODEL, "lionforests.explain:label_rules", []),
    "paths": Method(PathsOptions, About.EACH_ROW, "paths.summary:plan"),
    "verify": Method(
        VerifyOptions,
        About.MODEL,
        "checks.verify:verify",
        [{"rule": {"a": (6, None)}, "prediction": True}],
    ),
    "monotone": Method(
        MonotoneOptions,
        About.MODEL,
        "checks.monotone:monotone",
        [{"column": "a", "direction": "increasing"}],
    ),
    "influence": Method(
        InfluenceOptions, About.MODEL, "checks.influence:influence", [{"columns": ["a", "b"]}]
    ),
    "no_swing": Method(NoSwingOptions, About.MODEL, "checks.influence:no_swing", []),
    "stability": Method(StabilityOptions, About.ROW, "checks.stability:stability"),
    "check": Method(CheckOptions, About.MODEL, "checks.policy:check", []),
    "compare": Method(CompareOptions, About.MODEL, "comparisons.compare:compare", []),
    "effects": Method(EffectsOptions, About.MODEL, "effects.explain:effects"),
    "difference": Method(DifferenceOptions, About.MODEL, "difference.explain:difference", []),
    "segments": Method(SegmentOptions, About.TABLE, "segments.labels:segments"),
}
# What `--method` and `explain_dask` offer.
ROW_METHODS = {name: one.options for name, one in METHODS.items() if one.about is About.EACH_ROW}
