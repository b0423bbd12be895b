"""Attack many rules, of every effort and under several claims."""

import numpy as np

import whytree
from tests.fuzz.attack import Inputs
from tests.fuzz.kinds import pick
from tests.fuzz.trial import TWO_CLASSES, explained

# The effort, the number of rows, and how often the claim is not the default one.
ROUNDS = [("fast", 100, 0), *[("fast", 20, 1)] * 2, ("balanced", 10, 0.5), ("shortest", 2, 0.5)]
# Fitting and reading a model cost the most, so a fast round grows while it finds new rules.
TRIES, NEW_SHARE, GROWTH = 3, 0.15, 3
SLOW_MODELS = (
    "AdaBoostRegressor",
    "Calibrated",
    "Stacking",
    "Voting",
)  # which take rows one by one
AT_ONCE = 200  # rules that share their inputs
ON_THE_LIMIT = "depend on how many rows are predicted at once"  # a stated refusal of one claim


def rules(rng, trial):
    """Each rule holds for the training rows, and on and beside its bounds."""
    found = draw_rules(rng, trial)
    pools = trial.pools_beside({x for rule in found for x in rule.conditions})
    for start in range(0, len(found), AT_ONCE):
        some = found[start : start + AT_ONCE]
        drawn = Inputs.inside(rng, trial.case, pools, [rule.conditions for rule in some])
        for rule in some:
            for inputs in (drawn, trial.training):
                inputs.attack(rule, inputs.meeting(rule.conditions), "false proof")
    return len(found)


def draw_rules(rng, trial):
    """Explain mixtures of the pools' values. Return the different rules."""
    case, pools = trial.case, trial.pools
    rules, described = {}, str(case)
    quick = not any(name in described for name in SLOW_MODELS)
    for effort, count, own_claim_share in ROUNDS:
        for repeat in range(TRIES if quick and effort == "fast" else 1):
            size, before = count * GROWTH**repeat, len(rules)
            places = {name: rng.integers(len(x.series), size=size) for name, x in pools.items()}
            rows, claim = Inputs(case, pools, places), {}
            if rng.random() < own_claim_share:
                claim, meeting = draw_claim(rng, case, rows, trial.probabilities)
                rows = rows.take(meeting)
            rules |= rules_of(rows, trial.explainer, effort=effort, **claim)
            if len(rules) - before < NEW_SHARE * size:
                break
    return [*rules.values()]


def rules_of(rows, explainer, **options):
    """Explain rows, and hold each rule to its own row."""
    rules = {}
    try:
        found = explained(explainer.rules(rows.given, **options))
    except whytree.WhytreeError as error:
        if ON_THE_LIMIT not in str(error) or options.keys() == {"effort"}:
            raise
        found = []
    for i, rule in enumerate(found):
        own = np.arange(len(rows)) == i
        covered = rows.meeting(rule.conditions) & (rule.status == "proved")
        rows.refute(own & ~covered, "rule misses its row", rule)
        rows.attack(rule, own, "false proof")
        rules[frozenset(rule.conditions), rule.claim.promises] = rule
    return rules


def draw_claim(rng, case, rows, probabilities):
    """Return options that ask for another claim, and the rows that meet it."""
    everyone = np.arange(len(rows.frame))
    if case.target == "survival" and "Boosting" not in str(case):
        return {"survival_time": pick(rng, [5.0, 12.5])}, everyone[:20]
    if case.target in TWO_CLASSES and probabilities:
        answers, options = rows.predict_proba(everyone)[:, 1], {"label": case.model.classes_[1]}
    elif case.target in ("value", "count"):
        answers, options = rows.predict(everyone), {}
    else:
        return {}, everyone
    limit = float(pick(rng, answers))  # so that some rows lie exactly on it
    if not options and rng.random() < 0.3:
        return {"tolerance": pick(rng, [0, abs(limit) / 100])}, everyone[:20]
    if rng.random() < 0.5:
        return {"between": (limit, None), **options}, everyone[answers >= limit]
    return {"between": (None, limit), **options}, everyone[answers <= limit]
