"""A hash of all that decides a model's answers, and of nothing else.

It leaves out the background's rows, the library's version and the way the model was stored.
This version also leaves out what becomes of a gap in a column of type bool.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from whytree._columns.schema import Schema
from whytree._models.importing.cells import TreeInput
from whytree._models.outputs import Output
from whytree._models.readers.reading import Reading
from whytree._models.steps.front import Front

VERSION = 1


def of_member(
    reading: Reading, schema: Schema, known: Sequence[int], inputs: Sequence[TreeInput]
) -> str:
    """Hash a reading in preorder. `known` counts each column's levels that are the model's own."""
    digest = hashlib.sha256()

    def add(*parts: object) -> None:
        for part in parts:
            if isinstance(part, np.ndarray):
                data = (np.where(np.isnan(part), np.nan, part).astype("<f8") + 0.0).tobytes()
            else:
                data = repr(part).encode()
            digest.update(len(data).to_bytes(8, "little") + data)

    add(reading.right, reading.feature, reading.threshold, reading.missing_left)
    add(reading.values[reading.left < 0], np.asarray(reading.first_slot), np.asarray(reading.start))
    add(reading.category_set, *reading.category_sets)
    add(float(reading.divisor), bool(reading.single), reading.outputs)
    for column, count in zip(schema.columns, known, strict=True):
        spellings = () if schema.is_flag(column) else column.spellings
        add(column.name, column.uppers, spellings, [dummy.name for dummy in column.dummies])
        add(column.levels if column.numeric else column.levels[:count])
        add(schema.dtypes[column.position].itemsize if column.numeric else 0)
    for one in inputs:
        column = schema.columns[one.column]
        seen = one.values().cells
        own = column.unseen_cell if column.numeric else known[one.column]
        end = column.missing_cell if schema.is_flag(column) else column.size
        add(one.column, seen[:own], seen[column.unseen_cell : end])
    return f"v{VERSION}:{digest.hexdigest()}"


def of_joined(
    members: list[str],
    weights: Sequence[np.ndarray],
    constants: np.ndarray,
    outputs: tuple[Output, ...],
) -> str:
    """Hash the members' fingerprints, and how their sums are joined."""
    parts = [members, [own.tolist() for own in weights], constants.tolist(), outputs]
    return f"v{VERSION}:{hashlib.sha256(repr(parts).encode()).hexdigest()}"


def with_offset(without: str, offset: float) -> str:
    """Add the offset that the model is given."""
    text = f"{without} {offset + 0.0!r}"
    return f"v{VERSION}:{hashlib.sha256(text.encode()).hexdigest()}"


def with_front(of_back: str, front: Front) -> str:
    """Add each opaque step's class, and the arrays that it learned. Its code cannot be hashed."""
    digest = hashlib.sha256(of_back.encode())
    for one in front.stand_ins:
        digest.update(type(one.step).__name__.encode())
        for name, value in sorted(getattr(one.step, "__dict__", {}).items()):
            if name.endswith("_") and isinstance(value, np.ndarray) and value.dtype.kind == "f":
                digest.update(name.encode() + value.astype("<f8").tobytes())
    return f"v{VERSION}:{digest.hexdigest()}"
