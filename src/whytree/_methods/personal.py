"""The columns of free text or identifiers, which no result fills from another row."""

from collections.abc import Iterable

from whytree._methods.context import Context, once_per_explainer
from whytree._methods.derived.raw import feeding


@once_per_explainer
def personal_columns(context: Context) -> frozenset[int]:
    """Return those of them that can matter to the answer."""
    ensemble = context.ensemble
    read = {*ensemble.tested_columns, *feeding(context)}
    return frozenset(
        i for i in read if ensemble.observed[i].personal and not ensemble.columns[i].derived_by
    )


def held_caveat(context: Context, held: Iterable[int]) -> tuple[str, ...]:
    """Say which of them a statement leaves as they are, if any."""
    names = ", ".join(context.ensemble.columns[i].name for i in sorted(held))
    return (f"Free text and identifiers stay as they are: {names}.",) if names else ()
