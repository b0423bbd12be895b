"""The options of the report. Those that a method also has are handed on to it."""

from dataclasses import dataclass
from typing import Annotated, Any

from whytree._methods.counterfactuals.options import (
    DecreaseOnlyOption,
    FixedOption,
    IncreaseOnlyOption,
    PermittedOption,
)
from whytree._methods.rules.options import PRECISION, EffortOption
from whytree._options import (
    ByOption,
    Option,
    Options,
    OutputOption,
    SurvivalTimeOption,
    ToleranceOption,
    Typed,
)

MOST_ROWS = 2000

TITLE = "Why the model gives these answers"


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Options):
    """See `Explainer.report`."""

    call = "report"

    y: Annotated[object, Option("The true answers.", Typed.OBJECT)] = None
    id_column: Annotated[str | None, Option("The column that names the rows.", Typed.OBJECT)] = None
    groups: Annotated[object, Option("Each row's group.", Typed.OBJECT)] = None
    title: Annotated[str, Option("The heading.", metavar="TEXT")] = TITLE
    description: Annotated[str, Option("A paragraph below it.", metavar="TEXT")] = ""
    policy: Annotated[Any, Option("Checks to prove and show.", Typed.OBJECT)] = None
    precision: Annotated[float, PRECISION] = 0.95
    effort: EffortOption | None = None
    by: ByOption | None = None
    tolerance: ToleranceOption = None
    output: OutputOption = None
    survival_time: SurvivalTimeOption = None
    fixed: FixedOption = None
    permitted: PermittedOption = None
    increase_only: IncreaseOnlyOption = None
    decrease_only: DecreaseOnlyOption = None

    @property
    def for_methods(self) -> dict[str, Any]:
        """The methods' options that the user set. The precision is the short rules' alone."""
        own = ("y", "id_column", "groups", "title", "description", "policy", "precision")
        return {name: x for name, x in vars(self).items() if name not in own and x is not None}
