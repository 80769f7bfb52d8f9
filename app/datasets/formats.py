"""One reader a file format, but for JSON: text files and workbooks give a grid of text, and Parquet gives records."""

import csv
import io
import json
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import clevercsv
from clevercsv.dialect import SimpleDialect

from ..decisions import Json
from ..errors import InputError, LabError, explain, quoted, unknown
from .files import MAX_BYTES, too_large
from .names import KNOWN_NAMES, fold, listed

MAX_ROWS = 2**20  # these two are Excel's
MAX_COLUMNS = 16_384
MAX_CELLS = 20_000_000
WORKBOOK_SECONDS = 60
_ONE_COLUMN = "\uffff"  # csv needs a separator even where there is none
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " ", "none": _ONE_COLUMN}
_SEPARATOR_LINE = re.compile(r'"?sep=([\t;|,])"?[ \t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_CHARS = 10_000
_SCANNED_CHARS = 1_000_000  # for the sample, so that it has some rows however long they are
# The library is shown only the structure: it takes the lines of a long cell for rows, and "a.a.a." stalls it.
_QUOTED_CELL = re.compile(r'(?<![^,;|\t\r\n])"(?:[^"]++|"")*+(?:"(?![^,;|\t\r\n])|\Z)')
_WORDS = re.compile(r"[^\s,;|\"'][^\t\r\n,;|\"']*")
_SNIFFING = threading.Lock()  # the library changes a global limit while it works
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?:\s*,(?=\s))?")
_CODE_THEN_TEXT = re.compile(r"(-?\d{1,3}|[A-Z]{2,}:\w+) +[^\s,;|][^\t]*")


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


def lines_of(text: str) -> Iterator[str]:
    return (line.rstrip("\n") for line in io.StringIO(text, newline=None))


def text_grid(text: str, name: str, separator: str = "") -> Grid:
    """CSV in any dialect, or lines that start with their label."""
    separator = _SEPARATORS.get(separator.lower(), separator)
    if len(separator) > 1 or separator in ('"', "\r", "\n"):
        raise InputError(unknown("separator", separator, _SEPARATORS), ("separator",))
    if declared := _SEPARATOR_LINE.match(text):
        text, separator = text[declared.end() :], separator or declared[1]
    start = [line for line in lines_of(text[:_SAMPLE_CHARS]) if line.strip()][:200]
    if not separator and start and _FASTTEXT_LABEL.match(start[0]):
        return _fasttext_grid(text, name)
    if separator == " " or (not separator and _starts_with_codes(start)):
        return Grid(_capped((line.strip().split(" ", 1) for line in lines_of(text)), name))
    return _delimited_grid(text, name, separator)


def _fasttext_grid(text: str, name: str) -> Grid:
    rows = ([";".join(_FASTTEXT_LABEL.findall(line)), _FASTTEXT_LABEL.sub("", line).strip()] for line in lines_of(text))
    return Grid(_capped(rows, name), header_row=0)


def _starts_with_codes(lines: list[str]) -> bool:
    matches = list(map(_CODE_THEN_TEXT.fullmatch, lines[:-1]))  # the last may be cut short
    return len(matches) > 3 and all(matches) and len({match[1] for match in matches if match}) <= len(matches) / 2


def _delimited_grid(text: str, name: str, given: str) -> Grid:
    sample = _sample(text)
    separators = [given] if given else [sign for sign in ",;\t|" if sign in sample] or [","]
    with _SNIFFING:
        dialect = clevercsv.Sniffer().sniff(sample, delimiters=separators)
    if dialect is None:  # in a few rows, two ways of quoting can tie
        dialect = SimpleDialect(max(separators, key=sample.partition("\n")[0].count), '"', "")
    separator = given or dialect.delimiter or _ONE_COLUMN
    # A rare quote is noise to the library. In CSV it always counts, but most programs write TSV without quoting.
    quote = dialect.quotechar or (None if separator == "\t" else '"')
    rows = _split(text, name, separator, quote)
    if not given and separator != _ONE_COLUMN and _is_list_of_texts(rows):
        return _delimited_grid(text, name, _ONE_COLUMN)
    return Grid(rows, separator=separator)


