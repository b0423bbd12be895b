"""One-hot groups: the dummy columns that `get_dummies` and its like make of one column.

A user declares them with `one_hot`, or they are recognised by their names and values.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from whytree._columns.columns import Column, Dummy
from whytree._errors import InputError, listing

BROKEN = -1  # the cell of a row that is not zeros and at most one 1
_NO_DUMMY = "(none)"  # the value of a group in which no column is set

_SEPARATOR = re.compile(r"[_=:.\- ]")
_FLAG = re.compile(
    r"(^|[^a-z])(is|are|was|has|have|had|can|did|does|owns|uses|flag|missing\w*)[^a-z]*$", re.I
)
_LAST_LEVELS = ("nan", "null", "None", "<NA>", "infrequent_sklearn")  # written after the others
_FEWEST_ROWS = 10  # for "exactly one in every row" to be no accident
# If independent flags would overlap in this many rows, seeing no overlap has a chance of 1 in 20,
# or of 1 in 1,000. The stricter bar is for names that sound like separate flags, or whose prefix
# other flags have too.
_OVERLAPS = 3
_DOUBTED_OVERLAPS = 7


def one_hot_groups(spec: object, names: Sequence[str]) -> list[Column]:
    """Check the `one_hot` option, and return its groups."""
    if not isinstance(spec, Mapping) or not all(map(pd.api.types.is_list_like, spec.values())):
        raise InputError("one_hot must map each group's name to a list of its dummy columns.")
    positions = {name: i for i, name in enumerate(names)}
    taken = set()
    groups = []
    for group, listed in spec.items():
        members = [str(name) for name in listed]
        if not members or any(name not in positions for name in members):
            unknown = listing(name for name in members if name not in positions)
            raise InputError(f"one_hot[{group!r}] must list the model's columns, not [{unknown}].")
        for name in members:
            if name in taken:
                raise InputError(f"one_hot lists the column {name!r} twice.")
            taken.add(name)
        prefix = f"{group}_" if all(name.startswith(f"{group}_") for name in members) else ""
        groups.append(_group_of(str(group), members, positions, prefix))
    others = positions.keys() - taken
    clashes = [group.name for group in groups if group.name in others]
    if clashes:
        raise InputError(f"The one_hot group {listing(clashes)} has another column's name.")
    return groups


def _group_of(name: str, members: Sequence[str], positions: dict[str, int], prefix: str) -> Column:
    """Return a one-hot group, whose categories are its dummies' names without the prefix."""
    dummies = tuple(Dummy(m.removeprefix(prefix), m, positions[m]) for m in members)
    levels = tuple(dummy.category for dummy in dummies)
    none = _NO_DUMMY
    while none in levels:
        none = f"({none})"
    return Column(name, dummies[0].position, levels=levels, unseen=(none,), dummies=dummies)


def dummy_cells(flags: np.ndarray) -> np.ndarray:
    """Return for each row which dummy is set, the number of dummies if none is, or `BROKEN`."""
    ones = flags == 1
    valid = (ones | (flags == 0)).all(axis=1) & (ones.sum(axis=1) <= 1)
    cells = np.where(ones.any(axis=1), ones.argmax(axis=1), flags.shape[1])
    return np.where(valid, cells, BROKEN)


def group_values(group: Column, flags: np.ndarray) -> np.ndarray:
    """Return a group's category in each row of its dummies."""
    cells = dummy_cells(flags)
    if BROKEN in cells:
        raise InputError(
            f"The one_hot group {group.name!r} must hold only 0 and 1, and at most one 1 a row."
        )
    return group.loose_values[cells]


def recognise(frame: pd.DataFrame) -> tuple[Column, ...]:
    """Return the groups of 0/1 columns that share a prefix, and of which no row has two set."""
    positions = {name: i for i, name in enumerate(frame.columns)}
    # pandas is slow column by column, and one row rules most columns out.
    first = zip(positions, frame.head(1).to_numpy(object).flat, strict=False)
    likely = [name for name, x in first if isinstance(x, Real | np.bool_) and x in (0, 1)]
    free = {name: frame[name].to_numpy(bool) for name in likely if _is_flag(frame[name])}
    families = defaultdict(list)
    for name in free:
        for prefix in _prefixes(name):
            families[prefix].append(name)
    groups: dict[str, Column] = {}
    for prefix in sorted(families, key=len):
        family = {name: free[name] for name in families[prefix] if name in free}
        for members in _groups_among(family, prefix, positions):
            prefixes = _prefixes(members[0])[::-1]
            shared = next(p for p in prefixes if all(p in _prefixes(m) for m in members))
            name = re.sub(f"{_SEPARATOR.pattern}+$", "", shared)
            while not name or name in positions or name in groups:
                name += " (dummies)"
            groups[name] = _group_of(name, members, positions, shared)
            for member in members:
                del free[member]
    return tuple(sorted(groups.values(), key=lambda group: group.position))


def _is_flag(column: pd.Series) -> bool:
    if column.dtype.kind not in "biuf" or not _prefixes(str(column.name)) or column.hasnans:
        return False
    numbers = column.to_numpy(float)
    return bool(((numbers == 0) | (numbers == 1)).all())


def _prefixes(name: str) -> list[str]:
    """List a name's beginnings that end in a separator and leave something over."""
    return [name[: found.end()] for found in _SEPARATOR.finditer(name, 1, len(name) - 1)]


def _groups_among(
    family: dict[str, np.ndarray], prefix: str, positions: dict[str, int]
) -> list[list[str]]:
    """Tell dummies from flags that are merely too rare to have met in these rows."""
    runs = [*_exclusive_runs(family)]
    trusted = len(runs) == 1 and not _FLAG.search(prefix)
    groups = []
    for run in runs:
        flags = np.column_stack([family[name] for name in run])
        if len(run) > 1 and (
            _is_complete(flags)
            or _overlaps(flags) >= (_OVERLAPS if trusted else _DOUBTED_OVERLAPS)
            or (trusted and flags.any() and _as_encoders_write(run, prefix, positions))
        ):
            groups.append(run)
    return groups


def _exclusive_runs(family: dict[str, np.ndarray]) -> Iterator[list[str]]:
    """Cut columns into runs in which no row has two set, such as job_* and then job_type_*."""
    run: list[str] = []
    met = np.zeros(1, bool)  # the rows in which a column of the run is set
    for name, flags in family.items():
        if (met & flags).any():
            yield run
            run = []
            met = np.zeros(1, bool)
        run.append(name)
        met = met | flags
    if run:
        yield run


def _is_complete(flags: np.ndarray) -> bool:
    varies = flags.any(axis=0).sum() > 1
    return bool(len(flags) >= _FEWEST_ROWS and varies and flags.any(axis=1).all())


def _overlaps(flags: np.ndarray) -> float:
    """Return how many rows would have two set, if the columns were independent."""
    none, one = 1.0, 0.0  # the chances that none, or just one, of the columns so far is set
    for rate in flags.mean(axis=0):
        one = one * (1 - rate) + none * rate
        none *= 1 - rate
    return len(flags) * (1 - none - one)


def _as_encoders_write(names: list[str], prefix: str, positions: dict[str, int]) -> bool:
    """Say whether columns stand side by side, with their levels in order."""
    levels = [name.removeprefix(prefix) for name in names]
    levels = [level for level in levels if level not in _LAST_LEVELS]
    return positions[names[-1]] - positions[names[0]] < len(names) and levels == sorted(levels)
