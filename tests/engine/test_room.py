"""A search that runs out of room starts again with more, and must find just the same."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import whytree
from tests import brute
from whytree._engine.branch import Stack
from whytree._engine.frontier import Frontier
from whytree._engine.leaves import Leaves

GROWTH = (2, 4, 8)


def start_small(monkeypatch, first):
    """Give each frontier and list of leaves `first` places, and a stack one. Count the retries."""
    grown = Counter()

    def shrink(kind):
        empty, given = kind.empty, {}  # the capacity given for each that was asked for

        def small(*arguments):
            *rest, capacity = arguments
            # A retry asks for a multiple of what it asked for, or of what it was given.
            larger = [k * given[capacity / k] for k in GROWTH if capacity / k in given]
            size = max(larger, default=first)
            grown.update([kind] if larger else [])
            given[capacity] = given[size] = size
            return empty(*rest, size)

        monkeypatch.setattr(kind, "empty", small)

    def small_stack(trees, empty=Stack.empty, replace=Stack._replace):
        stack = empty(trees)
        return replace(stack, boxes=stack.boxes[:1].copy())

    def grow_stack(stack, replace=Stack._replace, **fields):
        grown[Stack] += 1
        return replace(stack, **fields)

    shrink(Frontier)
    shrink(Leaves)
    monkeypatch.setattr(Stack, "empty", small_stack)
    monkeypatch.setattr(Stack, "_replace", grow_stack)
    return grown


def fitted(classes):
    rng = np.random.default_rng(classes)
    X = pd.DataFrame(rng.integers(0, 4, (200, 7)) * 1.0).add_prefix("x")
    model = RandomForestClassifier(12, min_samples_leaf=2, random_state=0)
    return model.fit(X, brute.noisy_classes(rng, X, classes)), X


def verdicts(explainer, X):
    rules = explainer.rules(X, effort="fast")
    return [explainer.verify(x.conditions[:-1], prediction=x.prediction) for x in rules]


SEARCHES = {
    "fast": (lambda explainer, X: explainer.rules(X, effort="fast"), {Frontier}),
    "balanced": (lambda explainer, X: explainer.rules(X), {Frontier, Leaves, Stack}),
    "shortest": (lambda explainer, X: explainer.rules(X, effort="shortest"), {Leaves, Stack}),
    "verify": (verdicts, {Leaves, Stack}),
    "counterfactual": (lambda explainer, X: explainer.counterfactuals(X), {Leaves, Stack}),
}


@pytest.mark.parametrize(("classes", "first"), [(2, 1), (3, 3)])
@pytest.mark.parametrize("name", SEARCHES)
def test_too_little_room_changes_nothing(name, classes, first, monkeypatch):
    (search, must_grow), (model, X) = SEARCHES[name], fitted(classes)
    with_room = [result.to_dict() for result in search(whytree.Explainer(model, X), X.head(8))]
    grown = start_small(monkeypatch, first)
    cramped = [result.to_dict() for result in search(whytree.Explainer(model, X), X.head(8))]
    assert cramped == with_room
    assert must_grow <= set(grown)
