"""The options of a model's effects."""

from dataclasses import dataclass

from whytree._options import ByOption, LabelOption, Options, OutputOption, SurvivalTimeOption


@dataclass(frozen=True, kw_only=True)
class EffectsOptions(Options):
    """See `Explainer.effects`."""

    call = "effects"

    by: ByOption = "column"
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None
