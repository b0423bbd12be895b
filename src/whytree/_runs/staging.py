"""Keep finished parts beside the output until all are there, then publish it by one rename."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import pyarrow as pa
import pyarrow.parquet
from pyarrow.compute import field

from whytree._errors import InputError
from whytree._files import draft_of
from whytree._runs.job import Job
from whytree._tables import formats
from whytree._tables.formats import MANIFEST, UNFINISHED, digest, part_name


@contextmanager
def reserved(out: Path, inputs: Iterable[Path], *, overwrite: bool, resume: bool) -> Iterator[None]:
    """Refuse, before any work, an output that cannot be written or would cost the user data.

    The lock is the operating system's, so it ends with its process, however that ends.
    """
    is_folder = formats.format_of(out) == formats.FOLDER
    place = out.resolve()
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
    return place.with_name(f"{place.name}{UNFINISHED}")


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
    return others == [folder / MANIFEST] or not any(folder.iterdir())


def _read(part: Path, names: list[str] | None = None) -> pa.Table:
    return pyarrow.parquet.read_table(part, columns=names, partitioning=None)


class Staging:
    """The parts of one run. `identity` is all that they depend on, besides their rows.

    Each part has a receipt, with hashes of the rows that it was made from and of its own bytes.
    """

    def __init__(self, out: Path, identity: Mapping[str, Any], *, resume: bool) -> None:
        self.out = out.resolve()
        self.work = work_folder(out)
        self._identity = identity
        text = formats.manifest_text(identity)
        # Named after the run, so that two different runs can never mix their parts.
        self._parts = self.work / f"run-{hashlib.sha256(text.encode()).hexdigest()[:16]}"
        if resume:
            self._check_same(json.loads(text))
        if not (resume and (self._parts / MANIFEST).exists()):
            self.discard()
            self._parts.mkdir(parents=True)
            formats.write_manifest(self._parts, identity)

    def parts(self) -> list[Path]:
        """List the finished parts in order."""
        return sorted(self._parts.glob("part-*.parquet"))

    def has(self, number: int) -> bool:
        """Say whether a part is finished."""
        return self._part(number).exists()

    def write(self, number: int, table: pa.Table, rows: str) -> None:
        """Store a part, whole or not at all. `rows` is a hash of the rows that it was made from."""
        with draft_of(self._part(number), self.work) as draft:
            formats.write_parquet(draft, table)
            self._receipt(number).parent.mkdir(exist_ok=True)
            self._receipt(number).write_text(f"{rows} {digest([draft])}", "ascii")

    def keep_only(self, rows: Sequence[str], *, errors: bool) -> None:
        """Keep the whole parts whose rows have these hashes. Error records need `errors`."""
        sound = {self._part(i) for i, hashed in enumerate(rows) if self._rows_behind(i) == hashed}
        for part in self.parts():
            if part not in sound or (not errors and _read(part, ["error"]).drop_null()):
                part.unlink()

    def check_whole(self, n_parts: int) -> None:
        """Make sure that all parts are there as they were written."""
        if len(self.parts()) != n_parts or not all(map(self._rows_behind, range(n_parts))):
            raise FileNotFoundError(f"Parts of {self.out} were removed or damaged meanwhile.")

    def records(self, *names: str) -> Iterator[dict[str, Any]]:
        """Read some columns back, without the rows in which one of them is null."""
        for part in self.parts():
            yield from _read(part, [*names]).drop_null().to_pylist()

    def publish(self, job: Job, notes: Mapping[str, Any], *, overwrite: bool) -> None:
        """Make the output appear. A folder's manifest also gets the `notes`."""
        if self.out.exists() and not overwrite:
            raise FileExistsError(f"{self.out} has appeared meanwhile. Add --overwrite.")
        if formats.format_of(self.out) == formats.FOLDER:
            hashes = {part.name: digest([part]) for part in self.parts()}
            formats.write_manifest(self._parts, {**self._identity, **notes, "parts": hashes})
            if self.out.exists():
                self.out.rename(self.work / f"{os.getpid()}-replaced")
            self._parts.rename(self.out)
        else:
            tables = (_read(part) for part in self.parts())
            if job.only is not None:  # a null status, of a row that was passed over, goes too
                tables = (table.filter(field("status") != "error") for table in tables)
            schema = pyarrow.parquet.read_schema(self._part(0))
            with draft_of(self.out, self.work) as draft:
                formats.join(tables, schema, draft, job.json_columns())
        self.discard()

    def discard(self) -> None:
        """Remove the parts."""
        if self.work.exists():
            shutil.rmtree(self.work)

    def _part(self, number: int) -> Path:
        return self._parts / part_name(number)

    def _receipt(self, number: int) -> Path:
        return self.work / "receipts" / f"{number:08d}.txt"

    def _rows_behind(self, number: int) -> str | None:
        """Return the hash of a part's rows, or None unless the part is as it was written."""
        try:
            rows, _, written = self._receipt(number).read_text("ascii", "replace").partition(" ")
            return rows if written == digest([self._part(number)]) else None
        except FileNotFoundError:
            return None

    def _check_same(self, identity: dict[str, Any]) -> None:
        for path in self.work.glob(f"run-*/{MANIFEST}"):
            try:
                earlier = dict(json.loads(path.read_bytes()))
            except (ValueError, TypeError) as error:
                raise InputError(f"{path} is damaged. Start again with --overwrite.") from error
            if changed := [key for key, value in identity.items() if earlier.get(key) != value]:
                raise InputError(
                    f"Cannot resume: since the run began, these changed: {', '.join(changed)}. "
                    "Restore them, or start again with --overwrite in place of --resume."
                )
