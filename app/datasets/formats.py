"""The limits on a table's size, and the binary formats: a workbook gives a grid of text, and Parquet gives records."""

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from ..decisions import Json
from ..errors import InputError, LabError, explain, quoted, unknown
from .files import MAX_BYTES, too_large
from .names import listed

MAX_ROWS = 2**20  # these two are Excel's
MAX_COLUMNS = 16_384
MAX_CELLS = 20_000_000
WORKBOOK_SECONDS = 60
T = TypeVar("T")


class TypedCell(str):
    """The text of a workbook's number, date or flag. It is written back as what it was."""

    __slots__ = ()
    parse: ClassVar[Callable[[str], object]]

    @property
    def value(self) -> object:
        return type(self).parse(self)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)  # a copy for another process is plain text


_PARSERS = {"int": int, "float": float, "bool": "True".__eq__} | {
    kind.__name__: kind.fromisoformat for kind in (date, datetime, time)
}
_TYPED_CELLS = {kind: type(kind, (TypedCell,), {"__slots__": (), "parse": parse}) for kind, parse in _PARSERS.items()}


class Grid(NamedTuple):
    rows: list[list[str]]
    notes: tuple[str, ...] = ()
    separator: str = ""
    header_row: int | None = None  # where the format itself says which it is; 0 for none


def check_size(name: str, rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    sizes = {"rows": (rows, MAX_ROWS), "columns": (columns, MAX_COLUMNS), "cells": (cells or rows * columns, MAX_CELLS)}
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise too_large(name, f"has more than {limit:,} {what}")


def capped(rows: Iterator[T], name: str) -> Iterator[T]:
    """Up to the limit on rows, and a header."""
    yield from islice(rows, MAX_ROWS + 1)
    check_size(name, MAX_ROWS + (next(rows, None) is not None))


def workbook_grid(data: bytes, name: str, sheet: str = "") -> Grid:
    """The named sheet, or else the fullest, with a note if there were others."""
    script = str(Path(__file__).with_name("sheet_reader.py"))
    command = [sys.executable, "-P", script, str(MAX_CELLS), json.dumps(sheet[:200])]
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=WORKBOOK_SECONDS)
    except subprocess.TimeoutExpired:
        raise too_large(name, f"takes more than {WORKBOOK_SECONDS} s to read") from None
    if re.search(rb"memory ?(allocation|error)|cell limit", done.stderr, re.IGNORECASE) or len(done.stdout) > MAX_BYTES:
        raise too_large(name, "needs too much memory to read (is there a stray cell far from the table?)")
    if done.returncode:
        raise InputError(f"{name} is damaged, has a password or is not a workbook. Save the table as .xlsx or CSV.")
    found = json.loads(done.stdout)
    if found["name"] is None:
        raise InputError(f"{name}: {unknown('sheet', sheet, found['others'])}", ("sheet",))
    note = f"Read the fullest sheet, {quoted(found['name'])}, and not {listed(map(quoted, found['others']))} (--sheet)."
    for row in found["rows"]:
        row[:] = [cell if isinstance(cell, str) else _TYPED_CELLS.get(cell[0], str)(cell[1]) for cell in row]
    return Grid(found["rows"], (note,) if found["others"] and not sheet else ())


def parquet_records(data: bytes, name: str) -> Iterator[Json]:
    try:
        yield from _parquet_rows(data, name)
    except LabError:
        raise
    except Exception as error:  # a damaged file raises many kinds
        raise InputError(f"{name} cannot be read as Parquet. {explain(error)}") from None


def _parquet_rows(data: bytes, name: str) -> Iterator[Json]:
    from pyarrow import BufferReader, parquet

    file = parquet.ParquetFile(BufferReader(data))
    _check_parquet_size(data, file.metadata, name)
    if repeated := [column for column, count in Counter(file.schema_arrow.names).items() if count > 1]:
        raise InputError(f"{name} has two columns named {quoted(repeated[0])}. Rename one.")
    classes = _class_names(file.schema_arrow.metadata or {})
    unpacked = 0
    for batch in file.iter_batches(batch_size=128, use_threads=False):
        if (unpacked := unpacked + batch.nbytes) > MAX_BYTES:
            raise too_large(name)
        # Dates and decimals become text, and NaN, which is how pandas writes a missing number, becomes null.
        for row in json.loads(json.dumps(batch.to_pylist(), default=str), parse_constant=lambda _: None):
            yield row | {column: _class_name(row[column], classes[column]) for column in classes.keys() & row.keys()}


def _check_parquet_size(data: bytes, metadata: Any, name: str) -> None:
    """Before it is unpacked: a few bytes can stand for millions of values, or for many copies of a long text."""
    from pyarrow import BufferReader, parquet

    check_size(name, metadata.num_rows, metadata.num_columns)
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    chunks = [list(map(group.column, range(group.num_columns))) for group in groups]
    size = sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for group in chunks for chunk in group)
    for index, group in enumerate(chunks):
        texts = [chunk for chunk in group if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page]
        paths = [chunk.path_in_schema for chunk in texts if "DELTA" not in str(chunk.encodings)]
        if paths and size <= MAX_BYTES:
            file = parquet.ParquetFile(BufferReader(data), metadata=metadata, read_dictionary=paths)
            columns = file.read_row_group(index, paths, use_threads=False).columns
            size += sum(_repeated_bytes(array) for column in columns for array in column.chunks)
    if size > MAX_BYTES:
        raise too_large(name)


def _repeated_bytes(array: Any) -> int:
    """What the texts of a dictionary add once each use has its own copy."""
    from pyarrow import compute, types

    if types.is_dictionary(array.type):
        lengths = compute.binary_length(array.dictionary)
        return max(0, int(compute.sum(lengths.take(array.indices), min_count=0).as_py() - array.dictionary.nbytes))
    if types.is_struct(array.type):
        return sum(map(_repeated_bytes, array.flatten()))
    return _repeated_bytes(array.values) if types.is_nested(array.type) else 0


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[Json, Json]]:
    """Hugging Face stores a class as its number, and the names once, in the schema."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    items = {
        column: kind[0] if isinstance(kind, list) else kind.get("feature", kind) for column, kind in features.items()
    }
    classes = {
        column: item for column, item in items.items() if isinstance(item, dict) and item.get("_type") == "ClassLabel"
    }
    return {column: {-1: None} | dict(enumerate(item.get("names") or ())) for column, item in classes.items()}


def _class_name(cell: Json, names: dict[Json, Json]) -> Json:
    return [names.get(item, item) for item in cell] if isinstance(cell, list) else names.get(cell, cell)