def _sample(text: str) -> str:
    """The structure of whole lines from the start, and from the first quote if that comes later."""

    def lines_from(start: int) -> str:
        part = text[start : start + _SCANNED_CHARS]
        plain = "\n".join(filter(str.strip, lines_of(_WORDS.sub("x", _QUOTED_CELL.sub(_emptied, part)))))
        is_cut = len(part) == _SCANNED_CHARS or len(plain) > _SAMPLE_CHARS
        return plain[:_SAMPLE_CHARS].rsplit("\n", is_cut)[0]

    sample = lines_from(0)
    if '"' not in sample and (first_quote := text.find('"')) >= 0:
        sample += "\n" + lines_from(text.rfind("\n", 0, first_quote) + 1)
    return sample


def _emptied(cell: re.Match[str]) -> str:
    """Between tabs, a quoted cell that holds tabs may be rows between two stray quotes: the library decides that."""
    around = cell.string[max(0, cell.start() - 1) : cell.start()] + cell.string[cell.end() : cell.end() + 1]
    return cell[0] if "\t" in cell[0] and not set(around) & set(",;|") else '"x"'


def _split(text: str, name: str, separator: str, quote: str | None) -> list[list[str]]:
    check_size(name, cells=text.count(separator))
    csv.field_size_limit(MAX_BYTES)
    first_line = next(lines_of(text[:_SAMPLE_CHARS].lstrip()), "")
    spaced = 0 < first_line.count(separator) == first_line.count(f"{separator} ")  # typed by hand, as: a, "b"
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    lines = io.StringIO(text, newline="")
    reader = csv.reader(
        lines, delimiter=separator, quotechar=quote, quoting=quoting, skipinitialspace=spaced, strict=True
    )
    rows: list[list[str]] = []
    try:
        rows.extend(islice(reader, MAX_ROWS + 2))
    except csv.Error:
        if quote == "'":
            return _split(text, name, separator, '"')
        if separator in ("\t", _ONE_COLUMN):
            return _split(text, name, separator, None)
        fix = 'Put the whole cell in quotes, and write each quote inside it as "".'
        raise InputError(f"Row {len(rows) + 1} of {name} has a quote that does not end with its cell. {fix}") from None
    check_size(name, len(rows) - 1)
    return rows


def _is_list_of_texts(rows: list[list[str]]) -> bool:
    """Whether the separators are only the punctuation of some lines, under a header of one name or none."""
    start = list(islice((row for row in rows if row), 200))
    if not start or KNOWN_NAMES.intersection(map(fold, start[0])):
        return bool(start) and len(start[0]) == 1 and not any(KNOWN_NAMES & {*map(fold, row)} for row in start[1:5])
    widths = [len(row) for row in start[len(start) // 2 :]]
    return widths.count(1) > len(widths) / 4


def _capped(rows: Iterator[list[str]], name: str) -> list[list[str]]:
    taken = list(islice(rows, MAX_ROWS + 2))
    check_size(name, len(taken) - 1)
    return taken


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
    check_size(name, file.metadata.num_rows, file.metadata.num_columns)
    if sum(file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups)) > MAX_BYTES:
        raise too_large(name)
    classes = _class_names(file.schema_arrow.metadata or {})
    unpacked = 0  # the metadata counts a repeated value once
    for batch in file.iter_batches(batch_size=128, use_threads=False):
        if (unpacked := unpacked + batch.nbytes) > MAX_BYTES:
            raise too_large(name)
        # Dates and decimals become text, and NaN, which is how pandas writes a missing number, becomes null.
        for row in json.loads(json.dumps(batch.to_pylist(), default=str), parse_constant=lambda _: None):
            yield row | {column: _class_name(row[column], classes[column]) for column in classes.keys() & row.keys()}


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
