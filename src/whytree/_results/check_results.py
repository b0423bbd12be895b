"""The outcome of checking a model against a policy."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn

import pandas as pd

from whytree._errors import MisuseError
from whytree._results.base import Result
from whytree._results.pair_verdict import PairVerdict
from whytree._results.stored import stamp
from whytree._results.verdict import Verdict

if TYPE_CHECKING:
    from whytree._display.wording import Wording

VERSION = 2


class Check(NamedTuple):
    """One check of a policy, and its outcome.

    Attributes
    ----------
    name : str
    verdict : Verdict or PairVerdict
    """

    name: str
    verdict: Verdict | PairVerdict


@dataclass(frozen=True, kw_only=True, repr=False)
class CheckResults(Result):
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
    def status(self) -> Literal["proved", "refuted", "unknown"]:
        """The worst of the checks' statuses, where "refuted" is worse than "unknown"."""
        statuses = {check.verdict.status for check in self.checks}
        return (
            "refuted"
            if "refuted" in statuses
            else "proved"
            if statuses == {"proved"}
            else "unknown"
        )

    @property
    def passed(self) -> bool:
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
        from whytree._display.report.page import write_page

        facts = {"Model": self.fingerprint}
        return write_page(path, "The policy's checks", self._wording(), facts)

    def _wording(self) -> "Wording":
        from whytree._display.wordings.check_results import wording

        return wording(self)

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return the results as a versioned dictionary that `json.dumps` can write.

        Parameters
        ----------
        include_row : bool, default False
            Also store the counterexamples, which are made from background rows.

        Returns
        -------
        dict
        """
        checks = [
            {"name": name, "status": one.status, "verdict": one.to_dict(include_row=include_row)}
            for name, one in self.checks
        ]
        return {
            **stamp("check_results", VERSION),
            "passed": self.passed,
            "status": self.status,
            "checks": checks,
            "fingerprint": self.fingerprint,
        }
