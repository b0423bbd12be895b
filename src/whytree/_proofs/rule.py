"""An if-then rule for one prediction."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import in_use, meaning
from whytree._columns.observed import ColumnView, Distribution
from whytree._options import whole_number
from whytree._render.panel import Entry, Note, Panel, by_concept
from whytree._render.strips import background_of
from whytree._results.base import ColumnKind, Result
from whytree._results.usage import RowOutcome, classes
from whytree._statements import sql
from whytree._statements.assumptions import Assumption, all_hold
from whytree._statements.claims import Claim, Writer, given
from whytree._statements.conditions import Condition, Deriver, covered, predicate
from whytree._statements.sql import DialectName
from whytree._stored.codec import NOT_STORED, Stored, written
from whytree._stored.values import Cell, MalformedError, Prediction, Via
from whytree._types import Table

Status = Literal["proved", "estimated", "refuted", "unknown"]


class _StoredView(NamedTuple):
    """A `ColumnView`, with its distribution's fields beside its own."""

    feature: str
    value: Cell
    edges: tuple[float, ...]
    categories: tuple[Cell, ...]
    counts: tuple[int, ...]
    missing: int


def _write_view(view: ColumnView) -> _StoredView:
    return _StoredView(view.feature, view.value, **vars(view.distribution))


def _read_view(stored: _StoredView) -> ColumnView:
    feature, value, edges, categories, counts, missing = stored
    if len(counts) != (len(edges) - 1 if edges else len(categories)):
        raise MalformedError("a histogram's counts do not fit its bars")
    return ColumnView(feature, value, Distribution(edges, categories, counts, missing))


