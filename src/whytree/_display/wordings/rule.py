"""A rule in sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

from whytree._display import words
from whytree._display.strips import NO_BACKGROUND
from whytree._display.wording import Entry, Note, Panel, by_concept
from whytree._display.wordings.claim import Writer, given
from whytree._display.wordings.condition import predicate
from whytree._results.claim import Claim
from whytree._results.condition import Condition
from whytree._results.rule import Rule
from whytree._results.view import ColumnView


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
    backgrounds = {view.feature: view.distribution for view in views}
    values = {view.feature: view.value for view in views if marked}
    return [
        Entry(
            words.name(condition.feature),
            predicate(condition),
            condition,
            backgrounds.get(condition.feature, NO_BACKGROUND),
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
