"""The outcome of checking a model against a policy."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, NoReturn

import pandas as pd

from whytree import _words as words
from whytree._errors import MisuseError
from whytree._methods.checks import pair_verdict, verdict
from whytree._methods.checks.pair_verdict import PairVerdict
from whytree._methods.checks.verdict import Verdict
from whytree._render.panel import Note, Panel
from whytree._results.base import Result
from whytree._stored.codec import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_DRAWN = 30


class Check(NamedTuple):
    """One check of a policy, and its outcome.

    Attributes
    ----------
    name : str
    verdict : Verdict or PairVerdict
    """

    name: str
    verdict: Verdict | PairVerdict

    @property
    def _status(self) -> Annotated[str, Stored(after="name")]:
        return self.verdict.status


@dataclass(frozen=True, kw_only=True, repr=False)
class CheckResults(Result, format="check_results", version=2, discreet_since=2):
    """A verdict for each check of a policy. It has no truth value: test `passed`.

    Attributes
    ----------
    checks : tuple of Check
        In the policy's order. Indexing and iterating give these too.
    fingerprint : str
        A hash of the model that was checked.
    """

    checks: tuple[Check, ...]
    fingerprint: str

    def __bool__(self) -> NoReturn:
        raise MisuseError("The results of a policy have no truth value. Test results.passed.")

    def __len__(self) -> int:
        return len(self.checks)

    def __getitem__(self, position: int) -> Check:
        return self.checks[position]

    @property
    def status(self) -> Annotated[Literal["proved", "refuted", "unknown"], Stored(after="")]:
        """The worst of the checks' statuses, where "refuted" is worse than "unknown"."""
        statuses = {check.verdict.status for check in self.checks}
        if "refuted" in statuses:
            return "refuted"
        return "proved" if statuses == {"proved"} else "unknown"

    @property
    def passed(self) -> Annotated[bool, Stored(after="")]:
        """True only if every check is proved."""
        return self.status == "proved"

    def to_frame(self) -> pd.DataFrame:
        """Return each check's name and status.

        Returns
        -------
        pandas.DataFrame
        """
        rows = [(name, verdict.status) for name, verdict in self.checks]
        return pd.DataFrame(rows, columns=["name", "status"])

    def to_html(self, path: str | os.PathLike[str]) -> Path:
        """Write a page that works offline. It shows what `print` does.

        Parameters
        ----------
        path : str or path
            A name that ends in ".html". An earlier file is replaced once the new one is whole.

        Returns
        -------
        pathlib.Path
        """
        from whytree._render.html import write_page

        facts = {"Model": self.fingerprint}
        return write_page(path, "The policy's checks", self._wording(), facts)

    def _wording(self) -> Panel:
        return wording(self)

    def _draw(self, ax: "Axes | None") -> "Axes":
        """Draw the checks or, of many, the first few, starting with those that are not proved."""
        from whytree._render.picture import draw_panel

        panel = self._wording()
        if len(self) > _MOST_DRAWN:
            parts = sorted(panel.parts, key=lambda part: part.status == "proved")[:_MOST_DRAWN]
            panel = replace(panel, parts=parts, notes=[f"And {len(self) - _MOST_DRAWN:,} more."])
        return draw_panel(panel, ax)


class Checklist(Panel):
    """A panel with one part for each check."""

    def text(self) -> str:
        """Write each check's status and name, its sentences below them, and last the count."""
        lines = []
        for part in self.parts:
            lines.append(f"{part.status.upper():8}{part.title}")
            lines += [f"  {sentence}" for sentence in [part.lead, *part.small_print]]
        return "\n".join([*lines, self.title])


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
