"""Where a report may be written, and a page for one result."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from whytree._display.html import asset, fill
from whytree._display.wording import Wording
from whytree._errors import InputError
from whytree._files import write_whole


def destination(path: Any) -> Path:
    """Refuse a place where the report cannot be written, or a name that would not open."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must name a file, such as 'report.html', not be {path!r:.60}.")
    place = Path(path)
    if place.suffix.lower() not in (".html", ".htm") or place.is_dir():
        raise InputError(f"A report is a file whose name ends in .html, which {place} is not.")
    if not place.parent.is_dir():
        raise InputError(f"There is no folder {place.parent} for the report. Create it first.")
    return place


def write_page(path: Any, title: str, wording: Wording, facts: dict[str, str]) -> Path:
    """Write one result as a file that needs no script, below some facts about it."""
    place = destination(path)
    page = fill(
        "page.html",
        title=title,
        facts=facts,
        body=wording.html(),
        styles=asset("report.css"),
        version=version("whytree"),
    )
    write_whole(place, page.encode(errors="backslashreplace"))
    return place
