"""Attack the checks of the whole model: proofs with many inputs, refutations by their example."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tests import brute
from tests.fuzz.attack import Inputs, WrongAnswerError
from tests.fuzz.kinds import pick
from tests.fuzz.rows import measured
from tests.fuzz.trial import printed

ROUNDING = 1e-12  # relative: the last digits of some models depend on the rows that come along
LOG_ROUNDING = 1e-3  # of a logarithm that is taken of a float32 output


def verify(rng, trial):
    """Verify a rule that may have lost a condition, for all inputs or the observed ones."""
    rule, domain = shortened_rule(rng, trial), pick(rng, ["any", "observed"])
    verdict = trial.explainer.verify(rule, domain=domain)
    if verdict.status == "proved" and domain == "observed":
        seen = {name: list(values) for name, values in trial.case.background.items()}
        inputs = trial.mixtures(rng, seen)
        inputs.attack(verdict, inputs.meeting(rule.conditions), "false verdict")
        return 1
    return judge(rng, trial, rule, verdict)


def policy(rng, trial):
    """Write such a rule as a policy, and hold the verdict to what was written."""
    rule = shortened_rule(rng, trial)
    rule = replace(rule, conditions=writable(trial, rule.conditions))
    (promise,) = rule.claim.promises
    check = {"if": written(rule.conditions), **trial.one_output}
    if promise.kind == "class":
        check["prediction"] = promise.label
    else:
        check["between"] = [promise.lower, promise.upper]
    verdict = verdict_of(trial, check)
    example_of(trial, verdict)  # its dummies must be dummies
    return judge(rng, trial, rule, verdict)


def judge(rng, trial, rule, verdict):
    if verdict.status == "proved":
        trial.attack(rng, rule, "false verdict")
    if verdict.status == "refuted" and trial.case.container == "pandas":
        row = verdict.counterexample  # which, for a rule, may have two dummies of a group set
        single = [condition for condition in rule.conditions if not condition.dummies]
        inside = brute.meets(single, trial.explainer.with_derived(row))[0]
        names = trial.training.given.columns
        if not inside or brute.keeps(trial.case.model, row[names], rule.claim)[0]:
            raise WrongAnswerError("false counterexample", str(verdict))
    return verdict.status != "unknown"


def monotonicity(rng, trial):
    """No pair goes the wrong way by more than a tolerance that is near the worst step found."""
    if not measured(trial) or not (trial.numeric or trial.probabilities):
        return 0
    name, sign = pick(rng, measured(trial)), pick(rng, [1, -1])
    where = conditions_beside(rng, trial, [name])
    statement = name, "increasing" if sign > 0 else "decreasing"
    options = {"where": where, **one_number(trial)}
    verdicts = [trial.explainer.verify_monotone(*statement, **options)]
    if verdicts[0].status == "refuted":
        tolerance = verdicts[0].worst * pick(rng, [0.9, 1.001])
        verdicts.append(trial.explainer.verify_monotone(*statement, tolerance=tolerance, **options))
    for verdict in verdicts:
        if verdict.status == "proved":
            first, second = pairs(rng, trial, [name], where)
            low, high = (x.pools[name].numbers[x.places[name]] for x in (first, second))
            falls = sign * np.sign(high - low) * -rise(first, second, verdict.subject)
            wrong = (falls > verdict.tolerance) & first.meeting(where) & second.meeting(where)
            first.refute(wrong, "falsely monotone", verdict)
        elif example := example_of(trial, verdict):
            fall = -sign * np.diff(example.numbers(verdict.subject))
            example.refute(fall <= verdict.tolerance, "false counterexample", verdict)
    return sum(verdict.status != "unknown" for verdict in verdicts)


def no_influence(rng, trial):
    """No pair that differs in the columns alone gets different answers."""
    names = some_columns(rng, trial)
    where = writable(trial, conditions_beside(rng, trial, names))
    check = {"no_influence": names, "if": written(where), **trial.one_output}
    if trial.numeric:
        check["tolerance"] = float(trial.answers(trial.training).std()) * pick(rng, [0, 0.3])
    verdict = verdict_of(trial, check)
    if verdict.status == "proved":
        first, second = pairs(rng, trial, names, where)
        wrong = differ(trial, first, second, verdict.subject, check.get("tolerance"))
        inside = first.meeting(where) & second.meeting(where)
        first.refute(wrong & inside, "false lack of influence", verdict)
    elif example := example_of(trial, verdict):
        one, other = trial.answers(example)
        example.refute([np.array_equal(one, other)], "false counterexample", verdict)
    return verdict.status != "unknown"


def influence(rng, trial):
    """No row flips unless it is said to, and no pair exceeds the bound in its stated unit."""
    names = some_columns(rng, trial)
    rows = trial.training.take(np.arange(min(40, len(trial.training))))
    found = trial.explainer.influence(names, rows.given, **trial.one_output)
    repeated = np.tile(np.arange(len(rows)), 20)
    before = rows.take(repeated)
    after = moved(rng, before, names)
    flipped = differ(trial, before, after, found.answer, found.tolerance)
    after.refute(flipped & ~found.flips[repeated], "missed flip", found)
    if "raw" in found.unit:  # which no `predict` gives
        return 1
    bound = found.bound
    if bound:
        (shown,) = printed(found, "at most {}")
        bound = min(bound, shown / (100 if f"{shown:g} percentage" in str(found) else 1))
    first, second = pairs(rng, trial, names, ())
    moves = np.abs(scores(first, found) - scores(second, found))
    slack = LOG_ROUNDING if "log" in found.unit else ROUNDING * np.abs(scores(first, found))
    first.refute(moves > bound * (1 + ROUNDING) + slack, "false bound", found)
    return 2


def scores(inputs, found):
    """Each row's score in an influence's unit, or NaN where the output is too coarse to tell."""
    numbers = inputs.numbers(found.subject)
    if "log" not in found.unit:
        return numbers
    if found.unit == "log of the output":
        return np.log(numbers)
    if found.unit == "log-odds":
        return np.where(abs(numbers - 0.5) < 0.499, np.log(numbers / (1 - numbers)), np.nan)
    shares = inputs.predict_proba(np.arange(len(inputs))).astype(float)
    logs = np.log(np.where(shares > 1e-30, shares, np.nan))
    return (np.log(numbers) * logs.shape[1] - logs.sum(axis=1)) / (logs.shape[1] - 1)


def shortened_rule(rng, trial):
    (rule,) = trial.some_rules(rng, 1)
    dropped = rng.integers(len(rule) + 1)
    conditions = rule.conditions[:dropped] + rule.conditions[dropped + 1 :]
    return replace(rule, conditions=conditions, fingerprint="")


def conditions_beside(rng, trial, names):
    """Conditions on other columns, under which a statement is likelier to be true."""
    conditions = shortened_rule(rng, trial).conditions if rng.random() < 0.7 else ()
    return [x for x in conditions if x.feature not in names and not x.derived_by]


def writable(trial, conditions):
    return tuple(x for x in conditions if x.feature in trial.plain and not x.missing_as)


def written(conditions):
    """Spell conditions as the `if` of a policy."""
    table = {}
    for x in conditions:
        if x.categories is not None:
            table[x.feature] = [*x.categories, *[np.nan] * x.missing]
            continue
        parts = {
            "min" if x.lower_inclusive else "above": x.lower,
            "max" if x.upper_inclusive else "below": x.upper,
            "not": list(x.excluded) or None,
        }
        parts = {key: value for key, value in parts.items() if value is not None}
        table[x.feature] = parts | {"missing": x.missing}
    return table


def verdict_of(trial, check):
    return trial.explainer.check({"check": [check]})[0].verdict


def example_of(trial, verdict):
    """The two rows of a refutation, where a frame is what the model takes."""
    if verdict.status == "refuted" and trial.case.container == "pandas":
        return Inputs.shown_by(trial.case, verdict.counterexample)
    return None


def one_number(trial):
    """Options that name a single output or probability."""
    label = {"label": 1} if trial.case.target in ("classes", "outputs") else {}
    return label | trial.one_output


def some_columns(rng, trial):
    return rng.choice(trial.plain, pick(rng, [1, 1, 2]), replace=False).tolist()


def pairs(rng, trial, names, conditions):
    """Training rows and drawn inputs, and the same rows with other values in some columns."""
    frames = [trial.training.frame, trial.inside(rng, conditions).frame]
    first = Inputs.of(trial.case, pd.concat([frame.astype(object) for frame in frames]))
    return first, moved(rng, first, names)


def moved(rng, inputs, names):
    sizes = {name: len(inputs.pools[name].series) for name in names}
    return inputs.with_places({x: rng.integers(n, size=len(inputs)) for x, n in sizes.items()})


def rise(first, second, subject):
    before, after = first.numbers(subject), second.numbers(subject)
    return np.where(np.isclose(before, after, ROUNDING, 0), 0, after - before)


def differ(trial, first, second, subject, tolerance):
    if tolerance is not None:
        return np.abs(rise(first, second, subject)) > tolerance
    return (trial.answers(first) != trial.answers(second))[:, subject.output]
