"""The outcome of a policy: a verdict for each of its checks."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, NoReturn

import pandas as pd

from whytree import _words as words
from whytree._errors import MisuseError
from whytree._methods.checks.pasting import as_toml
from whytree._methods.checks.verdict import PairVerdict, Verdict
from whytree._render.panel import Panel
from whytree._results.base import Result
from whytree._stored.codec import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN = 30
_MOST_SUGGESTED = 10  # when results are shown, since each takes a search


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
class CheckResults(Result, format="check_results", version=3, discreet_since=2):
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

    def to_toml(self) -> str:
        """Write each refuted check's `suggestion`, to paste into the policy in its place.

        `print` shows only the first ten suggestions. If a check lists several columns or rules,
        only the refuted ones are written here, so keep the others in the policy.

        Returns
        -------
        str
            A comment stands for a refuted check that has none.
        """
        blocks = []
        for name, verdict in self._refuted():
            found = verdict.suggestion
            written = None if found is None else as_toml(name, found)
            blocks.append(written or f"# {words.name(name)}: there is no suggestion to paste.")
        return "\n\n".join(blocks or ["# No check is refuted."]) + "\n"

    def _refuted(self) -> list[Check]:
        return [check for check in self.checks if check.verdict.status == "refuted"]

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
        """Word each check, and count the statuses."""
        counts = Counter(check.verdict.status for check in self.checks)
        tally = words.series(
            [f"{counts[s]:,} {s}" for s in ("proved", "refuted", "unknown") if counts[s]]
        )
        refuted = self._refuted()
        weights = [check.verdict.weight for check in refuted]
        harmless = sum(bool(one and one.rows_tried and not one.rows_broken) for one in weights)
        aside = f" No real row was found to break {harmless:,} of the refuted." if harmless else ""
        suggested = {*map(id, refuted[:_MOST_SUGGESTED])}
        return Checklist(
            status=self.status,
            title=f"{'Passed' if self.passed else 'Not passed'}: {tally}.{aside}",
            parts=[_check_panel(check, id(check) in suggested) for check in self.checks],
        )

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


def _check_panel(check: Check, suggest: bool) -> Panel:
    """Word a check. Its name is the user's and proves nothing, so the claim stands beside it.

    This goes into logs, so a refutation names its background row and keeps that row's values back.
    """
    found = check.verdict
    premises = "; and ".join(map(str, found._premises()))
    if isinstance(found, PairVerdict):
        claim = found._statement()
        scope = f"among inputs where {premises}:"
    else:
        claim = str(found.claim)
        scope = f"if {premises}; then"
    return Panel(
        status=found.status,
        title=words.name(check.name).rstrip(".") + ".",
        lead=f"Claim: {scope if premises else 'for any input,'} {claim}.",
        notes=found._notes(discreet=True, suggest=suggest),
    )
