"""Open a table by its ending, and find each CSV file's own separator."""

from dataclasses import replace
from pathlib import Path

from whytree import _limits
from whytree._batch.tables import CsvTable, Dialect, ParquetTable, Table, is_parquet
from whytree._errors import InputError

_SEPARATORS = ",;\t|"


def open_table(path: Path, dialect: Dialect) -> Table:
    """Open a CSV file, perhaps gzipped, an Excel workbook, or a Parquet file or folder."""
    (table,) = open_tables([path], dialect)
    return table


def open_tables(paths: list[Path], dialect: Dialect) -> list[Table]:
    """Open tables that share one set of flags, although they may not come from one program.

    A header that its separator does not split is tried with the other usual ones, unless `--sep`
    was meant for it. Among files that differ, a decimal comma is not for the comma-separated.
    """
    tables = [_open(path, dialect) for path in paths]
    if dialect.sep is None or any(len(table.header) > 1 for table in tables):
        tables = [*map(_with_own_separator, tables)]
    if len({table.sep for table in tables if isinstance(table, CsvTable)}) > 1:
        for table in tables:
            if isinstance(table, CsvTable) and table.sep == table.dialect.decimal == ",":
                table.dialect = replace(table.dialect, decimal=".", decimal_given=False)
    for table in tables:
        _limits.check_limit(f"columns in {table.path}", len(table.header), _limits.COLUMNS)
    return tables


def _open(path: Path, dialect: Dialect) -> Table:
    if not path.is_file() and not path.is_dir():
        cause = "is not a regular file. Save it first" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}.")
    if is_parquet(path):
        return ParquetTable(path, dialect)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from whytree._batch.workbooks import WorkbookTable  # openpyxl is slow to import

        return WorkbookTable(path, dialect)
    if path.suffix.lower() in (".xls", ".ods", ".zip", ".json", ".jsonl"):
        raise InputError(
            f"whytree reads CSV and Parquet tables, and .xlsx files. Save {path} as one of them."
        )
    return CsvTable(path, dialect)


def _with_own_separator(table: Table) -> Table:
    if not isinstance(table, CsvTable) or len(table.header) > 1:
        return table
    marks = [mark for mark in _SEPARATORS if mark in table.header[0]]
    if len(marks) != 1:  # with several, a message names --sep
        return table
    return CsvTable(table.path, replace(table.dialect, sep=marks[0]))
