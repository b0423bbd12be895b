"""From a model and a table to a finished tree: grow, choose a size, prune and count."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from whytree._errors import InputError, WhytreeError
from whytree._methods.concepts.density import Density, domains
from whytree._methods.concepts.growth import Groups, Grower, Region
from whytree._methods.concepts.oracle import Labeller, Oracle, in_order
from whytree._methods.concepts.pruning import best_subtrees, held_out_loss, prune
from whytree._methods.concepts.sampling import meets
from whytree._methods.concepts.settings import Settings
from whytree._methods.concepts.targets import Classes, Numbers, Target, class_weights
from whytree._methods.concepts.training import Training
from whytree._results.concept_tree import Node, SurrogateTree
from whytree._results.concepts import Concepts


def fit_tree(
    oracle: Oracle,
    training: Training,
    given: list[Any],
    concepts: Concepts | None,
    settings: Settings,
    rng: np.random.Generator,
) -> SurrogateTree:
    """Learn a tree that imitates the oracle, which has `given` these answers for the table."""
    labeller = Labeller(oracle.model) if oracle.response.kind == "class" else None
    encode = partial(np.array, dtype=float) if labeller is None else labeller.codes
    rows, answers = training.rows, encode(given)
    target = _target(labeller, answers, settings)
    held = _held_out(len(rows), settings.validation_fraction, rng)

    def ask(synthetic: np.ndarray) -> np.ndarray:
        try:
            return encode(oracle.ask(training.decode(synthetic)))
        except WhytreeError:
            raise
        except ValueError as error:
            raise InputError(
                f"The model refused a synthetic row: {error}. If it reads a numeric column as "
                "codes, give that column the 'category' type; declare dummy columns in one_hot."
            ) from error

    density = Density(domains(training), rows[~held])
    grower = Grower(density, _groups(training, concepts), ask, target, settings, rng)
    root, grown = grower.grow(answers[~held])
    subtrees = best_subtrees(root, grown, settings.max_splits)
    if held.any():
        subtrees = [(held_out_loss(s, target, rows[held], answers[held]), s) for _, s in subtrees]
    splits = prune(min(subtrees, key=lambda subtree: subtree[0])[1])  # the smallest on a tie
    classes = () if labeller is None else tuple(in_order(labeller.classes))

    def node_of(region: Region) -> Node:
        here = answers[meets(region.constraints, rows)]
        if labeller is None:
            # The root holds the plain mean, which is the baseline for the tree's error.
            return _number_node(
                Numbers().predict(here) if region is root else region.prediction, here
            )
        counts = dict(zip(labeller.classes, np.bincount(here, minlength=len(classes)), strict=True))
        label, ordered = labeller.classes[int(region.prediction)], [int(counts[x]) for x in classes]
        return Node(label, len(here), int(counts[label]), counts=tuple(ordered))

    nodes = _laid_out(root, splits, node_of)
    return SurrogateTree(
        nodes, classes, oracle.columns, training.features, concepts, oracle.response
    )


def _target(labeller: Labeller | None, answers: np.ndarray, settings: Settings) -> Target:
    if labeller is not None:
        weights = class_weights(settings.class_weight, labeller.classes, answers)
        return Classes(settings.purity_epsilon, settings.purity_delta, weights)
    if settings.class_weight is not None:
        raise InputError("class_weight is for classes, and this tree imitates a number.")
    return Numbers()


def _groups(training: Training, concepts: Concepts | None) -> Groups:
    position = {feature.name: feature.position for feature in training.features}
    if concepts is None:
        return [(None, list(position.values()))]
    return [(name, [position[member] for member in members]) for name, members in concepts.groups]


def _held_out(count: int, fraction: float | None, rng: np.random.Generator) -> np.ndarray:
    if fraction is None:
        return np.zeros(count, dtype=bool)
    size = round(fraction * count)
    if not 0 < size < count:
        raise InputError(
            f"validation_fraction={fraction} holds out {size} of {count} rows. "
            "Choose one that leaves rows on both sides, or None."
        )
    return rng.permutation(count) < size


def _number_node(mean: float, answers: np.ndarray) -> Node:
    error = math.sqrt(np.mean((answers - mean) ** 2)) if len(answers) else None
    return Node(mean, len(answers), 0, error=error)


def _laid_out(
    root: Region, splits: set[Region], node_of: Callable[[Region], Node]
) -> tuple[Node, ...]:
    """Lay the tree out level by level."""
    regions, nodes = [root], []
    for region in regions:
        node = node_of(region)
        if region in splits:
            children = len(regions), len(regions) + 1
            node = replace(node, test=region.test, concept=region.concept, children=children)
            regions += region.children
        nodes.append(node)
    return tuple(nodes)
