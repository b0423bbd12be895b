"""The verdicts of a policy, each with its whole claim."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from whytree._display import words
from whytree._display.wording import Note, Panel
from whytree._display.wordings import pair_verdict, verdict
from whytree._results.check_results import Check, CheckResults
from whytree._results.pair_verdict import PairVerdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN = 30


class Checklist(Panel):
    """A panel with one part for each check."""

    def text(self) -> str:
        """Write each check's status and name, its sentences below them, and last the count."""
        lines = []
        for part in self.parts:
            lines.append(f"{part.status.upper():8}{part.title}")
            lines += [f"  {sentence}" for sentence in [part.lead, *part.small_print]]
        return "\n".join([*lines, self.title])

    def draw(self, ax: "Axes | None") -> "Axes":
        """Draw the checks or, of many, the first few, starting with those that are not proved."""
        if len(self.parts) <= _MOST_DRAWN:
            return super().draw(ax)
        parts = sorted(self.parts, key=lambda part: part.status == "proved")[:_MOST_DRAWN]
        more = f"And {len(self.parts) - _MOST_DRAWN:,} more."
        return replace(self, parts=parts, notes=[more, *self.notes]).draw(ax)


def wording(results: CheckResults) -> Checklist:
    """Word each check, and count the statuses."""
    counts = Counter(check.verdict.status for check in results.checks)
    tally = words.series(
        [f"{counts[s]:,} {s}" for s in ("proved", "refuted", "unknown") if counts[s]]
    )
    return Checklist(
        status=results.status,
        title=f"{'Passed' if results.passed else 'Not passed'}: {tally}.",
        parts=[*map(_part, results.checks)],
    )


def _part(check: Check) -> Panel:
    """Word a check. Its name is the user's and proves nothing, so the claim stands beside it.

    This goes into logs, so a refutation names its background row and keeps that row's values back.
    """
    found = check.verdict
    notes: list[Note] = [verdict.UNKNOWN] if found.status == "unknown" else []
    premises = "; and ".join(map(str, verdict.premises(found)))
    if isinstance(found, PairVerdict):
        claim = pair_verdict.statement(found)
        scope = f"among inputs where {premises}:"
        if found.status == "refuted":
            notes = pair_verdict.refutation(found, "But ", discreet=True)
        notes += pair_verdict.caveats(found)
    else:
        claim = str(found.claim)
        scope = f"if {premises}; then"
        if found.status == "refuted":
            notes = verdict.refutation(found, "But ", discreet=True)
        notes += verdict.caveats(found.domain, found.caveats)
    return Panel(
        status=found.status,
        title=words.name(check.name).rstrip(".") + ".",
        lead=f"Claim: {scope if premises else 'for any input,'} {claim}.",
        notes=notes,
    )
