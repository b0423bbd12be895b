"""Checks may name a column that the background has and the model does not take.

So one policy serves every version of a model. But the model may take a column that was made from
that one, such as its dummy, and a check must not pass for that reason.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from whytree import _words as words
from whytree._columns.meanings import meaning, titles
from whytree._errors import InputError, listing
from whytree._models.context import Context, made_from
from whytree._proofs.groups import groups_of
from whytree._proofs.written import listed
from whytree._statements.conditions import Condition


class Moving(NamedTuple):
    """The columns that a check compares."""

    taken: list[Any]  # the model's own, with any that follow from the others
    unused: tuple[str, ...]
    caveats: tuple[str, ...]

    @classmethod
    def of(cls, context: Context, names: Any) -> "Moving":
        """Sort out the columns that a user named. A group stands in place of all its dummies."""
        if not listed(names):
            raise InputError("Name at least one column.")
        unused = [str(name) for name in listed(names) if is_unused(context, name)]
        made = {name: made_from(context, name) for name in unused}
        taken = [name for name in listed(names) if str(name) not in made]
        taken += chain.from_iterable(made.values())
        for group in groups_of(context):
            if set(group.dummy_names) <= set(map(str, taken)):
                taken = [group.name if name in group.dummy_names else name for name in taken]
        return cls(taken, tuple(made), tuple(_not_taken(made)))


def _not_taken(made: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Say which unused columns the model takes in another form, and which in none."""
    for name, others in made.items():
        if others:
            own = meaning(name).title
            named = words.series(titles(others))
            yield (
                f"The model does not take {own}, but it takes {named}, whose values follow "
                f"from {own} in the background."
            )
    if absent := titles(name for name, others in made.items() if not others):
        yield (
            f"The model does not take {words.series(absent, 'or')}. A column that was worked out "
            "from several, such as a ratio, counts as a column of its own."
        )


def is_unused(context: Context, name: Any) -> bool:
    """Say whether only the background has a column. It may be the name of a group of dummies."""
    own = (*context.ensemble.columns, *groups_of(context))
    return str(name) in context.unused and all(column.name != str(name) for column in own)


def without_unused(context: Context, where: Any) -> tuple[Any, tuple[str, ...]]:
    """Drop the conditions on unused columns, which cannot change a verdict. Return caveats too."""
    if isinstance(where, Mapping):
        names = [str(name) for name in where]
        kept: Any = {name: spec for name, spec in where.items() if not is_unused(context, name)}
    elif isinstance(where, Sequence) and all(isinstance(one, Condition) for one in where):
        names = [one.feature for one in where]
        kept = [one for one in where if not is_unused(context, one.feature)]
    else:
        return where, ()
    caveats = []
    for name in dict.fromkeys(name for name in names if is_unused(context, name)):
        if made := made_from(context, name):
            raise InputError(
                f"The model does not take {name!r}, but it takes {listing(made)}, whose values "
                "follow from that in the background. Put the condition on what the model takes."
            )
        caveats.append(
            f"The model does not take {meaning(name).title}, so the condition on it is left out, "
            "both of the claim and of any count of real rows."
        )
    return kept, tuple(caveats)
