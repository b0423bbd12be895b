"""A result in words, as structure. Text, HTML and plots are all drawn from it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

from whytree import _words as words
from whytree._columns.meanings import Meaning, meaning
from whytree._columns.observed import Distribution
from whytree._render.strips import NO_BACKGROUND, Strip, Values, strip
from whytree._statements.conditions import LEFT_OUT, Condition, Edit, old_and_new


class Wording(ABC):
    """What a result says. Most results are a `Panel`; one with its own layout has its own class."""

    template: ClassVar[str]  # a path inside the package. The template gets this object as `it`

    @abstractmethod
    def text(self) -> str:
        """Write what `print` shows."""

    def one_line(self) -> str:
        """Write the text for a cell of a table."""
        raise NotImplementedError


@dataclass(frozen=True)
class Entry:
    """What is said of one column, such as "age" and "is at least 30".

    Pictures show the range that `condition` admits, the `background` and the marked `values`.
    """

    name: str
    text: str
    condition: Condition | None = None
    background: Distribution = NO_BACKGROUND
    values: Values = field(default_factory=dict)
    concept: str | None = None
    feature: str = ""  # the column's real name, where no condition gives it
    picture: str = ""  # a data URI, which a page shows in place of the strip

    def __str__(self) -> str:
        return f"{self.name} {self.text}"

    @property
    def meaning(self) -> Meaning:
        """How the column's values are written."""
        return meaning(self.condition.feature if self.condition else self.feature)

    @cached_property
    def strip(self) -> Strip:
        """The column's picture."""
        return strip(self.condition, self.background, self.values, self.meaning)

    @cached_property
    def value(self) -> str:
        """The value beside a condition, for those who cannot see the picture."""
        if self.condition is None or "row" not in self.values:
            return ""
        return self.meaning.beside(self.values["row"], self.condition._admits)


class Listing(NamedTuple):
    """A sentence that ends in a colon, and its items. Text gives each item a line."""

    lead: str
    items: Sequence[str]


Note = str | Listing


@dataclass(frozen=True, kw_only=True)
class Panel(Wording):
    """A statement, one entry per column, further panels, and the sentences that qualify them."""

    template: ClassVar[str] = "_render/templates/panel.html"

    title: str
    lead: str = ""  # the words between the title and the entries
    status: str = ""  # shown as a badge, so the sentences must say it too
    entries: Sequence[Entry] = ()
    numbered: bool = False
    parts: Sequence["Panel"] = ()
    notes: Sequence[Note] = ()
    essentials: Sequence[str] = ()  # the notes that even a single line must give
    marked: str = "this row"  # what the key calls the value "row"
    moved: str = "changed to"  # and the value "new"

    def text(self) -> str:
        """Write the statement, the entries, the parts and the notes."""
        labels = [f"{n}. " if self.numbered else "" for n in range(1, len(self.entries) + 1)]
        entries = [f"  {label}{entry}" for label, entry in zip(labels, self.entries, strict=True)]
        head = [self._statement(), *entries]
        notes = self._note_lines()
        if not self.parts:
            return "\n".join([*head, *notes])
        blocks = ["\n".join(head), *(part.text() for part in self.parts), "\n".join(notes)]
        return "\n\n".join(filter(None, blocks))

    def one_line(self) -> str:
        """Write the statement, the entries and the essential notes."""
        entries = [f"{'; '.join(map(str, self.entries))}."] if self.entries else []
        return " ".join([self._statement(), *entries, *self.essentials])

    @property
    def tone(self) -> str:
        """The status's look."""
        return tone_of(self.status)

    @property
    def small_print(self) -> list[str]:
        """The notes as paragraphs."""
        paragraphs = []
        for note in self.notes:
            if isinstance(note, str):
                paragraphs.append(note)
            elif any("; " in item for item in note.items):  # joined, they could not be told apart
                paragraphs += [note.lead, *note.items]
            else:
                paragraphs += [note.lead, "; ".join(note.items)]
        return paragraphs

    @property
    def groups(self) -> dict[str | None, list[Entry]]:
        """The entries by concept."""
        return by_concept(self.entries)

    @property
    def key(self) -> dict[str, str]:
        """The meaning of each kind of mark that the picture holds."""
        scales = [entry.strip.scale for entry in self.entries if entry.strip.scale]
        chips = [chip for entry in self.entries for chip in entry.strip.chips]
        roles = {m.role for scale in scales for m in scale.marks} | {chip.role for chip in chips}
        key = {}
        if "row" in roles:
            key["row"] = self.marked
        if "new" in roles:
            key["new"] = self.moved
        if any(scale.band for scale in scales) or any(chip.admitted for chip in chips):
            ranged = self.tone in ("proved", "estimated")
            key["band"] = f"{self.tone} range" if ranged else "the conditions"
        if any(scale.bars for scale in scales):
            key["bars"] = "background rows"
        if any(chip.share for chip in chips):
            key["share"] = "% = share of the background"
        return key

    def _statement(self) -> str:
        return f"{self.title} {self.lead}" if self.lead else self.title

    def _note_lines(self) -> list[str]:
        lines = []
        for note in self.notes:
            if isinstance(note, str):
                lines.append(note)
            else:
                lines += [note.lead, *(f"  {item}" for item in note.items)]
        return lines


def by_concept(entries: Sequence[Entry]) -> dict[str | None, list[Entry]]:
    """Group entries by concept, in the order in which the concepts first appear."""
    groups: dict[str | None, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.concept, []).append(entry)
    return groups


def tone_of(status: str) -> str:
    """Return a status's look: "proved", "estimated", "refuted" or "unknown"."""
    if status in ("proved", "optimal", "impossible"):
        return "proved"
    return status if status in ("estimated", "refuted") else "unknown"


def for_row(
    sentence: str, position: int | None, label: object, changes: Sequence[Edit], discreet: bool
) -> Note:
    """End a sentence with a real row and its changes: if `discreet`, without its old values."""
    row = f"the background's row at position {position}"  # if it was stored without its label
    sentence = f"{sentence} for {row if label is None else f'row {words.value(label)}'}"
    if not changes:
        return f"{sentence}."
    if discreet or any(edit.old == LEFT_OUT for edit in changes):
        settings = [
            f"{meaning(edit.feature).title} set to {old_and_new(edit)[1]}" for edit in changes
        ]
        return f"{sentence} with {words.series(settings)}."
    these = "this change" if len(changes) == 1 else "these changes"
    return Listing(f"{sentence} after {these}:", [*map(_change, changes)])


def _change(edit: Edit) -> str:
    """Write one change, such as "age: 35 -> 42"."""
    old, new = old_and_new(edit)
    return f"{meaning(edit.feature).title}: {old} -> {new}"
