"""What every result shares: it prints, draws and shows itself in a notebook."""

from typing import TYPE_CHECKING, Any

from whytree._pickles import SameRelease

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from whytree._display.wording import Wording


class Result(SameRelease):
    """Base of the result values."""

    def _wording(self) -> "Wording":
        """Put this result into words, from which its text, HTML and plot are drawn.

        Each class imports its module of `_display.wordings` here, since that layer lies above.
        """
        raise NotImplementedError

    def __str__(self) -> str:
        return self._wording().text()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return str(self._wording().html())

    def to_dict(self) -> dict[str, Any]:
        """Return this result as a versioned dictionary that `json.dumps` can write."""
        raise NotImplementedError

    def _record(self) -> dict[str, Any]:
        """Return this result's row in `Batch.to_frame`, if it comes in batches."""
        raise NotImplementedError

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw this result.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure of a fitting size.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return self._wording().draw(ax)
