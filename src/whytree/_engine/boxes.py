"""Operations on boxes."""

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, EMPTY, MASK, Background, Layout, Trees
from whytree._engine.jit import brief_kernel, index, inline, kernel, lowest_bit


@inline
def reaches(trees: Trees, box: np.ndarray, node: int) -> tuple[bool, bool]:
    """Say whether some cell of the box goes left at a node, and whether some goes right."""
    column = index(trees.nodes[node, COLUMN])
    cut = trees.nodes[node, CUT]
    at = index(trees.layout.entry[column])
    mask = index(trees.nodes[node, MASK])
    left, right = box[at + 2] & trees.masks[mask], box[at + 2] & ~trees.masks[mask]
    for word in range(at + 3, trees.layout.entry[column + 1]):
        mask += 1
        left |= box[word] & trees.masks[mask]
        right |= box[word] & ~trees.masks[mask]
    return (box[at] <= cut) | (left != 0), (box[at + 1] > cut) | (right != 0)


@inline
def entry_of(layout: Layout, column: int) -> tuple[int, int]:
    """Return where a column's entry starts and ends in a box."""
    return index(layout.entry[column]), index(layout.entry[column + 1])


@inline
def set_range(box: np.ndarray, at: int, low: int, high: int) -> None:
    """Store a range, in the one form that an empty range has."""
    box[at], box[at + 1] = (low, high) if low <= high else (EMPTY, -1)


@inline
def narrow(
    box: np.ndarray, at: int, end: int, cut: int, masks: np.ndarray, mask: int, left: bool
) -> None:
    """Keep the part of an entry that lies on one side of a test."""
    if left:
        set_range(box, at, box[at], min(box[at + 1], cut))
    else:
        set_range(box, at, max(box[at], cut + 1), box[at + 1])
    for word in range(at + 2, end):
        bits = masks[mask + word - at - 2]
        box[word] &= bits if left else ~bits


@inline
def copy_span(source: np.ndarray, start: int, end: int, target: np.ndarray, to: int) -> None:
    """Copy `source[start:end]`. Numba's slice assignment is slower, and allocates."""
    for i in range(end - start):
        target[to + i] = source[start + i]


@inline
def cell_count(layout: Layout, column: int) -> int:
    """Return how many cells a column has."""
    return layout.first_cell[column + 1] - layout.first_cell[column]


@inline
def has_cell(layout: Layout, box: np.ndarray, column: int, cell: int) -> bool:
    """Say whether the box holds a cell."""
    at = index(layout.entry[column])
    bit = cell - layout.ranged[column]
    if bit < 0:
        return (box[at] <= cell) & (cell <= box[at + 1])
    return (box[at + 2 + (bit >> 6)] >> (bit & 63)) & 1 != 0


@brief_kernel
def holds_cell(layout: Layout, box: np.ndarray, column: int, cell: int) -> bool:
    """Call `has_cell` from Python."""
    return has_cell(layout, box, column, cell)


@brief_kernel
def any_cell(layout: Layout, box: np.ndarray, column: int) -> int:
    """Return the lowest cell that the box holds in a column, or -1."""
    at = layout.entry[column]
    if box[at] <= box[at + 1]:
        return box[at]
    for word in range(at + 2, layout.entry[column + 1]):
        if box[word] != 0:
            return layout.ranged[column] + 64 * (word - at - 2) + lowest_bit(box[word])
    return -1


@brief_kernel
def clear_column(layout: Layout, box: np.ndarray, column: int) -> None:
    """Remove all of a column's cells."""
    set_range(box, layout.entry[column], 0, -1)
    for word in range(layout.entry[column] + 2, layout.entry[column + 1]):
        box[word] = 0


@brief_kernel
def add_cells(layout: Layout, box: np.ndarray, column: int, first: int, last: int) -> None:
    """Add the cells `first..last`. A range grows to their hull."""
    at = layout.entry[column]
    ranged = layout.ranged[column]
    if first < ranged:
        set_range(box, at, min(box[at], first), max(box[at + 1], min(last, ranged - 1)))
    for bit in range(max(first - ranged, 0), last - ranged + 1):
        box[at + 2 + (bit >> 6)] |= 1 << (bit & 63)


@brief_kernel
def narrow_to_exclude(layout: Layout, box: np.ndarray, column: int, cell: int, home: int) -> None:
    """Remove a cell.

    If it and `home` are both intervals, also remove all intervals on its side of the midpoint
    between the two.
    """
    at = layout.entry[column]
    ranged = layout.ranged[column]
    first = last = cell
    if max(cell, home) < layout.ordered[column]:
        if cell > home:
            first, last = (cell + home) // 2 + 1, layout.ordered[column] - 1
        else:
            first, last = 0, (cell + home + 1) // 2 - 1
    if cell < ranged:
        low, high = (box[at], first - 1) if cell > home else (last + 1, box[at + 1])
        set_range(box, at, low, high)
    for bit in range(max(first - ranged, 0), last - ranged + 1):
        box[at + 2 + (bit >> 6)] &= ~(1 << (bit & 63))


