"""A statement about pairs of inputs, in sentences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from whytree._display import words
from whytree._display.wording import Note
from whytree._display.wordings import verdict
from whytree._display.wordings.claim import answer, label
from whytree._display.wordings.rule import IfThen, entries, if_then
from whytree._results.claim import Promise
from whytree._results.pair_verdict import Pair, PairVerdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True)
class BrokenCurve(IfThen):
    """A refuted direction, whose picture is the curve that breaks it."""

    result: PairVerdict

    def draw(self, ax: "Axes | None") -> "Axes":
        """Draw the curve."""
        from whytree._display.plots.checks import curve

        return curve(self, self.result, subject(self.result.subject), ax)


def wording(result: PairVerdict) -> IfThen:
    """Word the statement, and what came of it."""
    notes = [*outcome(result), *map(words.name, result.caveats)]
    panel = if_then(result.status, statement(result), entries(result.conditions), notes)
    return panel if result._curve is None else BrokenCurve(**vars(panel), result=result)


def statement(result: PairVerdict) -> str:
    """Write what was checked, as a clause."""
    about, tolerance = subject(result.subject), result.tolerance
    by = f" by more than {amount(result.subject, tolerance)}" if tolerance else ""
    if result.direction is not None:
        verb = "falls" if result.direction == "increasing" else "rises"
        return f"{about} never {verb}{by} as {words.name(result.columns[0])} rises"
    verb = "changes" if len(result.columns) == 1 else "change"
    return f"{names(result.columns)} alone never {verb} {about}{by}"


def outcome(result: PairVerdict, lead: str = verdict.REFUTED) -> list[Note]:
    """Write the status and, for a refutation, the pair and how much it matters."""
    if result.status == "proved":
        return [verdict.proved(result.domain, "such input" if result.conditions else "input")]
    if result.pair is None:
        return [verdict.UNKNOWN]
    about = result.subject
    notes = [example(lead, result.pair, about, result._class_names)]
    if result.rows_tried:
        tried = f"{words.count(result.rows_tried, 'background row')} tried"
        share = words.percent(result.share) if result.rows_broken else "none"
        notes.append(f"It fails for {share} of the {tried}.")
    if result.worst is not None:
        notes.append(f"The worst step found for any input is {amount(about, result.worst, 3)}.")
    return notes


def example(lead: str, pair: Pair, about: Promise, class_names: dict[Any, str]) -> Note:
    """Write a pair of rows as its moves, and as its changes to a real row."""
    moves = [
        f"{words.name(m.feature)} goes from {words.cell(m.old)} to {words.cell(m.new)}"
        for m in pair.moves
    ]
    first, second = _told_apart(pair.predictions, _writer(about, class_names))
    return verdict.after_changes(
        f"{lead}when {words.series(moves)}, {subject(about)} goes from {first} to {second}, "
        f"for {verdict.source(pair.source_row)}",
        pair.changes,
    )


def subject(about: Promise) -> str:
    """Name an output, or a class's probability."""
    name = about.output_name and words.name(about.output_name)
    if about.kind == "class":
        cut = "" if about.threshold is None else f" at the cut-off {words.number(about.threshold)}"
        return f"the decision{f' on {name}' if name else ''}{cut}"
    if about.kind == "probability":
        return f"the probability of {f'{name} = ' if name else ''}{label(about)}"
    if about.time is not None:
        return f"the probability of surviving to time {words.number(about.time)}"
    return "the risk score" if about.kind == "risk" else f"the predicted {name or 'value'}"


def is_share(about: Promise) -> bool:
    """Say whether the subject is a probability."""
    return about.kind in ("probability", "survival")


def amount(about: Promise, size: float, digits: int = 12) -> str:
    """Write a difference between two values of the subject."""
    if not is_share(about):
        return words.rounded(size, digits)
    points = words.rounded(100 * size, digits)
    return f"{points} percentage point{'' if points == '1' else 's'}"


def names(columns: Sequence[str]) -> str:
    """List columns."""
    return words.series([*map(words.name, columns)])


def _writer(about: Promise, class_names: dict[Any, str]) -> Callable[[Any, int], str]:
    if about.kind == "class":
        return lambda found, _: answer(class_names.get(found, found))
    if is_share(about):
        return lambda found, digits: f"{words.rounded(100 * found, digits)}%"
    return words.rounded


def _told_apart(pair: tuple[Any, Any], write: Callable[[Any, int], str]) -> tuple[str, str]:
    """Write two answers with as few digits as show that they differ."""
    written = ((write(pair[0], digits), write(pair[1], digits)) for digits in range(3, 18))
    return next(((a, b) for a, b in written if a != b), (write(pair[0], 3), write(pair[1], 3)))
