"""Explain one case, and check all that whytree says of it."""

import traceback
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import whytree
from tests import brute
from tests.fuzz.attack import Inputs, Pool, accepted_values, beside
from tests.fuzz.cases import draw_case
from tests.fuzz.kinds import STATED_REFUSALS, pick
from tests.fuzz.worker import Outcome

# The effort, the number of rows, and how often the claim is not the default one.
ROUNDS = [("fast", 100, 0), *[("fast", 20, 1)] * 2, ("balanced", 10, 0.5), ("shortest", 2, 0.5)]
# Fitting and reading a model cost the most, so a fast round grows while it finds new rules.
TRIES, NEW_SHARE, GROWTH = 4, 0.15, 3
SLOW_MODELS = (
    "AdaBoostRegressor",
    "Calibrated",
    "Stacking",
    "Voting",
)  # which take rows one by one
AT_ONCE = 200  # rules that share their inputs
SLOW_CHECKS = 4  # rules per case that also go through `covers` and `verify`
ON_THE_LIMIT = "depend on how many rows are predicted at once"  # a stated refusal of one claim
NO_PROBABILITIES = ("binary:hinge", "binary:logitraw")  # whatever `predict_proba` is called
TWO_CLASSES = ("binary", "words", "rare")


class WrongAnswerError(Exception):
    """The model contradicts whytree. The arguments are the kind of fault and its details."""


def run_case(number, only="", on_fit=lambda: None):
    """Run the case with this number, which fixes all that is drawn."""
    rng, outcome = np.random.default_rng(number), Outcome()
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        case = draw_case(rng, only)
        if case is None:
            return outcome
        outcome.case = str(case)
        on_fit()
        try:
            check(rng, case, outcome)
        except WrongAnswerError as error:
            outcome.failure, outcome.details = error.args
        except Exception as error:
            refused = isinstance(error, whytree.WhytreeError)
            if refused and any(words in str(error) for words in STATED_REFUSALS):
                outcome.stated_refusal = True
            else:
                outcome.failure = f"{'refusal' if refused else 'exception'} in {origin(error)}"
                outcome.details = traceback.format_exc()
    return outcome


def origin(error):
    """Name the last of whytree's functions on the way to an error, to group its like."""
    while isinstance(error.__cause__, whytree.WhytreeError):
        error = error.__cause__
    frames = traceback.extract_tb(error.__traceback__)
    own = [x for x in frames if Path(x.filename).is_relative_to(Path(whytree.__file__).parent)]
    last = (own or [x for x in frames if Path(x.filename).parent == Path(__file__).parent])[-1]
    return f"{Path(last.filename).stem}.{last.name}"


def check(rng, case, outcome):
    probabilities = hasattr(case.model, "predict_proba") and case.explained is case.model
    probabilities &= not any(name in str(case) for name in NO_PROBABILITIES)
    options = {}
    if case.target in TWO_CLASSES and probabilities and rng.random() < 0.2:
        options["decision_threshold"] = pick(rng, [0.2, 1 / 3, 0.5])
    explainer = whytree.Explainer(case.explained, case.given(case.background), **options)
    case.with_derived = explainer.with_derived
    accepted = values_in_proof(case, explainer)
    pools = {name: Pool(case, name, values) for name, values in accepted.items()}
    rules = draw_rules(rng, case, explainer, pools, probabilities)
    verdicts = [verify_shorter(rng, case, explainer, rule) for rule in rules[:SLOW_CHECKS]]
    proved = [*rules, *(verdict for verdict in verdicts if verdict.status == "proved")]
    for name, column in case.columns.items():
        if column.numeric:
            near = beside(column, accepted[name], bounds_of(proved, name))
            pools[name] = Pool(case, name, accepted[name] + near)
    for start in range(0, len(proved), AT_ONCE):
        some = proved[start : start + AT_ONCE]
        inputs = Inputs.inside(rng, case, pools, [one.conditions for one in some])
        for one in some:
            attack(inputs, one, inputs.meeting(one.conditions), "false proof")
        for rule in rules[start:SLOW_CHECKS]:
            attack(inputs, rule, rule.covers(inputs.given), "false cover")
        outcome.inputs += len(inputs.frame)
    outcome.rules = len(rules)
    if case.target in (*TWO_CLASSES, "classes"):
        check_counterfactual(case, explainer)


