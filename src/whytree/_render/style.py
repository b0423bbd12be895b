"""The one look that every plot shares. Nothing here changes Matplotlib's global settings."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from whytree import _words as words

INK = "#1f2933"
MUTED = "#5f6b76"
LINE = "#b4bcc4"
RULE = "#d9dee3"
FAINT = "#eef1f4"
PAPER = "#ffffff"

# From the palettes of Okabe and Ito and of Paul Tol, which survive the common kinds of colour
# blindness. No plot relies on colour alone.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"
PALETTE = (BLUE, ORANGE, GREEN, "#cc79a7", "#332288", RED, "#999933", "#56b4e9", "#882255")

# Sizes of text, in points. At 72 dpi, a half would be rounded up and overrun its measured width.
TITLE = 12.0
BODY = 9.4
SMALL = 8.4
TINY = 7.4


def colour(index: int) -> str:
    """Return a colour of the palette, which repeats when it runs out."""
    return PALETTE[index % len(PALETTE)]


def tint(shade: str, strength: float = 0.18) -> str:
    """Mix a colour with white, as a background for dark text."""
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(shade))
    return to_hex((red, green, blue))


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Style the user's axes, or those of a new figure of this size in inches."""
    if ax is None:
        # Only a pyplot figure appears in a notebook or in `plt.show()`.
        from matplotlib import pyplot

        layout = ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.12)
        _, ax = pyplot.subplots(figsize=(width, height), layout=layout, facecolor=PAPER)
    ax.set_facecolor(PAPER)
    ax.grid(False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(LINE)
    ax.tick_params(color=LINE, labelcolor=MUTED, labelsize=SMALL)
    return ax


def font(size: float = BODY, color: str = INK, **options: Any) -> dict[str, Any]:
    """Return options for any Matplotlib call that makes text. With them, "$" stays "$"."""
    return {"fontsize": size, "color": color, "parse_math": False, "usetex": False, **options}


def title(ax: Axes, label: str, width: int = 80) -> Text:
    """Put a heading above the axes."""
    return ax.set_title(wrap(label, width), loc="left", **font(TITLE, fontweight="bold"))


def wrap(label: object, width: int, lines: int | None = None) -> str:
    """Break a user's text into lines of `width` characters, and cut it after `lines` of them."""
    parts = textwrap.wrap(words.name(label), width, break_on_hyphens=False)
    if lines is not None and len(parts) > lines:
        parts = [*parts[: lines - 1], parts[lines - 1][: width - 1] + "…"]
    return "\n".join(parts)
