"""Keep finished parts beside the output until all are there, then publish it by one rename."""

import hashlib
import json
import os
import shutil
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from whytree._batch import formats, manifest
from whytree._batch.destination import work_folder
from whytree._batch.manifest import digest
from whytree._errors import InputError
from whytree._files import draft_of


class Staging:
    """The parts of one run. `identity` holds all that they depend on, but for their own rows.

    Each part has a receipt, with hashes of the rows that it was made from and of its own bytes.
    """

    def __init__(self, out: Path, identity: Mapping[str, Any], *, resume: bool) -> None:
        self.out, self.work = out.resolve(), work_folder(out)
        self._identity = identity
        text = manifest.text_of(identity)
        # Named after the run, so that two different runs can never mix their parts.
        self._parts = self.work / f"run-{hashlib.sha256(text.encode()).hexdigest()[:16]}"
        if resume:
            self._check_same(json.loads(text))
        if not (resume and (self._parts / manifest.NAME).exists()):
            self.discard()
            self._parts.mkdir(parents=True)
            manifest.write(self._parts, identity)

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

    def keep_only(self, rows: Sequence[str]) -> None:
        """Remove the parts that are damaged, or were made from other rows than these hashes'."""
        sound = {self._part(i) for i, hashed in enumerate(rows) if self._rows_behind(i) == hashed}
        for part in set(self.parts()) - sound:
            part.unlink()

    def drop_errors(self) -> None:
        """Remove the parts that hold an error record."""
        for part, statuses in zip(self.parts(), list(self.column("status")), strict=True):
            if "error" in statuses:
                part.unlink()

    def check_whole(self, n_parts: int) -> None:
        """Make sure that all parts are there as they were written."""
        if len(self.parts()) != n_parts or not all(map(self._rows_behind, range(n_parts))):
            raise FileNotFoundError(f"Parts of {self.out} were removed or damaged meanwhile.")

    def column(self, name: str) -> Iterable[list[Any]]:
        """Read one column back, part by part."""
        for part in self.parts():
            with pyarrow.parquet.ParquetFile(part) as file:
                yield file.read([name])[name].to_pylist()

    def publish(
        self, json_columns: Container[str], notes: Mapping[str, Any], *, overwrite: bool
    ) -> None:
        """Make the output appear. A folder's manifest also gets the `notes`."""
        if self.out.exists() and not overwrite:
            raise FileExistsError(f"{self.out} has appeared meanwhile. Add --overwrite.")
        ending = formats.format_of(self.out)
        if ending == formats.FOLDER:
            hashes = {part.name: digest([part]) for part in self.parts()}
            manifest.write(self._parts, {**self._identity, **notes, "parts": hashes})
            if self.out.exists():
                self.out.rename(self.work / f"{os.getpid()}-replaced")
            self._parts.rename(self.out)
        else:
            with draft_of(self.out, self.work) as draft:
                formats.join(self.parts(), draft, ending, json_columns)
        self.discard()

    def discard(self) -> None:
        """Remove the parts."""
        if self.work.exists():
            shutil.rmtree(self.work)

    def _part(self, number: int) -> Path:
        return self._parts / manifest.part_name(number)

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
        for path in self.work.glob(f"run-*/{manifest.NAME}"):
            try:
                earlier = dict(json.loads(path.read_bytes()))
            except (ValueError, TypeError) as error:
                raise InputError(f"{path} is damaged. Start again with --overwrite.") from error
            if changed := [key for key, value in identity.items() if earlier.get(key) != value]:
                raise InputError(
                    f"Cannot resume: since the run began, these changed: {', '.join(changed)}. "
                    "Restore them, or start again with --overwrite in place of --resume."
                )
