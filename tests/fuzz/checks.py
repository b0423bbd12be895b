"""Attack the checks of the whole model: proofs with many inputs, refutations by their example."""

import tomllib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

from tests import brute
from tests.fuzz.attack import Inputs, WrongAnswerError
from tests.fuzz.kinds import pick
from tests.fuzz.rows import measured
from tests.fuzz.trial import TWO_CLASSES, printed

ROUNDING = 1e-12  # relative: the last digits of some models depend on the rows that come along
LOG_ROUNDING = 1e-3  # of a logarithm that is taken of a float32 output
EFFECT_ROWS = 3  # so few rule out few directions, and leave the others to the prover
PROVED_NEVER = {"increasing": "Proved never to fall", "decreasing": "Proved never to rise"}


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
    verdict = verdict_of(trial, {"if": written(rule.conditions), **claim_of(trial, rule)})
    example_of(trial, verdict)  # its dummies must be dummies
    return judge(rng, trial, rule, verdict)


def claim_of(trial, rule):
    """Spell a rule's claim as the keys of a policy."""
    (promise,) = rule.claim.promises
    if promise.kind == "class":
        return {"prediction": promise.label, **trial.one_output}
    return {"between": [promise.lower, promise.upper], **trial.one_output}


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
    if not has_curves(trial):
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
            attack_pairs(rng, trial, verdict, [name], where, "falsely monotone")
        elif example := example_of(trial, verdict):
            fall = -sign * np.diff(example.numbers(verdict.subject))
            example.refute(fall <= verdict.tolerance, "false counterexample", verdict)
    return sum(verdict.status != "unknown" for verdict in verdicts)


def directions(rng, trial):
    """An effect says "Proved" just where it has a direction, and no pair goes against that."""
    if not has_curves(trial):
        return 0
    rows = trial.training.take(rng.integers(len(trial.training), size=EFFECT_ROWS))
    options = one_number(trial)
    if trial.case.target in TWO_CLASSES:
        options["label"] = pick(rng, trial.case.model.classes_)
    subject = SimpleNamespace(label=options.get("label"), output=options.get("output", 0))
    effects, proved = trial.explainer.effects(rows.given, **options), 0
    for name in effects.importance.index.intersection(measured(trial)):
        effect = effects[name]
        said = [way for way, sentence in PROVED_NEVER.items() if sentence in str(effect)]
        if said != [effect.direction] * bool(effect.direction):
            raise WrongAnswerError("false direction", str(effect))
        if said:
            first, second = pairs(rng, trial, [name], ())
            wrong = falls(first, second, name, effect.direction, subject) > 0
            first.refute(wrong, "false direction", effect)
            proved += 1
    return proved


def no_influence(rng, trial):
    """No pair that differs in the columns alone gets different answers."""
    names = some_columns(rng, trial)
    where = writable(trial, conditions_beside(rng, trial, names))
    check = {"no_influence": names, "if": written(where), **trial.one_output}
    if trial.numeric:
        check["tolerance"] = float(trial.answers(trial.training).std()) * pick(rng, [0, 0.3])
    verdict = verdict_of(trial, check)
    if verdict.status == "proved":
        attack_pairs(rng, trial, verdict, names, where, "false lack of influence")
    elif example := example_of(trial, verdict):
        one, other = trial.answers(example)
        example.refute([np.array_equal(one, other)], "false counterexample", verdict)
    return verdict.status != "unknown"


def swing(rng, trial):
    """No pair has one probability under a limit, and the other over a higher one."""
    if not trial.probabilities:
        return 0
    names = some_columns(rng, trial)
    where, limits = conditions_beside(rng, trial, names), swing_limits(rng, trial)
    verdict = trial.explainer.verify_no_swing(names, where=where, **limits)
    if verdict.status == "proved":
        attack_pairs(rng, trial, verdict, names, where, "missed swing")
    elif example := example_of(trial, verdict):
        low, high = sorted(example.numbers(verdict.subject))
        swings = low < limits["below"] and high > limits["above"]
        example.refute([not swings], "false counterexample", verdict)
    return verdict.status != "unknown"


def swing_limits(rng, trial):
    """Two of the model's own probabilities, so that some inputs lie exactly on them."""
    options = {"label": pick(rng, [0, 1]), **trial.one_output}
    if not trial.one_output:
        options["label"] = pick(rng, trial.case.model.classes_)
    subject = SimpleNamespace(**{"output": 0} | options)
    below, above = np.sort(rng.choice(trial.training.numbers(subject), 2)).clip(0.01, 0.99)
    return {"below": float(below), "above": float(above), **options}


def suggestion(rng, trial):
    """What is proved in place of a refuted check holds, and its TOML states the same."""
    (rule,), names = trial.some_rules(rng, 1), some_columns(rng, trial)
    claims = [claim_of(trial, rule)]
    if trial.numeric:
        claims.append({"no_influence": names, **trial.one_output})
    if trial.probabilities:
        claims.append({"no_swing": names, **swing_limits(rng, trial)})
    if has_curves(trial):
        way = {pick(rng, measured(trial)): pick(rng, PROVED_NEVER)}
        claims.append({"monotone": way, **one_number(trial)})
    claim = pick(rng, claims)
    moving = [*claim.get("monotone", names)]
    where = [x for x in writable(trial, rule.conditions)[1:] if x.feature not in moving]
    results = trial.explainer.check({"check": [claim | {"if": written(where)}]})
    weaker = results[0].verdict.suggestion
    if weaker is None:
        return 0
    if claim is claims[0]:
        trial.attack(rng, weaker, "false suggestion")
    else:
        attack_pairs(rng, trial, weaker, moving, where, "false suggestion")
    for check in tomllib.loads(results.to_toml()).get("check", []):
        pasted = verdict_of(trial, check)
        if str(pasted) != str(weaker):
            raise WrongAnswerError("false TOML", f"{weaker}\nbecame\n{pasted}")
    return 1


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


def has_curves(trial):
    return measured(trial) and (trial.numeric or trial.probabilities)


def one_number(trial):
    """Options that name a single output or probability."""
    label = {"label": 1} if trial.case.target in ("classes", "outputs") else {}
    return label | trial.one_output


def some_columns(rng, trial):
    return rng.choice(trial.plain, pick(rng, [1, 1, 2]), replace=False).tolist()


def attack_pairs(rng, trial, verdict, names, where, fault):
    """Hold a proved verdict to pairs that meet the conditions and differ in the named columns."""
    first, second = pairs(rng, trial, names, where)
    if verdict.direction:
        wrong = falls(first, second, *names, verdict.direction, verdict.subject) > verdict.tolerance
    elif verdict.limits:
        low, high = np.sort([x.numbers(verdict.subject) for x in (first, second)], axis=0)
        wrong = (low < verdict.limits[0] - ROUNDING) & (high > verdict.limits[1] + ROUNDING)
    else:
        wrong = differ(trial, first, second, verdict.subject, verdict.tolerance)
    first.refute(wrong & first.meeting(where) & second.meeting(where), fault, verdict)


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


def falls(first, second, name, direction, subject):
    """For each pair, how far the number goes against a direction as a column rises."""
    start, end = (x.pools[name].numbers[x.places[name]] for x in (first, second))
    sign = -1 if direction == "increasing" else 1
    return sign * np.sign(end - start) * rise(first, second, subject)


def differ(trial, first, second, subject, tolerance):
    if tolerance is not None:
        return np.abs(rise(first, second, subject)) > tolerance
    return (trial.answers(first) != trial.answers(second))[:, subject.output]
