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
    """

    feature: str
    old: Any
    new: Any

    def _stored(self, include_old: bool = True) -> dict[str, Any]:
        old = {"old": stored_cell(self.old)} if include_old else {}
        return {"feature": self.feature, **old, "new": stored_cell(self.new)}