_Views = tuple[Annotated[ColumnView, Via(_write_view, _read_view)], ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Rule(Result, format="rule", version=3):
    """If all conditions hold, the model's answer meets the claim.

    Attributes
    ----------
    conditions : tuple of Condition
        One per raw column, most important first.
    prediction : object
        The model's answer for the row: a label, a number, or a tuple with one per output.
    claim : Claim
        What the rule promises about the answer.
    status : {"proved", "estimated", "refuted", "unknown"}
        On a loaded rule this is only a record. `Explainer.verify` proves afresh.
    coverage : float
        The share of the background rows that meet the conditions.
    minimal : bool
        True only if it was shown, by a counterexample each, that no condition can be dropped.
    length_lower_bound : int
        No proved rule for this row and claim has fewer conditions.
    by : {"column", "concept"}
        What `minimal` and `length_lower_bound` count.
    tie : bool
        The row's own answer is a tie, which the model breaks in its usual way.
    caveats : tuple of str
        Sentences that limit the rule or explain how it came about.
    fingerprint : str
        A hash of the model that the rule was made for.
    n_inputs : int
        How many columns the model takes.
    """

    _method: ClassVar[str] = "rule"
    _statuses: ClassVar[tuple[str, ...]] = ("proved",)
    _columns: ClassVar[dict[str, ColumnKind]] = {
        "prediction": "answer",
        "status": "text",
        "rule": "text",
        "conditions": "json",
        "length": "count",
        "coverage": "number",
    }

    status: Status
    prediction: Prediction
    claim: Claim
    conditions: tuple[Condition, ...]
    coverage: float
    minimal: bool = False
    length_lower_bound: int = 0
    by: Literal["column", "concept"] = "column"
    tie: bool = False
    caveats: tuple[str, ...] = ()
    fingerprint: str
    n_inputs: int
    _assumptions: Annotated[tuple[Assumption, ...], Stored(since=2)] = field(
        default=(), compare=False
    )
    # Derives columns for `covers`.
    _front: Annotated[Deriver | None, NOT_STORED] = field(default=None, compare=False)
    # One per condition, or none.
    _views: Annotated[_Views, Stored("row", personal=True, last=True)] = field(
        default=(), compare=False
    )

    def __len__(self) -> int:
        return len(self.conditions)

    def __bool__(self) -> bool:
        return True

    def covers(self, X: Table) -> np.ndarray:
        """Say which rows meet all conditions, and are not left out by the proof.

        Left out, in any of the model's columns that `X` has, are: a spelling of missing that the
        background's type cannot hold and the model may read otherwise, a category that a caveat
        calls unknown, and a one-hot group with several dummies set.

        Parameters
        ----------
        X : DataFrame or 2-D array
            A frame needs only the rule's columns. An array needs all, in the model's order.
            Derived columns are computed from all the raw ones. A loaded rule cannot do that, and
            takes `Explainer.with_derived`.

        Returns
        -------
        ndarray of bool, one per row

        Examples
        --------
        >>> explainer.rule(X.iloc[0]).covers(X[:4])
        array([ True, False,  True, False])
        """
        return self._covers(X) if self._front is None else self._front.covers(X, self._covers)

    def _covers(self, X: Table) -> np.ndarray:
        inside = covered(self.conditions, X, self.n_inputs)
        return inside & all_hold(self._assumptions, X) if self._assumptions else inside

    def to_text(self, *, max_conditions: int | None = None) -> str:
        """Write the rule in sentences, as `print` does.

        Parameters
        ----------
        max_conditions : int, optional
            Hide the conditions after this many behind "and n more". They remain part of the rule.

        Returns
        -------
        str
        """
        if max_conditions is not None:
            max_conditions = whole_number("max_conditions", max_conditions, 1)
        return self._wording().text(max_conditions)

    def to_sql(self, *, dialect: DialectName | None = None) -> str:
        """Return the rule as an SQL expression, to put after WHERE.

        It tests the conditions and, as `covers` does, what the proof assumes of other columns,
        which the table must then have. The caveats follow in a comment.

        Parameters
        ----------
        dialect : {"sqlite", "duckdb", "postgresql", "mysql", "bigquery", "spark"}, optional
            The database that will run it. The default runs on SQLite, DuckDB and PostgreSQL.
            A named dialect also overrules a collation that ignores letter case.

        Returns
        -------
        str
            True only for rows that `covers` selects, and never NULL.

        Examples
        --------
        >>> print(explainer.rule(X.iloc[0]).to_sql(dialect="mysql"))
        ((CAST(`bmi` AS DOUBLE) >= 27.56e0) IS TRUE) AND ((CAST(`s5` AS DOUBLE) >= 4.54e0) IS TRUE)
        """
        return sql.where(self.conditions, dialect, self._assumptions, self.caveats)

    def _wording(self) -> "IfThen":
        return wording(self)

    @property
    def _stored_method(self) -> Annotated[str, Stored("method", after="")]:
        return self._method

    def _oldest_version(self, include_row: bool) -> int:
        return 2 if self._assumptions else 1

    @classmethod
    def _class_for(cls, data: Mapping[str, Any]) -> type["Rule"]:
        classes: list[type[Rule]] = [Rule, *Rule.__subclasses__()]
        kinds = {kind._method: kind for kind in classes}
        method = data.get("method", "rule")  # a missing field is reported when they are all read
        if not isinstance(method, str) or method not in kinds:
            raise MalformedError(f"'method' is {method!r:.60}, not one of {tuple(kinds)}")
        return kinds[method]

    def _fault(self) -> str | None:
        features = [condition.feature for condition in self.conditions]
        if self.status not in self._statuses:
            return f"'status' is {self.status!r}, not one of {self._statuses}"
        if self.prediction is None:
            return "it has no prediction"
        if len(set(features)) < len(features):
            return "it has two conditions on one column"
        if self._views and [view.feature for view in self._views] != features:
            return "its row does not match its conditions"
        if not all(0 <= at < self.n_inputs for one in self._assumptions for at in one.positions):
            return "an assumption's names and positions do not match"
        return None if 0 <= self.coverage <= 1 else "its coverage is not a share"

    def _columns_used(self) -> list[str]:
        return [condition.feature for condition in self.conditions]

    def _outcome(self) -> RowOutcome:
        promises = self.claim.promises
        if promises[0].kind != "class":
            return RowOutcome(self.prediction)
        labels = [promise.label for promise in promises]
        names = {promise.label: promise.label_name for promise in promises}
        return RowOutcome(self.prediction, classes(promises, labels, names))

    def _record(self) -> dict[str, Any]:
        return {
            "prediction": self.prediction,
            "status": self.status,
            "rule": self._wording().one_line(),
            "conditions": json.dumps([*map(written, self.conditions)]),
            "length": len(self),
            "coverage": self.coverage,
        }


@dataclass(frozen=True, kw_only=True)
class IfThen(Panel):
    """Conditions and a claim. Pictures lead with the claim, and text ends with it."""

    then: str
    warning: str = ""  # what even a single line must say: the caveats, or that it is not proved

    def text(self, most: int | None = None) -> str:
        """Write the first conditions, one line each and by concept, then the claim and notes."""
        if not self.entries:
            return "\n".join([sentence((), self.then, ""), *self._note_lines()])
        lines: list[str] = []
        for concept, members in by_concept(self.entries[:most]).items():
            heading = "" if concept is None else f"[{concept}] "
            for entry in members:
                lines.append(f"{' and' if lines else '  If'} {heading}{entry}")
                heading = " " * len(heading)
        if hidden := len(self.entries) - len(lines):
            lines.append(f" and {words.count(hidden, 'more condition')}")
        return "\n".join([*lines, f"then {self.then}.", *self._note_lines()])

    def one_line(self) -> str:
        """Write the conditions and the claim as one sentence."""
        return sentence([*map(str, self.entries)], self.then, self.warning)


def wording(rule: Rule, write: Writer = given) -> IfThen:
    """Word a proved rule."""
    conditions = entries(rule.conditions, rule._views)
    limits = caveats_line(rule.caveats)
    return if_then(rule.status, rule.claim, conditions, notes(rule, write), warning=limits)


def caveats_line(caveats: Sequence[str]) -> str:
    """Write the limits of a proof, without which no line may state it."""
    return " ".join(map(words.name, caveats))


def sentence(conditions: Sequence[str], claim: str, warning: str) -> str:
    """Join the clauses of conditions and of a claim, and go on with a warning if there is one."""
    start = f"If {'; and '.join(conditions)}; then" if conditions else "For any input,"
    return f"{start} {claim}. {warning}".rstrip()


def entries(
    conditions: Sequence[Condition], views: Sequence[ColumnView] = (), marked: bool = True
) -> list[Entry]:
    """Word conditions, each over its column's background and, if `marked`, with its value."""
    values = {view.feature: view.value for view in views if marked}
    return [
        Entry(
            meaning(condition.feature).title,
            predicate(condition),
            condition,
            background_of(condition.feature, views),
            {"row": values[condition.feature]} if condition.feature in values else {},
            None if condition.concept is None else in_use().concept(condition.concept).title,
        )
        for condition in conditions
    ]


def if_then(
    status: str,
    claim: Claim | str,
    conditions: Sequence[Entry],
    notes: Sequence[Note],
    *,
    warning: str = "",
    marked: str = "this row",
    often: str = "usually",
    but: str = "but not always",
) -> IfThen:
    """Word a rule of any status. Only a proof says "whenever"."""
    then = str(claim)
    n = len(conditions)
    few = {1: "this condition holds", 2: "both of these conditions hold"}
    held = few.get(n, f"all {n} of these conditions hold")
    if status == "proved":
        title = then[0].upper() + then[1:]
        lead = f"whenever {held}:" if n else "with no condition at all."
    elif status == "estimated":
        title = f"{often.capitalize()} {then}"
        then = f"{often} {then}"
        lead = f"when {held}, {but}:" if n else f"{but}."
    else:
        title = f"Claim: {then}"
        doubt = "not always" if status == "refuted" else "perhaps"
        lead = f"{doubt} true when {held}:" if n else f"{doubt} true."
    return IfThen(
        status=status,
        title=title,
        lead=lead,
        entries=conditions,
        then=then,
        notes=notes,
        warning=warning,
        marked=marked,
    )


def notes(rule: Rule, write: Writer = given) -> list[str]:
    """Write a proved rule's status and what else a reader must know."""
    proof = "Proved for every input that meets these conditions." if len(rule) else "Proved."
    return [f"{proof} {coverage(rule)}", *remarks(rule, write)]


def coverage(rule: Rule, more: str = "") -> str:
    """Write a rule's coverage, and go on with `more`."""
    rows = f"background rows{rule._dictionary.by_weight}"
    if rule.coverage == 0:
        return f"It is so narrow that it covers none of the {rows}."
    return f"It covers {words.percent(rule.coverage)} of the {rows}{more}."


def remarks(rule: Rule, write: Writer = given) -> list[str]:
    """Write the row's own number, a tie, and the caveats."""
    lines = []
    if rule.claim.promises[0].kind not in ("class", "probability"):
        lines.append(f"For this row the model gives {write(rule.claim, rule.prediction)}.")
    if rule.tie:
        lines.append("This row is a tie, which the model breaks in favour of this answer.")
    lines += map(words.name, rule.caveats)
    if any(condition.derived_by for condition in rule.conditions):
        lines.append("Once stored, or as SQL, it needs its derived columns in the table.")
    return lines
