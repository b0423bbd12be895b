"""The outcome of a policy: a verdict for each of its checks."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, NoReturn

import pandas as pd

from whytree import _words as words
from whytree._errors import MisuseError
from whytree._files import destination, write_whole
from whytree._methods.checks.junit import as_junit
from whytree._methods.checks.pasting import as_toml
from whytree._methods.checks.verdict import PairVerdict, Verdict
from whytree._render.panel import Panel
from whytree._results.base import Result
from whytree._stored.codec import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN = 30
_SIGNED = ("Reviewed by", "Date", "Signature")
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


@dataclass(frozen=True, kw_only=True)
class Record:
    """What a policy was checked on, so that a reader can tell whether it is what was deployed.

    Attributes
    ----------
    model : str
        Its class and size.
    cut_off : float or None
        The `decision_threshold`. None if the model's own `predict` decides.
    rows : int
    columns : tuple of str
        The background's size, and those of its columns that the model takes.
    digest : str
        A hash of the values in those rows and columns, in their order.
    release : str
        The version of whytree that ran the checks.
    files : dict
        From the command: the names of the "policy", "model" and "background" files.
    sampled_from : int or None
        The number of rows in the background's file, if the command took a sample of them.
    """

    model: str
    cut_off: float | None
    rows: int
    columns: tuple[str, ...]
    digest: str
    release: str
    files: dict[str, str] = field(default_factory=dict, hash=False)
    sampled_from: int | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class CheckResults(Result, format="check_results", version=3, discreet_since=2):
    """A verdict for each check of a policy. It has no truth value: test `passed`.

    Attributes
    ----------
    checks : tuple of Check
        In the policy's order. Indexing and iterating give these too.
    fingerprint : str
        A hash of the model that was checked.
    record : Record or None
        What else a reader needs to sign the results. None if an earlier release stored them.
    """

    checks: tuple[Check, ...]
    fingerprint: str
    record: Annotated[Record | None, Stored(since=3, optional=True)] = None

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

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return the results as a versioned dictionary, with the suggestions that `print` shows.

        Parameters
        ----------
        include_row : bool, default False
            Also store the counterexamples' rows, which are personal data.

        Returns
        -------
        dict
        """
        for _, verdict in self._refuted()[:_MOST_SUGGESTED]:
            verdict._suggestion.get()
        return super().to_dict(include_row=include_row)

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
        """Write a page that works offline. It shows what `print` does, and has lines to sign on.

        Parameters
        ----------
        path : str or path
            A name that ends in ".html". An earlier file is replaced once the new one is whole.

        Returns
        -------
        pathlib.Path
        """
        from whytree._render.html import write_page

        return write_page(path, "The policy's checks", self._wording(), self._facts(), _SIGNED)

    def to_junit(self, path: str | os.PathLike[str]) -> Path:
        """Write JUnit XML for a release pipeline. Refuted is a failure, and unknown an error.

        Parameters
        ----------
        path : str or path
            A name that ends in ".xml". An earlier file is replaced once the new one is whole.

        Returns
        -------
        pathlib.Path
        """
        place = destination(path, (".xml",))
        names = [words.name(check.name) for check in self.checks]
        write_whole(place, as_junit(names, self._wording().parts, self._facts()))
        return place

    def _facts(self) -> dict[str, str]:
        """Say what was checked, and with what."""
        record = self.record
        if record is None:
            return {"Fingerprint": words.name(self.fingerprint)}
        files = {role: f"{name}, " for role, name in record.files.items()}
        rows = words.count(record.rows, "row")
        if record.sampled_from is not None:
            rows = f"a sample of {record.rows:,} of its {record.sampled_from:,} rows"
        cut_off = "none given, so the model's own predict answers"
        facts = {
            "Policy": record.files.get("policy", ""),
            "Model": files.get("model", "") + record.model,
            "Fingerprint": self.fingerprint,
            "Cut-off": cut_off if record.cut_off is None else words.number(record.cut_off),
            "Background": f"{files.get('background', '')}{rows}, with the digest {record.digest}",
            "Columns": ", ".join(record.columns),
            "Checked by": f"whytree {record.release}",
        }
        return {name: words.name(text) for name, text in facts.items() if text}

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
        if len(refuted) > _MOST_SUGGESTED:
            aside += f" Only the first {_MOST_SUGGESTED} refuted are shown with a suggestion."
        suggested = {*map(id, refuted[:_MOST_SUGGESTED])}
        return Checklist(
            status=self.status,
            title=f"{'Passed' if self.passed else 'Not passed'}: {tally}.{aside}",
            parts=[_check_panel(check, id(check) in suggested) for check in self.checks],
            facts=self._facts(),
        )

    def _draw(self, ax: "Axes | None") -> "Axes":
        """Draw the checks or, of many, the first few, starting with those that are not proved."""
        from whytree._render.picture import draw_panel

        panel = self._wording()
        if len(self) > _MOST_DRAWN:
            parts = sorted(panel.parts, key=lambda part: part.status == "proved")[:_MOST_DRAWN]
            panel = replace(panel, parts=parts, notes=[f"And {len(self) - _MOST_DRAWN:,} more."])
        return draw_panel(panel, ax)


@dataclass(frozen=True, kw_only=True)
class Checklist(Panel):
    """A panel with one part for each check."""

    facts: dict[str, str]

    def text(self) -> str:
        """Write each check with its sentences, then what they were run on, and last the count."""
        lines = []
        for part in self.parts:
            lines.append(f"{part.status.upper():8}{part.title}")
            lines += [f"  {sentence}" for sentence in [part.lead, *part.small_print]]
        lines += [f"{name}: {text}" for name, text in self.facts.items()]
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
