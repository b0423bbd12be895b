"""Draw models and tables at random, and attack whytree's statements through `predict`.

A statement that the model breaks, a raw exception and a refusal that the docs omit are failures.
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
    length.add_argument("--cases", type=int, help="stop after this many cases")
    length.add_argument("--case", type=int, help="replay one case")
    parser.add_argument("--seed", type=int, default=0, help="which series of cases (0)")
    parser.add_argument("--only", default="", help="favour the classes whose path holds this text")
    parser.add_argument("--statements", nargs="+", help="only these kinds, as the summary has them")
    flags = parser.parse_args(arguments)

    replay = flags.case is not None
    series = itertools.islice(itertools.count(flags.seed * CASES_PER_SEED), flags.cases)
    numbers = [flags.case] if replay else series
    deadline = math.inf
    only = f" --only {flags.only}" if flags.only else ""
    tally, statements, failures = Counter(), Counter(), defaultdict(list)
    for number, outcome in outcomes(numbers, flags.only, flags.statements):
        if flags.cases is None and not tally:  # the first case may have had to compile the kernels
            deadline = time.monotonic() + flags.seconds
        tally.update(models=bool(outcome.case), refusals=outcome.stated_refusals)
        statements.update(outcome.statements)
        if replay:
            print(f"{outcome.case}\n")
        for failure, details in outcome.failures.items():
            print(f"FAILED, {failure}: {parser.prog} --case {number}{only}", flush=True)
            if failure not in failures:  # the first of its kind
                print(details if replay else f"{outcome.case}\n{details}", end="\n\n", flush=True)
            failures[failure].append(number)
        if number % CASES_PER_REPORT == CASES_PER_REPORT - 1:
            print(f"So far: {summary(tally, statements, failures)}", flush=True)
        if time.monotonic() > deadline:
            break
    for failure, cases in failures.items():
        print(f"{len(cases):4} x {failure}, as in the cases {cases[:10]}")
    print(summary(tally, statements, failures))
    return 0 if statements.total() and not failures else 1


def summary(tally, statements, failures):
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in statements.items())
    return (
        f"{statements.total():,} statements about {tally['models']:,} models were attacked "
        f"({kinds}). Stated refusals: {tally['refusals']:,}. "
        f"Failures: {sum(map(len, failures.values())):,}."
    )


if __name__ == "__main__":
    sys.exit(main())
