"""The `--plot` flag. This module imports nothing heavy."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from whytree._errors import InputError
from whytree._options import check_choice


def check_picture(path: Path | None) -> None:
    """Refuse a file that could not be drawn, before the long work starts."""
    if path is not None:
        check_choice("The ending of --plot", path.suffix.lower(), (".png", ".svg", ".pdf"))
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent} for --plot. Create it first.")


def save_picture(plot: Callable[[], Any], path: Path) -> None:
    """Call a result's `plot`, and write its figure whole."""
    from matplotlib import pyplot

    from whytree._files import write_whole

    # A command opens no window, and must work where there is no screen.
    pyplot.switch_backend("agg")
    figure, picture = plot().figure, io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=150)
    pyplot.close(figure)
    write_whole(path, picture.getvalue())
