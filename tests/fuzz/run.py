"""Explain one case, and check all that whytree says of it."""

import traceback
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import whytree
from tests.fuzz import checks, forms, rows, rules
from tests.fuzz.attack import WrongAnswerError
from tests.fuzz.cases import draw_case
from tests.fuzz.kinds import STATED_REFUSALS
from tests.fuzz.trial import Trial
from tests.fuzz.worker import Outcome

# Each function asks for statements of one kind, attacks them, and returns how many it attacked.
# The number is how often it is called for a case.
STATEMENTS = {
    "rules": (rules.rules, 1),
    "stored rules": (forms.stored_rules, 1),
    "SQL": (forms.sql, 1),
    "command": (forms.command, 1),
    "reasons": (rows.reason, 6),
    "counterfactuals": (rows.counterfactual, 3),
    "what_if": (rows.what_if, 1),
    "stability": (rows.stability, 2),
    "verify": (checks.verify, 4),
    "policies": (checks.policy, 3),
    "monotonicity": (checks.monotonicity, 2),
    "no_influence": (checks.no_influence, 2),
    "swings": (checks.swing, 1),
    "suggestions": (checks.suggestion, 1),
    "influence": (checks.influence, 1),
    "directions": (checks.directions, 1),
}


def run_case(number, only="", statements=None, on_fit=lambda: None):
    """Run the case with this number, which fixes all that is drawn."""
    rng, outcome, trial = np.random.default_rng(number), Outcome(), None
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        case = draw_case(rng, only)
        if case is None:
            return outcome
        outcome.case = str(case)
        on_fit()
        with recording(outcome):
            trial = Trial(rng, case)
        for kind in (statements or STATEMENTS) if trial else ():
            attack, times = STATEMENTS[kind]
            # A kind draws the same whichever others are run.
            rng = np.random.default_rng([number, *kind.encode()])
            for _ in range(times):
                with recording(outcome):
                    outcome.statements[kind] += attack(rng, trial)
    return outcome


@contextmanager
def recording(outcome):
    """Note what goes wrong, so that one failure does not hide the others."""
    try:
        yield
    except WrongAnswerError as error:
        outcome.failures.setdefault(*error.args)
    except Exception as error:
        refused = isinstance(error, whytree.WhytreeError)
        if refused and any(words in str(error) for words in STATED_REFUSALS):
            outcome.stated_refusals += 1
        else:
            fault = f"{'refusal' if refused else 'exception'} in {origin(error)}"
            outcome.failures.setdefault(fault, traceback.format_exc())


def origin(error):
    """Name the last of whytree's functions on the way to an error, to group its like."""
    while isinstance(error.__cause__, whytree.WhytreeError):
        error = error.__cause__
    frames = traceback.extract_tb(error.__traceback__)
    own = [x for x in frames if Path(x.filename).is_relative_to(Path(whytree.__file__).parent)]
    last = (own or [x for x in frames if Path(x.filename).parent == Path(__file__).parent])[-1]
    return f"{Path(last.filename).stem}.{last.name}"
