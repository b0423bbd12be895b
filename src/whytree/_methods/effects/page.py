"""A model's effects for a page: a chart beside each of the strongest, and the others by name."""

from dataclasses import replace

from whytree import _words as words
from whytree._methods.effects.plot import caption_of, small_pictures
from whytree._methods.effects.result import Effects
from whytree._render.frame import ROWS_KEY
from whytree._render.panel import Panel

_MOST_NAMED = 30


def illustrated(effects: Effects, most: int) -> Panel:
    """Word the effects as `print` does, with charts of up to `most` of them."""
    terms = effects._terms
    panel = effects._wording(most)
    acting = effects._acting
    if not acting:
        return panel
    caption = caption_of("", "", terms)
    pictures = small_pictures(caption, effects._curves(min(most, len(acting))))
    entries = [
        replace(effects[name]._entry(), picture=picture)
        for name, picture in zip(acting, pictures, strict=False)
    ]
    idle = [name for name, size in effects._importance if not size]
    others = {"Weaker, in order": acting[most:], "Without effect among these rows' values": idle}
    lists = []
    for lead, names in others.items():
        if titles := words.at_most([*map(terms.title, names)], _MOST_NAMED, f"{terms.by}s"):
            lists.append(f"{lead}: {words.series(titles)}.")
    _, pairs, figures, *small_print = panel.notes
    lead = f"{figures} Each chart shows how the mean {caption.score} changes, on its own scale."
    key = f"{ROWS_KEY} Importance is how far a {terms.by} moves the {terms.score}, pairs included."
    notes = [*lists, pairs, key, *small_print]
    return replace(panel, lead=lead, entries=entries, numbered=True, notes=notes)
