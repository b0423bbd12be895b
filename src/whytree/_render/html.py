"""Fill the templates. Every value is escaped, unless a template made it."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pandas.api.types import is_list_like

from whytree import _words as words
from whytree._files import destination, write_whole
from whytree._release import __version__
from whytree._render.panel import Wording
from whytree._render.strips import ScaleLabel, StripScale

_LOADER = PackageLoader("whytree", "")  # each template lies beside the code that fills it
_OWN = "_render/templates"
_ALONE = Markup('<div class="wt-alone"><style>{styles}</style>\n{body}\n</div>')
_LABEL = Markup(
    '<span class="wt-label wt-{label.role} wt-{label.align}" style="left:{left}" '
    'data-text="{label.text}"></span>'
)
_TEMPLATES = Environment(
    loader=_LOADER,
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


class Page:
    """A document of many results. It holds the styles once, and each histogram once."""

    def __init__(self) -> None:
        self.shapes: dict[str, int] = {}
        self._numbers: dict[object, int] = {}

    def shape(self, scale: StripScale) -> int:
        """Return the number under which the page defines a histogram's SVG path."""
        key = scale.bars, scale.slim
        if key not in self._numbers:
            self._numbers[key] = self.shapes.setdefault(_outline(scale), len(self.shapes))
        return self._numbers[key]


def fill(template: str, **values: Any) -> Markup:
    """Render a template."""
    return Markup(_TEMPLATES.get_template(template).render(values))


def fragment(wording: Wording, page: Page | None = None) -> Markup:
    """Render a result as part of a page or, without one, with its own styles for a notebook."""
    body = fill(wording.template, page=page, it=wording)
    if page is not None:
        return body
    return _ALONE.format(styles=asset(f"{_OWN}/results.css"), body=body)


def page_styles() -> Markup:
    """Return the styles of a page of many results."""
    return asset(f"{_OWN}/results.css") + asset(f"{_OWN}/page.css")


@cache
def asset(name: str) -> Markup:
    """Return a style sheet or a script of the package, to put inline."""
    return Markup(_LOADER.get_source(_TEMPLATES, name)[0])


def _outline(scale: StripScale) -> str:
    """Write a histogram as an SVG path in a box that is one unit per bar wide, and 100 high."""
    corners = [f"{x:g} {100 - round(100 * y)}" for x, y in scale.outline()]
    distinct = " ".join(corner for corner, _ in groupby(corners))
    return f"M{distinct}z"


def _option(value: Any) -> str:
    """Write an option's value without Python's brackets and quotes."""
    if isinstance(value, Mapping):
        return ", ".join(f"{words.name(key)} ({_option(x)})" for key, x in value.items())
    return ", ".join(map(words.name, value)) if is_list_like(value) else words.name(value)


def _place(share: float) -> str:
    return f"{round(100 * share, 1):g}%"


def _labels(scale: StripScale) -> Markup:
    note = [scale.note] if scale.note else []
    return Markup("".join(map(_label, [*scale.ticks, *scale.marks, *note])))


@lru_cache(maxsize=4096)
def _label(label: ScaleLabel) -> Markup:
    """Write a label of a scale. It is no macro, so that a report can reuse those that repeat."""
    return _LABEL.format(label=label, left=_place(label.at))


_TEMPLATES.globals["version"] = __version__
_TEMPLATES.filters.update(
    outline=_outline,
    labels=_labels,
    place=_place,
    option=_option,
    name=words.name,
    percent=words.percent,
    counted=words.count,
)


def write_page(
    path: object, title: str, wording: Wording, facts: dict[str, str], blanks: Sequence[str] = ()
) -> Path:
    """Write one result as a file that needs no script, between some facts and any `blanks`."""
    place = destination(path)
    page = fill(
        f"{_OWN}/page.html",
        title=title,
        facts=facts,
        blanks=blanks,
        body=fragment(wording),
        styles=asset(f"{_OWN}/page.css"),
    )
    write_whole(place, page.encode(errors="backslashreplace"))
    return place
