"""Whether some columns alone can take a probability from below one limit to above another."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from whytree._errors import InputError
from whytree._methods.checks.influence import one_probability, unmoved
from whytree._methods.checks.options import NoSwingOptions
from whytree._methods.checks.suggestion import suggesting
from whytree._methods.checks.verdict import PairVerdict
from whytree._methods.checks.weight import Weight
from whytree._models.context import Context
from whytree._models.pair_claims import NoSwing
from whytree._models.quantity import Quantity
from whytree._options import share
from whytree._running import Deadline


def no_swing(context: Context, options: NoSwingOptions, names: str | Sequence[str]) -> PairVerdict:
    """See `Explainer.verify_no_swing`."""
    if options.below is None or options.above is None:
        raise InputError("A swing needs both limits, as in below = 0.2 and above = 0.4.")
    below = share("below", options.below, zero=False, one=False)
    above = share("above", options.above, zero=False, one=False)
    if below > above:
        raise InputError(f"below is the lower limit, so it cannot exceed above, {above:g}.")
    verdict = unmoved(context, options, names, partial(_claim, below, above))

    def with_least_upper_limit(deadline: Deadline) -> PairVerdict | None:
        @cache
        def up_to(percent: int) -> PairVerdict:
            hurried = replace(options, time_limit=deadline.left)
            claim_of = partial(_claim, below, percent / 100)
            return unmoved(context, hurried, names, claim_of, brief=True)

        assert verdict.pair is not None
        percents = range(math.ceil(100 * max(verdict.pair.predictions)), 100)
        least = bisect_left(percents, True, key=lambda one: up_to(one).status == "proved")
        if least == len(percents) or verdict.weight is None:
            return None
        covered = Weight(rows_covered=verdict.weight.rows_covered)
        return replace(up_to(percents[least]), weight=covered)

    return suggesting(verdict, context, options.time_limit, with_least_upper_limit)


def _claim(below: float, above: float, quantities: Sequence[Quantity]) -> NoSwing:
    quantity = quantities[0]
    if quantity.output.classes:
        quantity = one_probability(quantities, "A swing")
    if not quantity.is_share:
        raise InputError(
            "A swing is about a probability, and this model gives a number. Use no_influence "
            "with a tolerance or, for a survival forest, give survival_time."
        )
    return NoSwing(quantity, above - below, below, above)