def values_in_proof(case, explainer):
    """Per column, what the model accepts, but for what a rule or the docs say is left out."""
    rule = explainer.rule(case.given(case.background.head(1)), effort="fast")
    left_out = " ".join(caveat for caveat in rule.caveats if "unknown categories" in caveat)
    accepted = {name: accepted_values(case, name) for name in case.columns}
    for name, column in case.background.items():
        is_boolean = pd.api.types.infer_dtype(column.astype(object)) == "boolean"
        takes_nan = any(isinstance(x, float) and np.isnan(x) for x in accepted[name])
        only_none = column.dtype == object and not takes_nan and not column.hasnans
        if only_none or (case.container == "polars" and is_boolean and not column.hasnans):
            accepted[name] = [x for x in accepted[name] if not pd.isna(x)]
        if name in left_out:
            known = column.dropna().unique().tolist()
            accepted[name] = [x for x in accepted[name] if pd.isna(x) or x in known]
    return accepted


def draw_rules(rng, case, explainer, pools, probabilities):
    """Explain mixtures of the pools' values. Return the different rules, the costliest first."""
    rules, described = {}, str(case)
    quick = not any(name in described for name in SLOW_MODELS)
    for effort, count, own_claim_share in ROUNDS:
        for repeat in range(TRIES if quick and effort == "fast" else 1):
            size, before = count * GROWTH**repeat, len(rules)
            places = {name: rng.integers(len(x.series), size=size) for name, x in pools.items()}
            rows, claim = Inputs(case, pools, places), {}
            if rng.random() < own_claim_share:
                claim, meeting = draw_claim(rng, case, rows, probabilities)
                rows = Inputs(case, pools, {name: at[meeting] for name, at in places.items()})
            rules |= rules_of(rows, explainer, effort=effort, **claim)
            if len(rules) - before < NEW_SHARE * size:
                break
    return [*rules.values()][::-1]


def rules_of(rows, explainer, **options):
    """Explain rows, and hold each rule to its own row."""
    rules = {}
    try:
        found = explainer.rules(rows.given, **options)
    except whytree.WhytreeError as error:
        if ON_THE_LIMIT not in str(error) or options.keys() == {"effort"}:
            raise
        found = []
    for i, rule in enumerate(found):
        if rule.status != "proved" or not rows.meeting(rule.conditions)[i]:
            raise WrongAnswerError("rule misses its row", f"{rule}\n{shown(rows, [i])}")
        attack(rows, rule, np.arange(len(rows.frame)) == i, "false proof")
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


def verify_shorter(rng, case, explainer, rule):
    """Verify a rule without one of its conditions, and ask the model about a counterexample."""
    dropped = rng.integers(max(len(rule), 1))
    conditions = rule.conditions[:dropped] + rule.conditions[dropped + 1 :]
    verdict = explainer.verify(replace(rule, conditions=conditions, fingerprint=""))
    if verdict.status == "refuted" and case.container == "pandas":
        row = verdict.counterexample
        inside = brute.meets(conditions, explainer.with_derived(row))[0]
        if not inside or brute.keeps(case.model, row[list(case.columns)], rule.claim)[0]:
            raise WrongAnswerError("false counterexample", str(verdict))
    return verdict


def check_counterfactual(case, explainer):
    """The changes must work when they are stored in their columns' own types."""
    row = case.background.head(1).reset_index(drop=True)
    found = explainer.counterfactual(case.given(row))
    if found.changes:
        changed = {x.feature: case.columns[x.feature].typed([x.new]) for x in found.changes}
        if brute.keeps(case.model, case.given(row.assign(**changed)), found.goal)[0] == found.away:
            raise WrongAnswerError("false counterfactual", f"{found}\n{row.to_dict('records')}")


def bounds_of(rules, name):
    conditions = {x for rule in rules for x in rule.conditions if x.feature == name}
    ends = (x for one in conditions for x in (one.lower, one.upper, *one.excluded))
    return {x for x in ends if x is not None}


def attack(inputs, rule, inside, fault):
    broken = inputs.breaking(rule.claim, inside)
    if len(broken):
        raise WrongAnswerError(fault, f"{rule}\n{shown(inputs, broken[:3])}")


def shown(inputs, rows):
    return "\n".join(
        f"{ {name: inputs.frame[name].iloc[[i]].tolist()[0] for name in inputs.frame} } "
        f"gives {inputs.predict(i)}"
        for i in rows
    )