@brief_kernel
def fill_point(layout: Layout, point: np.ndarray, box: np.ndarray) -> None:
    """Make the box that holds just this point."""
    for column in range(len(point)):
        clear_column(layout, box, column)
        add_cells(layout, box, column, point[column], point[column])


@brief_kernel
def ordered_span(layout: Layout, box: np.ndarray, column: int) -> tuple[int, int]:
    """Return the lowest and highest interval cell of a column, or an empty range."""
    if layout.ranged[column] > 0:
        return box[layout.entry[column]], box[layout.entry[column] + 1]
    low, high = EMPTY, -1
    for cell in range(layout.ordered[column]):
        if has_cell(layout, box, column, cell):
            low, high = min(low, cell), cell
    return low, high


@brief_kernel
def is_free(layout: Layout, box: np.ndarray, whole: np.ndarray, column: int) -> bool:
    """Say whether a column holds all that it holds in `whole`."""
    same = True
    for word in range(layout.entry[column], layout.entry[column + 1]):
        same &= box[word] == whole[word]
    return same


@kernel
def rows_inside(
    layout: Layout, background: Background, box: np.ndarray, columns: np.ndarray, rows: np.ndarray
) -> int:
    """List in `rows` the background rows that lie in the box on these columns, and count them."""
    count = len(rows)
    for i in range(count):
        rows[i] = i
    for column in columns:
        cells = background.cells[column]
        kept = 0
        at = layout.entry[column]
        ranged = layout.ranged[column]
        low, high = box[at], box[at + 1]
        for i in range(count):
            row = rows[i]
            cell = cells[row]
            rows[kept] = row  # always written, and counted only if inside, to avoid a branch
            bit = max(cell - ranged, 0)
            in_bits = (cell >= ranged) & (box[at + 2 + (bit >> 6)] >> (bit & 63))
            kept += in_bits | ((low <= cell) & (cell <= high))
        count = kept
    return count


def point_box(layout: Layout, point: np.ndarray) -> np.ndarray:
    """Return the box that holds just this point."""
    box = np.empty(layout.entry[-1], np.int64)
    fill_point(layout, point, box)
    return box


def pack_bits(flags: np.ndarray) -> np.ndarray:
    """Pack the last axis of a boolean array into at least one word."""
    words = max(1, (flags.shape[-1] + 63) // 64)
    padded = np.zeros((*flags.shape[:-1], 64 * words), bool)
    padded[..., : flags.shape[-1]] = flags
    return np.packbits(padded, axis=-1, bitorder="little").view("<i8")


def box_of(layout: Layout, cells: list[np.ndarray]) -> np.ndarray:
    """Return the least box around the cells that are flagged, column by column."""
    box = np.empty(layout.entry[-1], np.int64)
    for flags, at, ranged in zip(cells, layout.entry, layout.ranged, strict=False):
        inside = np.flatnonzero(flags[:ranged])
        box[at : at + 2] = (inside[0], inside[-1]) if len(inside) else (EMPTY, -1)
        words = pack_bits(flags[ranged:])
        box[at + 2 : at + 2 + len(words)] = words
    return box


def loose_cells(layout: Layout, box: np.ndarray, column: int) -> list[int]:
    """List the cells of a column, other than intervals, that the box holds."""
    words = box[layout.entry[column] + 2 : layout.entry[column + 1]]
    bits = int.from_bytes(words.tobytes(), "little")
    ranged = int(layout.ranged[column])
    ordered = int(layout.ordered[column])
    return [ranged + i for i in range(ordered - ranged, bits.bit_length()) if bits >> i & 1]


def coverage_of(
    layout: Layout, background: Background, boxes: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return the share of the background in each box.

    `columns` has a row for each box, which lists the columns to test and is padded with -1.
    """
    rows = np.empty(background.cells.shape[1], np.int32)
    counts = np.empty(len(boxes), np.int64)
    _count_inside(layout, background, boxes, columns, (columns >= 0).sum(axis=1), rows, counts)
    return counts / len(rows)


@kernel
def _count_inside(
    layout: Layout,
    background: Background,
    boxes: np.ndarray,
    columns: np.ndarray,
    lengths: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
) -> None:
    for i in range(len(boxes)):
        counts[i] = rows_inside(layout, background, boxes[i], columns[i, : lengths[i]], rows)
