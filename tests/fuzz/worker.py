"""Run cases in a second process, since some libraries crash on tables that they cannot take."""

import faulthandler
import multiprocessing
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import dataclass, field

_fitted = None  # in the worker: an event that is set while a case's model is being explained


@dataclass
class Outcome:
    case: str = ""  # empty if the library took nothing that was drawn
    statements: Counter = field(default_factory=Counter)  # held to the model, by kind
    stated_refusals: int = 0
    failures: dict = field(default_factory=dict)  # each kind of fault, with its details


def outcomes(numbers, only, statements):
    """Yield each case's number and outcome. A crash is a failure, unless the fit caused it."""
    context, pool = multiprocessing.get_context("spawn"), None
    fitted = context.Event()
    for number in numbers:
        pool = pool or ProcessPoolExecutor(1, context, _start, (fitted,))
        fitted.clear()
        try:
            yield number, pool.submit(_run, number, only, statements).result()
        except BrokenProcessPool:
            pool = None
            yield number, Outcome(failures={"crash": ""} if fitted.is_set() else {})


def _start(fitted):
    global _fitted
    _fitted = fitted


def _run(number, only, statements):
    from tests.fuzz.run import run_case  # the first process needs none of the libraries

    faulthandler.disable()
    return run_case(number, only, statements, on_fit=lambda: (_fitted.set(), faulthandler.enable()))
