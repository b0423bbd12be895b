"""Attack what is said about one row: its reason, its changes and its stability."""

from fractions import Fraction
from numbers import Real

import numpy as np
import pandas as pd

from tests.fuzz.attack import Inputs, Pool, beside
from tests.fuzz.cases import is_array_of_objects
from tests.fuzz.kinds import pick
from tests.fuzz.trial import INPUTS, printed


def reason(rng, trial):
    """The decisive row gets another answer, and no input between row and typical values does."""
    row, options = trial.row(rng), {"max_factors": pick(rng, [1, 2, 4]), **trial.one_output}
    typical = trial.row(rng) if rng.random() < 0.7 else None
    if typical:  # the typical values of a single row are its own
        options["reference"] = typical.given
    found = trial.explainer.reason(row.given, **options)
    if found.decisive:
        changed = Inputs.shown_by(trial.case, found.decisive_row)
        changed.refute(changed.keeping(found.claim), "false decisive row", found)
    row.attack(found, [True], "false reason")
    if found.sufficient is not None:
        trial.attack(rng, found.sufficient, "false reason")
    if found.sufficient is not None and typical and not trial.has_derived:
        inputs = trial.mixtures(rng, values_between(trial, found, row, typical))
        inputs.attack(found.sufficient, np.ones(len(inputs), bool), "false reason")
    return bool(found.decisive) + (found.sufficient is not None)


def values_between(trial, found, row, typical):
    """Per column, the values that a reason's sentence speaks of."""
    factors = {factor.feature.partition("_")[0] for factor in found.factors}
    proof, values = str(found).partition("Proved")[2], {}
    for name, accepted in trial.accepted.items():
        ends = [*row.frame[name], *([] if name in factors else typical.frame[name])]
        values[name] = ends
        if all(map(is_number, ends)) and name not in proof:  # the sentence names its exceptions
            values[name] = ends + [
                x for x in accepted if is_number(x) and min(ends) < x < max(ends)
            ]
    return values


def counterfactual(rng, trial):
    """The changes work in their columns' own types, and no cheaper ones do."""
    row = trial.row(rng)
    options = some_goal(rng, trial)
    fixed = [name for name in trial.plain if rng.random() < 0.3]
    found = trial.explainer.counterfactual(row.given, fixed=fixed, **options)
    if found.changes:
        shown = Inputs.shown_by(trial.case, found.row).frame
        told = {x.feature: [x.new] for x in found.changes if x.feature in trial.plain}
        others = {name: shown[name] for name in shown if name not in trial.plain}
        changed = Inputs.of(trial.case, dict(row.frame.items()) | told | others)
        if trial.case.container == "array":  # its columns have lost their own types
            changed = Inputs.shown_by(trial.case, found.row.assign(**told))
        fails = changed.keeping(found.goal) == found.away
        changed.refute(fails | bool(told.keys() & fixed), "false counterfactual", found)
        attack_ranges(rng, trial, changed, found.ranges, found)
    if found.status in ("optimal", "impossible"):
        least = np.inf if found.cost is None else found.cost
        if found.changes:
            least = max(least, *printed(found, "costs less than {}"))
        held = str(found).partition("identifiers stay as they are:")[2]
        fixed += [name for name in trial.plain if name in held]
        inputs, costs = random_changes(rng, trial, row, fixed)
        works = inputs.keeping(found.goal) != found.away
        statement = f"{found}\nfor {row.frame.to_dict('records')}"
        inputs.refute(works & (costs < least - 1e-9), f"falsely {found.status}", statement)
    return found.status != "unknown"


def what_if(rng, trial):
    """Each column's range works alone, and no value of the background works in another column."""
    row = trial.row(rng)
    found = trial.explainer.what_if(row.given, **some_goal(rng, trial))
    for condition in found.changes:
        attack_ranges(rng, trial, row, [condition], found)
    ruled_out = {curve.feature for curve in found.curves} - set(found.only_tried)
    ruled_out -= {condition.feature for condition in found.changes}
    for name in [name for name in trial.plain if name in ruled_out and not found.met]:
        seen = trial.case.quantities(name)
        inputs = trial.mixtures(rng, values_of(row) | ({name: seen} if seen else {}))
        inputs.refute(inputs.keeping(found.goal) != found.away, "false what-if", found)
    return not found.met


def some_goal(rng, trial):
    options = dict(trial.one_output)
    if trial.numeric:
        answers = trial.answers(trial.training)[:, options.get("output", 0)]
        limit = float(pick(rng, answers)) * 1.001
        options["between"] = pick(rng, [(limit, None), (None, limit)])
    return options


