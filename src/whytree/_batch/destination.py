"""The place that a whole table's output goes to: check it, and keep other runs away from it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from whytree._batch import formats, manifest
from whytree._errors import InputError


@contextmanager
def reserved(out: Path, inputs: Iterable[Path], *, overwrite: bool, resume: bool) -> Iterator[None]:
    """Refuse, before any work, an output that cannot be written or would cost the user data.

    The lock is the operating system's, so it ends with its process, however that ends.
    """
    is_folder, place = formats.format_of(out) == formats.FOLDER, out.resolve()
    if not place.parent.is_dir():
        raise InputError(f"The folder {out.parent} does not exist.")
    for path in inputs:
        if place.is_relative_to(path.resolve()) or path.resolve().is_relative_to(place):
            raise InputError(f"--out {out} would change the input {path}. Choose another path.")
    lock_file = place.with_name(f".{place.name}.whytree-lock")
    try:
        lock = filelock.FileLock(lock_file).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing {out}. Wait for it to end, or choose another --out."
        ) from None
    with lock:
        try:
            _check_replaceable(out, is_folder, overwrite=overwrite, resume=resume)
            yield
        finally:
            # Before the release: filelock starts anew if the file that it locked is gone.
            with suppress(PermissionError):  # on Windows, where filelock removes it
                lock_file.unlink(missing_ok=True)


def work_folder(out: Path) -> Path:
    """Return the folder that holds an unfinished run."""
    place = out.resolve()
    return place.with_name(f"{place.name}{manifest.UNFINISHED}")


def _check_replaceable(out: Path, is_folder: bool, *, overwrite: bool, resume: bool) -> None:
    if out.exists():
        if not (_holds_only_output(out) if is_folder else out.is_file()):
            raise InputError(f"{out} exists, and is not an output that whytree can replace.")
        if not overwrite:
            raise InputError(f"{out} exists. Pass --overwrite to replace it.")
    if work_folder(out).exists() and not (resume or overwrite):
        raise InputError(
            f"{work_folder(out)} holds an unfinished run. Pass --resume to finish it, or "
            "--overwrite to start again."
        )


def _holds_only_output(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    others = [path for path in folder.iterdir() if not path.match("part-*.parquet")]
    return others == [folder / manifest.NAME] or not any(folder.iterdir())
