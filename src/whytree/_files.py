"""Check where a file is to go, and write it whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from whytree._errors import InputError


def destination(
    path: object, endings: tuple[str, ...] = (".html", ".htm"), *, overwrite: bool = True
) -> Path:
    """Refuse a place where a file cannot be written, or a name that would not open."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"path must name a file, such as 'report{endings[0]}', not be {path!r:.60}."
        )
    place = Path(path)
    if place.suffix.lower() not in endings or place.is_dir():
        raise InputError(f"{place} must be a file whose name ends in {' or '.join(endings)}.")
    if not place.parent.is_dir():
        raise InputError(f"There is no folder {place.parent} for {place.name}. Create it first.")
    if place.exists() and not overwrite:
        raise InputError(f"{place} exists. Pass --overwrite to replace it.")
    return place


@contextmanager
def draft_of(path: Path, folder: Path | None = None) -> Iterator[Path]:
    """Yield a temporary file that replaces `path` only if the block ends without an error.

    The draft lies in `folder`, which must be on the same disk. By default it lies beside `path`.
    """
    target = path.resolve()
    # A folder, since a temporary file would pass its private permissions on.
    with tempfile.TemporaryDirectory(prefix=".whytree-", dir=folder or target.parent) as lent:
        draft = Path(lent, target.name)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)


def write_whole(path: Path, data: bytes) -> None:
    """Write bytes by way of a draft."""
    with draft_of(path) as draft:
        draft.write_bytes(data)