def values_of(row):
    return {name: list(column) for name, column in row.frame.items()}


def attack_ranges(rng, trial, row, ranges, found):
    """Any values in the ranges reach the goal, with the row's own in the other columns."""
    pools = {name: Pool(trial.case, name, own) for name, own in values_of(row).items()}
    ranges = [one for one in ranges if one.feature in trial.plain]
    wide = trial.pools_beside(ranges)
    ranges = [one for one in ranges if wide[one.feature].admitted(one).any()]
    if ranges:
        pools |= {one.feature: wide[one.feature] for one in ranges}
        inputs = Inputs.inside(rng, trial.case, pools, [ranges], INPUTS)
        fails = inputs.keeping(found.goal) == found.away
        inputs.refute(fails & inputs.meeting(ranges), "false range", found)


def random_changes(rng, trial, row, fixed):
    """Put the background's values into some columns. Return the rows and the most they cost."""
    table, costs = {}, np.zeros(3 * INPUTS)
    shares = rng.choice([0.15, 0.4, 0.9], len(costs))
    for name, (old,) in row.frame.items():
        seen = trial.case.quantities(name)
        moves = (rng.random(len(costs)) < shares) & bool(seen) & (name not in fixed)
        new = rng.integers(max(len(seen), 1), size=len(costs))
        table[name] = [seen[i] if move else old for i, move in zip(new, moves, strict=True)]
        start = None if name in trial.case.codes and old == trial.case.codes[name] else old
        costs[moves] += 1 + distances(trial.case.columns[name], start, seen)[new[moves]]
    return Inputs.of(trial.case, table), costs


def distances(column, old, seen):
    """The documented distance to each value. Codes may count as numbers or as categories."""
    if not seen or pd.isna(old) or not isinstance(old, Real | np.bool_):
        return np.ones(len(seen))
    numbers = np.array(seen, float)
    size = np.abs(numbers).max() or 1  # squares would overflow
    spread = (numbers / size).std() * size if len(set(numbers)) > 1 else 1
    steps = np.ceil(np.abs(numbers - float(old)) / spread * 100 + 1e-6) / 100
    return steps if column.numeric and is_number(old) else np.maximum(steps, 1)


def stability(rng, trial):
    """The answer holds within the radius, also as it is printed, and the example breaks it."""
    row, distance = trial.row(rng), pick(rng, ["share", "absolute"])
    columns = [name for name in measured(trial) if rng.random() < 0.7]
    if not columns:
        return 0
    options = {"columns": columns, "distance": distance, **trial.one_output}
    found = trial.explainer.stability(row.given, **options)
    if found.counterexample is not None and trial.case.container == "pandas":
        beyond = Inputs.shown_by(trial.case, found.counterexample)
        beyond.refute(beyond.keeping(found.rule.claim), "false counterexample", found)
    radius = found.radius
    if found.columns and radius < np.inf:
        (shown,) = printed(found, "by (?:up to|at most) {}")
        radius = max(radius, shown / (100 if distance == "share" else 1) * (1 - 1e-15))
    values = {name: list(own) for name, own in row.frame.items()}
    for name in found.columns:
        values[name] += values_within(trial, name, float(values[name][0]), radius, distance)
    inputs = trial.mixtures(rng, values)
    inputs.refute(~inputs.keeping(found.rule.claim), "false radius", found)
    return 1


def values_within(trial, name, old, radius, distance):
    """The column's values within the radius of a number, and those at its very ends."""
    column, accepted = trial.case.columns[name], trial.accepted[name]
    if not np.isfinite(old):
        return []
    scale = abs(old) if distance == "share" else 1
    ends = {old - radius * scale, old + radius * scale} - {np.inf, -np.inf}
    values = column.typed(accepted + beside(column, accepted, ends)).dropna()
    reach = Fraction(radius) * Fraction(scale) if radius < np.inf else np.inf
    finite = [x for x in values if np.isfinite(x)]
    return [x for x in finite if abs(Fraction(float(x)) - Fraction(old)) <= reach]


def measured(trial):
    """The columns of numbers, but not codes, flags or objects, which may count as categories."""
    if is_array_of_objects(trial.case):
        return []
    numbers = {name: x for name, x in trial.case.columns.items() if x.numeric}
    numbers = {name: x for name, x in numbers.items() if name not in trial.case.codes}
    return [name for name, x in numbers.items() if x.kind != "flags" and x.values.dtype != object]


def is_number(value):
    return isinstance(value, Real) and not isinstance(value, bool) and not pd.isna(value)
