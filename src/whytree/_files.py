"""Write a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
