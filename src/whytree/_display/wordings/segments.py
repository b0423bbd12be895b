"""Segments in sentences. Every share stands beside its count, and beside the base rate."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from whytree._display import words
from whytree._display.wording import Listing, Note, Panel
from whytree._display.wordings.rule import entries
from whytree._results.segment import Direction, Segment, Subject
from whytree._results.segments import Segments

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NOUNS = {"answer": "such rows", "mistake": "mistakes", "change": "changes"}
_VERBS = {"answer": "get this answer", "mistake": "are mistakes", "change": "change"}
_COUNTED = "The figures are of rows that the search did not see."


@dataclass(frozen=True, kw_only=True)
class SegmentsPanel(Panel):
    """Its picture sets the segments' figures side by side."""

    found: Segments

    def draw(self, ax: "Axes | None") -> "Axes":
        """Draw the segments as a table of bars."""
        from whytree._display.plots import segments

        kind, base = self.found._subject.kind, words.percent(self.found.base_rate)
        headings = (
            f"Rows that {_VERBS[kind]}\n(the line: {base} of all rows)",
            f"What it adds, as a share\nof all {_NOUNS[kind]}",
        )
        return segments.draw(self.found, self.title, headings, self.small_print, ax)


def wording(found: Segments) -> Panel:
    """Word all the segments, or say that there are none."""
    caveats = [*map(words.name, found.caveats)]
    subject, held = found._subject, words.count(found.held_out, "held-out row")
    verb, base = _VERBS[subject.kind], words.percent(found.base_rate)
    if found.precision is None:
        return Panel(
            title=f"Found no segment where {_clause(subject)}.", notes=[_why_none(found), *caveats]
        )
    notes = [
        f"{'Together they hold' if len(found) > 1 else 'It holds'} {words.percent(found.recall)} "
        f"of all {_NOUNS[subject.kind]} ({found.matching:,} of {found.labelled:,}). "
        f"Of {'their' if len(found) > 1 else 'its'} {words.count(found.rows, 'row')}, "
        f"{words.percent(found.precision)} {verb}, against {base} of all."
    ]
    if found.actual_rate is not None and found.actual_base_rate is not None:
        notes.append(
            f"It is the true answer for {words.percent(found.actual_rate)} of them, against "
            f"{words.percent(found.actual_base_rate)} of all."
        )
    notes.append(f"Estimated on {held}, which the search did not see. Nothing here is proved.")
    return SegmentsPanel(
        found=found,
        status="estimated",
        title=f"{words.count(len(found), 'segment')} where {_clause(subject)}",
        lead=f"(base rate {base}):",
        parts=[_part(segment, number, len(found)) for number, segment in enumerate(found, start=1)],
        notes=[*notes, *caveats],
    )


def segment_wording(segment: Segment) -> Panel:
    """Word one segment on its own."""
    base = words.percent(segment.base_rate)
    return Panel(
        status="estimated",
        title=f"A segment where {_clause(segment._subject)}",
        lead=f"in {_share(segment)}, against {base} of all:",
        entries=entries(segment.conditions, segment._views, marked=False),
        notes=[*_remarks(segment), f"{_COUNTED} Nothing here is proved."],
    )


def where(found: Segments) -> Note:
    """Word the segments briefly, as a part of another result."""
    kind = found._subject.kind
    if not found:
        return f"No short rule was found that picks out the {_NOUNS[kind]} better than chance."
    lines = [
        " ".join(
            [f"{'; '.join(map(str, s.conditions))}: {_share(s)} {_VERBS[kind]}.", *_remarks(s)]
        )
        for s in found
    ]
    recall = words.percent(found.recall)
    return Listing(f"On held-out rows, {recall} of the {_NOUNS[kind]} lie where:", lines)


def _part(segment: Segment, number: int, count: int) -> Panel:
    subject = segment._subject
    added = f"{words.percent(segment.added_recall)} of all {_NOUNS[subject.kind]}"
    holds = f"It holds {added}." if number == 1 else f"It adds {added}."
    notes = [holds, *_remarks(segment)] if count > 1 else _directions(segment)
    return Panel(
        title=f"{number}. {_share(segment)} {_VERBS[subject.kind]} where:",
        entries=entries(segment.conditions, segment._views, marked=False),
        notes=[" ".join(notes)] if notes else [],
    )


def _share(segment: Segment) -> str:
    return f"{words.percent(segment.precision)} of {words.count(segment.rows, 'row')}"


def _clause(subject: Subject) -> str:
    if subject.kind == "answer":
        return str(subject.claim)
    about = "" if subject.output_name is None else f" about {words.name(subject.output_name)}"
    by = f" by more than {words.number(subject.tolerance)}" if subject.tolerance else ""
    if subject.kind == "change":
        return f"the two models differ{about}{by}"
    wrong = f"the model is wrong{about}{by}"
    return wrong if subject.claim is None else f"{subject.claim} and {wrong}"


def _remarks(segment: Segment) -> list[str]:
    if segment.actual_rate is not None:
        return [f"It is the true answer for {words.percent(segment.actual_rate)} of its rows."]
    return _directions(segment)


def averages(predicted: float, actual: float, direction: Direction | None) -> str:
    """Set the mean prediction beside the true mean, and judge the gap."""
    apart = (n for n in range(3, 18) if words.rounded(predicted, n) != words.rounded(actual, n))
    digits = 3 if direction is None else next(apart)
    verdict = "Chance can explain a gap of that size."
    if direction is not None:
        verdict = f"It is too {'high' if direction == 'higher' else 'low'}, beyond chance."
    return (
        f"On average the model predicts {words.rounded(predicted, digits)} for these rows, and "
        f"the truth is {words.rounded(actual, digits)}. {verdict}"
    )


def _directions(segment: Segment) -> list[str]:
    if segment.predicted_mean is not None and segment.actual_mean is not None:
        return [averages(segment.predicted_mean, segment.actual_mean, segment.direction)]
    if segment.direction is None or segment.direction_share is None:
        return []
    subject, share = segment._subject, words.percent(segment.direction_share)
    if isinstance(segment.direction, str):
        mistake = f"the prediction is {segment.direction} than the true value"
        change = f"the new model is {segment.direction}"
    else:
        names = dict(subject.class_names)
        old, new = (words.value(names.get(label, label)) for label in segment.direction)
        mistake, change = f"the model predicts {new} and the truth is {old}", f"{old} becomes {new}"
    how = mistake if subject.kind == "mistake" else change
    return [f"In {share} of its {_NOUNS[subject.kind]}, {how}."]


def _why_none(found: Segments) -> str:
    kind, rows = found._subject.kind, words.count(found.held_out, "held-out row")
    if found.labelled == 0:
        trained = " Use rows that the model was not trained on." if kind == "mistake" else ""
        return f"There are no {_NOUNS[kind]} in this table.{trained}"
    if found.labelled == found.held_out:
        return f"Of {rows}, all {_VERBS[kind]}, so there is nothing to tell apart."
    return (
        f"Of {rows}, {found.labelled:,} {_VERBS[kind]} ({words.percent(found.base_rate)}), and no "
        "short rule was found that picks them out better than chance. More rows may show one."
    )
