"""Stream a table through workers and into parts of the output, in bounded memory."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import pyarrow as pa

from whytree._errors import InputError
from whytree._runs.job import Job
from whytree._runs.staging import Staging
from whytree._runs.workers import Values, Workers
from whytree._tables.fields import Reader, row_error
from whytree._tables.formats import VERSION, digest
from whytree._tables.tables import Line, folded

_FEWEST_CHUNK_ROWS = 128  # each chunk costs a call of the live model
_MOST_CHUNK_ROWS = 1024
_CHUNKS_PER_WORKER = 4

Chunk = tuple[list[Line], list[Values]]


@dataclass
class Run:
    """A job, the table that it runs over, and what goes into the output beside its results."""

    job: Job
    reader: Reader
    n_rows: int
    ids: Sequence[int]
    record_errors: bool
    part_rows: int

    def __post_init__(self) -> None:
        self._stamps = self._stat()
        self.digest = digest(self.reader.table.files)  # of the input when the run began

    def schema(self) -> pa.Schema:
        """Return the output's columns."""
        table = self.reader.table
        own = [*self.job.schema, pa.field("version", pa.int64())]
        ids = [pa.field(table.header[i].strip(), table.types[i]) for i in self.ids]
        taken = {"row", *(folded(field.name) for field in own)}
        for field in ids:
            if folded(field.name) in taken:
                raise InputError(f"The output has a column {field.name!r}, so --id cannot add it.")
        return pa.schema([("row", pa.int64()), *ids, *own])

    def write_parts(
        self, staging: Staging, workers: Workers, advance: Callable[[int], None]
    ) -> None:
        """Write all parts. If the input was edited and restored meanwhile, redo the edited ones."""
        while True:
            try:
                self._write_missing(staging, workers, advance)
            except InputError:
                if self._stamps == self._stat():
                    raise
            earlier = self._stamps
            self._stamps = self._stat()
            if digest(self.reader.table.files) != self.digest:
                raise InputError(
                    f"{self.reader.table.path} changed while it was read. Restore it and pass "
                    "--resume, or start again with --overwrite."
                )
            if earlier == self._stamps:
                return
            self.drop_stale_parts(staging)

    def _stat(self) -> list[tuple[int, int]]:
        stats = (path.stat() for path in self.reader.table.files)
        return [(found.st_mtime_ns, found.st_ctime_ns) for found in stats]

    def _write_missing(
        self, staging: Staging, workers: Workers, advance: Callable[[int], None]
    ) -> None:
        finished = self._finished(self._chunks(staging, workers.size(), advance), workers)
        part: list[pa.Table] = []
        read = hashlib.sha256()
        for (lines, rows), records in finished:
            part.append(self._output(lines, rows, records))
            for line, values in zip(lines, rows, strict=True):
                read.update(self._bytes_of(line, values))
            advance(len(lines))
            end = lines[-1].row + 1
            if end % self.part_rows == 0 or end == self.n_rows:
                staging.write(self._part_of(lines[0]), pa.concat_tables(part), read.hexdigest())
                part = []
                read = hashlib.sha256()

    def drop_stale_parts(self, staging: Staging) -> None:
        """Keep only the parts that are whole, and were made from the rows that the table holds."""
        hashes = []
        if staging.parts():
            for _, lines in groupby(self.reader.table.lines(), self._part_of):
                read = hashlib.sha256()
                for line in lines:
                    read.update(self._bytes_of(line, self._values(line)))
                hashes.append(read.hexdigest())
        staging.keep_only(hashes, errors=self.record_errors)
        self.reader.forget_odd()

    def _bytes_of(self, line: Line, values: Values) -> bytes:
        """Return all that a row's record takes from the table, however the file spells it."""
        return ascii((line.row, values, self._ids_of(line))).encode()

    def _ids_of(self, line: Line) -> list[Any]:
        return [*map(line.cell, self.ids)]

    def _part_of(self, line: Line) -> int:
        return line.row // self.part_rows

    def _chunks(
        self, staging: Staging, count: int, advance: Callable[[int], None]
    ) -> Iterator[Chunk]:
        """Yield the rows of the missing parts, in chunks that keep `count` workers busy."""
        most = min(max(_FEWEST_CHUNK_ROWS, self.job.plan.block_rows), _MOST_CHUNK_ROWS)
        size = max(1, min(most, self.n_rows // (count * _CHUNKS_PER_WORKER**2)))
        total = 0
        for number, part in groupby(self.reader.table.lines(), self._part_of):
            done = staging.has(number)
            while lines := list(islice(part, size)):
                rows = [*map(self._values, lines)]  # in finished parts too, to count odd categories
                total += len(lines)
                if done:
                    advance(len(lines))
                else:
                    yield lines, rows
        if total != self.n_rows:
            raise InputError(f"{self.reader.table.path} changed while it was read.")

    def _values(self, line: Line) -> Values:
        try:
            values = self.reader.parse(line)
        except InputError as error:
            return error
        self.reader.count_odd(line, values)
        return values

    def _finished(
        self, chunks: Iterable[Chunk], workers: Workers
    ) -> Iterator[tuple[Chunk, pa.Table]]:
        """Yield each chunk with its records, in order, while a few later ones run."""
        running: deque[tuple[Chunk, Future[pa.Table]]] = deque()
        for lines, rows in chunks:
            if not running or lines[0].row % self.part_rows == 0:  # a cluster may have grown
                most = _CHUNKS_PER_WORKER * workers.size()
            running.append(((lines, rows), workers.submit(rows)))
            while len(running) > most:
                chunk, future = running.popleft()
                yield chunk, future.result()
        for chunk, future in running:
            yield chunk, future.result()

    def _output(self, lines: list[Line], rows: list[Values], records: pa.Table) -> pa.Table:
        # A row that the model rejects stops only itself. One that cannot be read may be the sign
        # of a whole file that is misread.
        for line, error in zip(lines, rows, strict=True):
            if isinstance(error, InputError) and not self.record_errors:
                advice = "--on-error record goes on past such rows."
                raise row_error(self.reader.table, line, f"{error} {advice}")
        ids = map(list, zip(*map(self._ids_of, lines), strict=True))
        columns = [[line.row for line in lines], *ids, *records.columns, [VERSION] * len(lines)]
        return pa.table(columns, schema=self.schema())
