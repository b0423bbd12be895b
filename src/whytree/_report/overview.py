"""The overview of a report: what the model is, how it decides, and how it is calibrated."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV

from whytree import _words as words
from whytree._columns.meanings import in_use
from whytree._methods.checks.policy import record_of
from whytree._models.importing.members import Part
from whytree._models.outputs import Argmax, ClassOutput, Cut, Score
from whytree._models.readers import wrappers
from whytree._proofs.questions import Question, SurvivalOutcome
from whytree._statements.claims import surviving
from whytree._types import Label

_MOST_BANDS = 5
_BAND_ROWS = 25  # at least, if there are several bands


class Figures(NamedTuple):
    """A small table in words. The first cell of each line names it."""

    head: list[str]
    lines: list[list[str]]
    notes: list[str]
    lead: str = ""


def facts_of(question: Question) -> dict[str, str]:
    """Describe the model, and any cut-off, calibration, offset and weights."""
    record = record_of(question.context.ensemble)
    facts = {"Model": f"{record.model}, on {words.count(len(record.columns), 'column')}"}
    output = question.ensemble.outputs[question.outputs[0]]
    if isinstance(output, ClassOutput):
        model = question.ensemble.live.model
        whole = Part.of(getattr(model, "inner", model))  # past a wrapper of the user's own
        facts["Cut-off"] = _cut_off(question, output, whole.estimator)
        if hasattr(model, "predict_proba"):
            facts["Calibration"] = _calibration(whole)
    terms = in_use()
    if terms.offset is not None:
        facts["Offset"] = (
            f"Every row is predicted with {terms.offset}. True answers that came about under "
            "other offsets cannot be compared with that."
        )
    if terms.weight is not None:
        facts["Weights"] = (
            f"Background rows count{terms.by_weight} in effects, reasons, rules and histograms. In "
            "the segments, the outline and all figures of this report's rows, each counts alike."
        )
    return facts


def _cut_off(question: Question, output: ClassOutput, estimator: Any) -> str:
    cut = output.decision
    if output.threshold is not None:
        return f"{_from(question, output.classes[1], output.threshold)}, as given to whytree"
    if wrappers.moves_cut_off(estimator):
        index, method, level = wrappers.cut_off(estimator, output.classes)
        label = output.classes[index]
        said = f"{class_text(question, label)} from a raw score of {words.rounded(level)}"
        if method == "predict_proba":
            said = _from(question, label, level)
        return f"{said}, set by its {type(estimator).__name__}"
    if (own := _own_cut_off(output)) is not None and abs(own[1] - 0.5) > 1e-6:
        return f"{_from(question, *own)}, the model's own"
    if not (own or isinstance(cut, Argmax) or isinstance(estimator, CalibratedClassifierCV)):
        return "none is set, so the model's own predict answers"
    if len(output.classes) == 2:
        return "50%, so the model answers with the more probable class"
    return "none, so the model answers with the most probable class"


def _own_cut_off(output: ClassOutput) -> tuple[Label, float] | None:
    """Return a class, and the probability from which a model gives it, if one decides."""
    cut = output.decision
    if not (isinstance(cut, Cut) and output.probabilities):
        return None
    chance = output.probabilities[cut.index]
    if cut.score == chance:
        return output.classes[cut.index], cut.level
    if isinstance(chance, Score) and cut.score == Score(chance.plus, chance.minus):  # a raw score
        return output.classes[cut.index], float(chance.link(np.array([cut.level]))[0])
    return None


def _from(question: Question, label: Label, level: float) -> str:
    return f"{class_text(question, label)} from a probability of {words.rounded(100 * level)}%"


def class_text(question: Question, label: Label) -> str:
    """Write a class, by its name if it has one."""
    return words.label(question.context.class_names.get(label, label))


def _calibration(whole: Part) -> str:
    outer = whole.inner.estimator if wrappers.moves_cut_off(whole.estimator) else whole.estimator
    if isinstance(outer, CalibratedClassifierCV):
        folds = len(outer.calibrated_classifiers_)
        mean = f", averaged over {folds} folds" if folds > 1 else ""
        return f"{outer.method}, by a CalibratedClassifierCV{mean}"
    if any(isinstance(part.estimator, CalibratedClassifierCV) for part in whole.walk()):
        return "only inside its members, by a CalibratedClassifierCV"
    return "none: no wrapper adjusts the model's probabilities"


def observed_rates(
    question: Question,
    chances: Sequence[float | None],
    events: Sequence[Label],
    truths: Sequence[Any],
) -> Figures | None:
    """Compare the rows' probabilities, each of its event, with how often those came true."""
    rows = [row for row in zip(chances, events, truths, strict=True) if None not in row]
    if not rows:
        return None
    output = question.ensemble.outputs[question.outputs[0]]
    predicted = np.array([chance for chance, _, _ in rows])
    happened = np.array([event == truth for _, event, truth in rows])
    name = "Probability of the model's answer"
    if len(output.classes) == 2:
        label = output.classes[getattr(output.decision, "index", 1)]  # that of the cut-off
        same = np.array([event == label for _, event, _ in rows])
        predicted = np.where(same, predicted, 1 - predicted)
        happened = happened == same
        name = f"Probability of {class_text(question, label)}"
    return _by_band(name, predicted, lambda band: (happened[band].mean(), band.sum()), [])


