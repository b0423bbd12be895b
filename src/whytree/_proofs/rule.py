"""An if-then rule for one prediction."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from whytree import _words as words
from whytree._columns.observed import ColumnView
from whytree._options import whole_number
from whytree._render.panel import Entry, Note, Panel, by_concept
from whytree._render.strips import background_of
from whytree._results.base import ColumnKind, Result
from whytree._results.usage import RowOutcome, classes
from whytree._statements import sql
from whytree._statements.assumptions import Assumption, all_hold
from whytree._statements.claims import Claim, Writer, given, load_prediction, stored_prediction
from whytree._statements.conditions import Condition, Deriver, covered, predicate
from whytree._statements.sql import DialectName
from whytree._stored import NUMBER, Fields, stamp

Status = Literal["proved", "estimated", "refuted", "unknown"]

# 2 adds the assumptions, and 3 lets a refuted rule go without its counterexample.
# A rule is written in the oldest version that holds it.
VERSION = 3
# The class that loads each method's rules, by module and name.


@dataclass(frozen=True, kw_only=True, repr=False)
class Rule(Result):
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

    conditions: tuple[Condition, ...]
    prediction: Any
    claim: Claim
    status: Status
    coverage: float
    minimal: bool = False
    length_lower_bound: int = 0
    by: Literal["column", "concept"] = "column"
    tie: bool = False
    caveats: tuple[str, ...] = ()
    fingerprint: str
    n_inputs: int
    _assumptions: tuple[Assumption, ...] = field(default=(), compare=False)
    _front: Deriver | None = field(default=None, compare=False)  # derives columns for `covers`
    _views: tuple[ColumnView, ...] = field(default=(), compare=False)  # one per condition, or none

    def __len__(self) -> int:
        return len(self.conditions)

    def __bool__(self) -> bool:
        return True

    def covers(self, X: Any) -> np.ndarray:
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

    def _covers(self, X: Any) -> np.ndarray:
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

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return the rule as a versioned dictionary that `json.dumps` can write.

        Parameters
        ----------
        include_row : bool, default False
            Also store the row's own values and the background's histograms, which plots show.

        Returns
        -------
        dict
        """
        assumptions = [assumption.stored() for assumption in self._assumptions]
        extras = self._stored_extras(include_row)
        version = 2 if assumptions else 1
        if self.status == "refuted" and extras["counterexample"] is None:
            version = 3
        return {
            **stamp("rule", version),
            "method": self._method,
            "status": self.status,
            "prediction": stored_prediction(self.prediction),
            "claim": self.claim._stored(),
            "conditions": [condition._stored() for condition in self.conditions],
            "coverage": self.coverage,
            "minimal": self.minimal,
            "length_lower_bound": self.length_lower_bound,
            "by": self.by,
            "tie": self.tie,
            "caveats": [*self.caveats],
            "fingerprint": self.fingerprint,
            "n_inputs": self.n_inputs,
            **({"assumptions": assumptions} if version > 1 else {}),
            **extras,
            **({"row": [view._stored() for view in self._views]} if include_row else {}),
        }

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Rule":
        """Load what `to_dict` returned, in this release or an earlier one.

        Parameters
        ----------
        data : dict

        Returns
        -------
        Rule

        Examples
        --------
        >>> rule = explainer.rule(X.iloc[0])
        >>> whytree.Rule.from_dict(rule.to_dict()) == rule
        True
        """
        from whytree._methods.lionforests.result import LionForestsRule
        from whytree._methods.rules.result import EstimatedRule

        stored = Fields.open(data, "rule", VERSION)
        kinds = {kind._method: kind for kind in (Rule, EstimatedRule, LionForestsRule)}
        cls = kinds[stored.choice("method", tuple(kinds))]
        conditions = tuple(map(Condition._load, stored.children("conditions")))
        views = tuple(map(ColumnView._load, stored.children("row") if "row" in data else ()))
        features = [condition.feature for condition in conditions]
        if len(set(features)) < len(features):
            raise stored.error("it has two conditions on one column")
        if views and [view.feature for view in views] != features:
            raise stored.error("its row does not match its conditions")
        if not 0 <= stored.get("coverage", *NUMBER) <= 1:
            raise stored.error("its coverage is not a share")
        n_inputs = stored.get("n_inputs", int)
        assumptions = stored.children("assumptions") if data["version"] > 1 else []
        return cls(
            conditions=conditions,
            prediction=load_prediction(stored),
            claim=Claim._load(stored),
            status=stored.choice("status", cls._statuses),
            coverage=float(data["coverage"]),
            minimal=stored.get("minimal", bool),
            length_lower_bound=stored.get("length_lower_bound", int),
            by=stored.choice("by", ("column", "concept")),
            tie=stored.get("tie", bool),
            caveats=stored.items("caveats", str),
            fingerprint=stored.get("fingerprint", str),
            n_inputs=n_inputs,
            _assumptions=tuple(Assumption.load(fields, n_inputs) for fields in assumptions),
            _views=views,
            **cls._load_extras(stored),
        )

    def _wording(self) -> "IfThen":
        return wording(self)

    def _stored_extras(self, include_row: bool) -> dict[str, Any]:
        """Return the stored form of a subclass's own fields."""
        return {}

    @classmethod
    def _load_extras(cls, stored: Fields) -> dict[str, Any]:
        """Return a subclass's own fields."""
        return {}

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
            "conditions": json.dumps([condition._stored() for condition in self.conditions]),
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
            words.name(condition.feature),
            predicate(condition),
            condition,
            background_of(condition.feature, views),
            {"row": values[condition.feature]} if condition.feature in values else {},
            None if condition.concept is None else words.name(condition.concept),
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
    then, n = str(claim), len(conditions)
    held = {1: "this condition holds", 2: "both of these conditions hold"}.get(
        n, f"all {n} of these conditions hold"
    )
    if status == "proved":
        title = then[0].upper() + then[1:]
        lead = f"whenever {held}:" if n else "with no condition at all."
    elif status == "estimated":
        title, then = f"{often.capitalize()} {then}", f"{often} {then}"
        lead = f"when {held}, {but}:" if n else f"{but}."
    else:
        title, doubt = f"Claim: {then}", "not always" if status == "refuted" else "perhaps"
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
    return f"It covers {words.percent(rule.coverage)} of the background rows{more}."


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
