"""The verdicts of a policy, one line each."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from whytree._display import words
from whytree._display.wording import Note, Panel
from whytree._display.wordings import pair_verdict, verdict
from whytree._results.check_results import Check, CheckResults
from whytree._results.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN = 30


class Checklist(Panel):
    """A panel with one part for each check. Text gives each a line."""

    def text(self) -> str:
        """Write the checks, what they assume, and the count."""
        lines = [" ".join([f"{p.status.upper():8}{p.title}", *p.small_print]) for p in self.parts]
        return "\n".join([*lines, *self.small_print, self.title])

    def draw(self, ax: "Axes | None") -> "Axes":
        """Draw the checks or, of many, the first few, starting with those that are not proved."""
        if len(self.parts) <= _MOST_DRAWN:
            return super().draw(ax)
        parts = sorted(self.parts, key=lambda part: part.status == "proved")[:_MOST_DRAWN]
        more = f"And {len(self.parts) - _MOST_DRAWN:,} more."
        return replace(self, parts=parts, notes=[more, *self.notes]).draw(ax)


def wording(results: CheckResults) -> Checklist:
    """Word each check, and the caveats once for all."""
    counts = Counter(check.verdict.status for check in results.checks)
    tally = words.series(
        [f"{counts[s]:,} {s}" for s in ("proved", "refuted", "unknown") if counts[s]]
    )
    caveats = dict.fromkeys(caveat for check in results.checks for caveat in check.verdict.caveats)
    return Checklist(
        status=results.status,
        title=f"{'Passed' if results.passed else 'Not passed'}: {tally}.",
        parts=[*map(_part, results.checks)],
        notes=[*map(words.name, caveats)],
    )


def _part(check: Check) -> Panel:
    found, notes = check.verdict, list[Note]()
    if found.status == "refuted":
        notes = (
            [verdict.outcome(found, "")]
            if isinstance(found, Verdict)
            else pair_verdict.outcome(found, "")
        )
    elif found.domain == "observed":
        notes = [f"Only {verdict.OBSERVED}."]
    title = words.name(check.name).rstrip(".") + "."
    return Panel(status=found.status, title=title, notes=[*map(_on_one_line, notes)])


def _on_one_line(note: Note) -> str:
    text = note if isinstance(note, str) else f"{note.lead} {'; '.join(note.items)}."
    return text[0].upper() + text[1:]