def observed_survival(
    time: float, chances: Sequence[float | None], truths: Sequence[SurvivalOutcome | None]
) -> Figures | None:
    """Compare the rows' chances of surviving a time with the share that did."""
    known = [truth for truth in truths if truth is not None]
    if not known:
        return None
    predicted = np.array(chances)[[truth is not None for truth in truths]]
    times = np.array([truth.time for truth in known])
    censored = np.array([not truth.event for truth in known])
    survived = (times > time) | (times == time) & censored

    def observe(band: np.ndarray) -> tuple[float, float]:
        sample = stats.CensoredData.right_censored(times[band], censored[band])
        rate = float(stats.ecdf(sample).sf.evaluate(time))
        return rate, survived[band].sum() / rate if rate else band.sum()  # Peto's effective size

    notes = ["The observed rate is Kaplan and Meier's, which allows for censored rows."]
    return _by_band(f"Chance of {surviving(time)}", predicted, observe, notes)


def _by_band(
    name: str,
    predicted: np.ndarray,
    observe: Callable[[np.ndarray], tuple[float, float]],
    notes: list[str],
) -> Figures:
    """Tabulate bands of about equal size. `observe` gives a band's rate, and the rows behind it."""
    count = np.clip(len(predicted) // _BAND_ROWS, 1, _MOST_BANDS)
    bands = np.quantile(predicted, np.arange(1, count) / count).searchsorted(predicted)
    lines = []
    outside = 0
    doubt = 0.0
    for band in (bands == number for number in np.unique(bands)):
        own = predicted[band]
        rate, rows = observe(band)
        low, high = _interval(rate * rows, rows)
        off = not low <= own.mean() <= high
        outside += off
        doubt = max(doubt, high - own.mean(), own.mean() - low)
        lines.append(
            [
                _range(own.min(), own.max()),
                f"{len(own):,}",
                words.percent(own.mean()) + " ✗" * off,
                f"{words.percent(rate)} ({_range(low, high)})" if rows else "not known",
            ]
        )
    if outside:
        verdict = (
            f"In {outside} of {words.count(len(lines), 'band')} (✗), the predicted rate lies "
            "outside that range. Chance alone does that to about one band in 20."
        )
    else:
        verdict = (
            "No predicted rate lies outside that range. With this number of rows, a band's mean "
            f"could still be off by up to {words.rounded_up(100 * doubt, 2)} percentage points."
        )
    meaning = "In brackets is the range that these rows allow for the true rate (95% confidence)."
    return Figures(
        [name, "Rows", "Predicted", "Observed"],
        lines,
        [
            *notes,
            *in_use().offset_notes,
            meaning,
            verdict,
            "Rows that the model was trained on flatter it.",
        ],
        f"Predicted and observed, in the {words.count(len(predicted), 'row')} with a true answer",
    )


def _interval(hits: float, rows: float) -> tuple[float, float]:
    """Return Clopper and Pearson's 95% interval for a rate."""
    low = stats.beta.ppf(0.025, hits, rows - hits + 1) if hits > 0 else 0.0
    high = stats.beta.ppf(0.975, hits + 1, rows - hits) if hits < rows else 1.0
    return float(low), float(high)


def _range(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(map(words.percent, (low, high))))
