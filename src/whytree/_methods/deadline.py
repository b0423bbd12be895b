"""One `time_limit`, shared by all the stages of a row's search."""

import math
import time
from typing import NamedTuple


class Deadline(NamedTuple):
    """A moment on the monotonic clock."""

    at: float

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        """Start the clock, if there is a limit."""
        return cls(math.inf if seconds is None else time.monotonic() + seconds)

    @property
    def left(self) -> float | None:
        """The seconds that remain, or None if there is no limit."""
        return None if self.at == math.inf else max(self.at - time.monotonic(), 0.0)

    @property
    def passed(self) -> bool:
        """Whether the time is up."""
        return time.monotonic() > self.at

    def share(self, share: float) -> "Deadline":
        """Return the moment at which a share of the remaining time will be used."""
        left = self.left
        return self if left is None else Deadline.after(share * left)


NEVER = Deadline(math.inf)
