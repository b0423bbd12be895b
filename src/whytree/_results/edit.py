"""One column of a counterexample that is not as in the row that it was made from."""

from dataclasses import dataclass
from typing import Any

from whytree._results.stored import stored_cell


@dataclass(frozen=True)
class Edit:
    """Two values of one column.

    Attributes
    ----------
    feature : str
    old, new : object
        None stands for a missing value.
    old_as, new_as : {"NaN", "None", "NA"} or None
        How a missing value is spelled, in a column where that can matter to the model.
    """

    feature: str
    old: Any
    new: Any
    old_as: str | None = None
    new_as: str | None = None

    def _stored(self, include_old: bool = True) -> dict[str, Any]:
        old = _side("old", self.old, self.old_as) if include_old else {}
        return {"feature": self.feature, **old, **_side("new", self.new, self.new_as)}


def _side(key: str, value: Any, spelling: str | None) -> dict[str, Any]:
    spelled = {} if spelling is None else {f"{key}_as": spelling}
    return {key: stored_cell(value), **spelled}
