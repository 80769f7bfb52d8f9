"""A user's table written back, with columns added: as CSV, Excel, Parquet or JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import PurePath
from typing import Any, BinaryIO, Literal

from ..decisions import Json, as_text
from ..errors import InputError
from .csv_writer import write_csv
from .formats import TypedCell
from .tables import Table, distinct

TableFormat = Literal["csv", "tsv", "xlsx", "parquet", "jsonl"]
FORMATS: tuple[TableFormat, ...] = ("csv", "tsv", "xlsx", "parquet", "jsonl")
Added = Mapping[str, type[str] | type[float]]
"""The new columns' names, and what their cells hold. Any cell may also be None."""
Rows = Iterable[Sequence[Json]]

_EXCEL_CELL_CHARS = 32_767
_EXCEL_DIGITS = 15
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_PARQUET_BATCH = 10_000


def table_format(path: str | PurePath) -> TableFormat:
    """The format that a file's name asks for."""
    for kind in FORMATS:
        if PurePath(path).suffix.lower().replace("ndjson", "jsonl") == f".{kind}":
            return kind
    endings = ", ".join(f".{kind}" for kind in FORMATS)
    raise InputError(f"{PurePath(path).name} must end in one of {endings}, which says how to write it.", ("out",))


def write_table(file: BinaryIO, kind: TableFormat, table: Table, added: Added, cells: Rows) -> None:
    """`cells` has the new columns' cells for each of the table's rows, and is read only as fast as it is written."""
    names = distinct([*table.columns, *added])
    if kind == "parquet":
        return _write_parquet(file, table, dict(zip(names[len(table.columns) :], added.values(), strict=True)), cells)
    rows = ([*row, *more] for row, more in zip(table.rows, cells, strict=True))
    if kind == "jsonl":
        records = (dict(zip(names, map(_json_value, row), strict=True)) for row in rows)
        return file.writelines(f"{json.dumps(record, ensure_ascii=False)}\n".encode() for record in records)
    header = names if table.header is None else [*table.header, *names[len(table.columns) :]]
    grid = chain([header], rows if table.header is None else _with_gaps(table, rows))
    if kind == "xlsx":
        return _write_workbook(file, grid)
    separator = "\t" if kind == "tsv" else ";" if table.separator == ";" else ","
    file.writelines(map(str.encode, write_csv((list(map(_flat, row)) for row in grid), separator)))


def check_writable(kind: TableFormat, table: Table) -> None:
    """Refuse, before any work is done, a table that the format would cut."""
    for index, row in enumerate(table.rows if kind == "xlsx" else ()):
        for name, cell in zip(table.columns, row, strict=True):
            if len(as_text(cell)) > _EXCEL_CELL_CHARS:
                raise table.error(index, name, f"Excel holds {_EXCEL_CELL_CHARS:,} characters a cell. Write a .csv.")


def _with_gaps(table: Table, rows: Rows) -> Iterator[Sequence[Json]]:
    """A spreadsheet's empty rows stay, so that the result lines up with it."""
    for before, number, row in zip(chain(table.numbers[:1], table.numbers), table.numbers, rows, strict=False):
        yield from [()] * (number - before - 1)
        yield row


def _flat(cell: Json) -> Json:
    return as_text(cell) if isinstance(cell, dict | list | bool) else cell


def _json_value(cell: Json) -> Json:
    return cell.value if isinstance(cell, TypedCell) and isinstance(cell.value, int | float) else cell


def _write_workbook(file: BinaryIO, grid: Rows) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def written(cell: Json) -> Json:
        if isinstance(cell, TypedCell):
            return cell.value
        if cell is None or (isinstance(cell, int | float) and abs(cell) < 10**_EXCEL_DIGITS):
            return cell
        # Excel's own escape for what XML cannot hold.
        text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", as_text(cell))
        if not text.startswith(("=", "#")):
            return text or None
        kept = WriteOnlyCell(sheet, text)
        kept.data_type = "s"  # and not a formula or an error
        return kept

    try:
        for row in grid:
            sheet.append(list(map(written, row)))
    finally:
        book.save(file)  # which also removes the sheet's temporary file


def _write_parquet(file: BinaryIO, table: Table, added: Added, cells: Rows) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    if table.parquet:
        own = parquet.read_table(pa.BufferReader(table.parquet))
    else:
        own = pa.table({name: _arrow_column(table.column(index)) for index, name in enumerate(table.columns)})
    fields = [pa.field(name, pa.string() if kind is str else pa.float64()) for name, kind in added.items()]
    schema, rows = pa.schema([*own.schema, *fields], own.schema.metadata), iter(cells)
    with parquet.ParquetWriter(file, schema) as writer:
        for start in range(0, own.num_rows, _PARQUET_BATCH):
            new = [list(column) for column in zip(*islice(rows, _PARQUET_BATCH), strict=True)]
            writer.write_table(pa.table([*own.slice(start, _PARQUET_BATCH).columns, *new], schema=schema))


def _arrow_column(cells: list[Json]) -> Any:
    """Cells of one plain type keep it. Any other column is text."""
    import pyarrow as pa

    values = [cell.value if isinstance(cell, TypedCell) else cell for cell in cells]
    kinds = {type(value) for value in values if value is not None and value != ""}
    huge = any(isinstance(value, int) and abs(value) >= 2 ** (63 if kinds == {int} else 53) for value in values)
    if (len(kinds) == 1 or kinds == {int, float}) and kinds.isdisjoint({str, dict, list}) and not huge:
        return pa.array([None if value == "" else value for value in values])
    return pa.array([None if cell is None else as_text(cell) for cell in cells], pa.string())
