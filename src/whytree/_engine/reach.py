"""Build points that reach chosen leaves.

Each point is aimed at one leaf in each of as many trees as possible. So the work grows with the
number of leaves, and not with its square.
"""

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Trees
from whytree._engine.boxes import cell_count, copy_span, has_cell, narrow, reaches
from whytree._engine.jit import inline, kernel, step
from whytree._engine.route import leaf_of

KEPT, LOWER_END, UPPER_END = range(3)  # what became of a point's value in a column


@kernel
def mark_leaves(trees: Trees, points: np.ndarray, reached: np.ndarray) -> None:
    """Flag the leaves that these points reach."""
    for root in trees.roots:
        for row in range(len(points)):
            reached[leaf_of(trees, root, points[row])] = True


@kernel
def aim_points(
    trees: Trees,
    whole: np.ndarray,
    wanted: np.ndarray,
    points: np.ndarray,
    ends: np.ndarray,
    box: np.ndarray,
    path: np.ndarray,
) -> int:
    """Move points, within the box `whole`, to the leaves most `wanted`. Return how many it took.

    `wanted` is 0 for inner nodes, and is overwritten. `ends` starts as KEPT. `path` needs room for
    the trees' depth + 1.
    """
    for node in range(len(wanted) - 1, -1, -1):
        _pass_up(trees, wanted, node)
    row = 0
    seed = 1
    count = len(trees.roots)
    while row < len(points):
        copy_span(whole, 0, len(whole), box, 0)
        seed = _next_seed(seed)
        first = seed % count
        is_whole = True  # until the box has been narrowed to a first leaf
        done = True
        for k in range(count):
            root = trees.roots[(first + k) % count]
            seed = _next_seed(seed)
            if wanted[root] > 0:
                done = False
                if _descend(trees, wanted, root, box, path, is_whole, seed):
                    is_whole = False
                elif is_whole:
                    copy_span(whole, 0, len(whole), box, 0)
        if done:
            break
        if not is_whole:
            for column in range(points.shape[1]):
                seed = _next_seed(seed)
                _choose_cell(trees, whole, box, column, points[row], ends[row], seed)
            row += 1
    return row


@inline
def _next_seed(seed: int) -> int:
    return seed * 48271 % 2147483647  # Lehmer's generator


@inline
def _pass_up(trees: Trees, wanted: np.ndarray, node: int) -> None:
    if trees.nodes[node, COLUMN] != LEAF:
        wanted[node] = max(wanted[node + 1], wanted[trees.nodes[node, RIGHT]])


@step
def _descend(
    trees: Trees,
    wanted: np.ndarray,
    node: int,
    box: np.ndarray,
    path: np.ndarray,
    is_whole: bool,
    seed: int,
) -> bool:
    """Narrow the box towards a wanted leaf, and say whether it got there."""
    depth = 0
    entry = trees.layout.entry
    while trees.nodes[node, COLUMN] != LEAF:
        path[depth] = node
        depth += 1
        column, right = trees.nodes[node, COLUMN], trees.nodes[node, RIGHT]
        to_left, to_right = reaches(trees, box, node)
        on_left = wanted[node + 1] if to_left else 0
        on_right = wanted[right] if to_right else 0
        if is_whole:  # a child that the whole box cannot enter is out of every input's reach
            wanted[node + 1], wanted[right] = on_left, on_right
        if on_left == 0 and on_right == 0:
            break
        seed = _next_seed(seed)
        left = on_left > on_right or (on_left == on_right and seed % 2 == 0)
        cut, mask = trees.nodes[node, CUT], trees.nodes[node, MASK]
        narrow(box, entry[column], entry[column + 1], cut, trees.masks, mask, left)
        node = node + 1 if left else right
    arrived = trees.nodes[node, COLUMN] == LEAF
    if arrived:
        wanted[node] = 0
    for k in range(depth - 1, -1, -1):
        _pass_up(trees, wanted, path[k])
    return arrived


@step
def _choose_cell(
    trees: Trees,
    whole: np.ndarray,
    box: np.ndarray,
    column: int,
    point: np.ndarray,
    ends: np.ndarray,
    seed: int,
) -> None:
    """If a column was narrowed, move to an end of its range, or now and then to a loose cell."""
    layout = trees.layout
    at = layout.entry[column]
    ranged = layout.ranged[column]
    kept = has_cell(layout, box, column, point[column])
    for word in range(at, layout.entry[column + 1]):
        kept &= box[word] == whole[word]
    if kept:
        return
    upper = seed % 2 == 0
    has_range = box[at] <= box[at + 1]
    ends[column] = UPPER_END if upper else LOWER_END
    if has_range:
        point[column] = box[at + 1] if upper else box[at]
    if not has_range or seed % 7 == 0:
        others = cell_count(layout, column) - ranged
        for k in range(others):
            cell = ranged + (seed // 14 + k) % others
            if has_cell(layout, box, column, cell):
                point[column] = cell
                break
