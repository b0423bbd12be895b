"""Draw models and tables at random, and attack every proved rule through the model's `predict`.

A rule that the model breaks, a raw exception and a refusal that the docs omit are failures.
"""

import argparse
import itertools
import math
import sys
import time
from collections import Counter, defaultdict

from tests.fuzz.worker import outcomes

CASES_PER_SEED = 1_000_000
CASES_PER_REPORT = 25


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=float, default=60, help="stop after this long (60)")
    length.add_argument("--rules", type=int, help="stop after this many different rules")
    length.add_argument("--cases", type=int, help="stop after this many cases")
    length.add_argument("--case", type=int, help="replay one case")
    parser.add_argument("--seed", type=int, default=0, help="which series of cases (0)")
    parser.add_argument("--only", default="", help="favour the classes whose path holds this text")
    flags = parser.parse_args(arguments)

    replay = flags.case is not None
    series = itertools.islice(itertools.count(flags.seed * CASES_PER_SEED), flags.cases)
    numbers = [flags.case] if replay else series
    timed = flags.rules is flags.cases is None
    deadline = math.inf
    only = f" --only {flags.only}" if flags.only else ""
    tally, failures = Counter(), defaultdict(list)
    for number, outcome in outcomes(numbers, flags.only):
        if timed and not tally:  # the first case may have had to compile the kernels
            deadline = time.monotonic() + flags.seconds
        tally.update(
            models=bool(outcome.case),
            rules=outcome.rules,
            inputs=outcome.inputs,
            refusals=outcome.stated_refusal,
        )
        if outcome.failure:
            failures[outcome.failure].append(number)
            print(f"FAILED, {outcome.failure}: {parser.prog} --case {number}{only}", flush=True)
        if replay or failures.get(outcome.failure) == [number]:  # the first of its kind
            print(f"{outcome.case}\n{outcome.details}\n", flush=True)
        if number % CASES_PER_REPORT == CASES_PER_REPORT - 1:
            print(f"So far: {summary(tally, failures)}", flush=True)
        if time.monotonic() > deadline or tally["rules"] >= (flags.rules or math.inf):
            break
    for failure, cases in failures.items():
        print(f"{len(cases):4} x {failure}, as in the cases {cases[:10]}")
    print(summary(tally, failures))
    return 0 if tally["rules"] and not failures else 1


def summary(tally, failures):
    return (
        f"{tally['rules']:,} different rules of {tally['models']:,} models were attacked with "
        f"{tally['inputs']:,} inputs. Stated refusals: {tally['refusals']:,}. "
        f"Failures: {sum(map(len, failures.values())):,}."
    )


if __name__ == "__main__":
    sys.exit(main())
