"""One reader a file format. Spreadsheets give a grid of text; JSON and Parquet give numbered records."""

import contextlib
import csv
import io
import json
import re
import subprocess
import sys
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from ..decisions import Json, read_json
from ..errors import InputError, LabError, explain, quoted
from .files import MAX_BYTES, too_large
from .names import TEXT_NAMES, fold

MAX_ROWS = 2**20  # these two are Excel's
MAX_COLUMNS = 16_384
MAX_CELLS = 20_000_000
WORKBOOK_SECONDS = 60
_SEPARATORS = "\t;|,"  # a tie goes to the one that is rarer in prose
_SEPARATOR_LINE = re.compile(r'"?sep=([\t;|,])"?\s*$', re.IGNORECASE | re.MULTILINE)
_ONE_COLUMN = "\0"  # csv needs a separator even where there is none
_QUESTIONS = re.compile(r'"questions":\s*(?={)')

Grid = list[list[str]]
Records = Iterator[tuple[int, Json]]


def check_size(name: str, rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    sizes = {"rows": (rows, MAX_ROWS), "columns": (columns, MAX_COLUMNS), "cells": (cells or rows * columns, MAX_CELLS)}
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise too_large(name, f"has more than {limit:,} {what}")


def delimited_grid(text: str, name: str) -> Grid:
    if declared := _SEPARATOR_LINE.match(text):
        text, separator = text[declared.end() :], declared[1]
    else:
        separator = _separator(text[:100_000])
    try:
        return _split(text, separator, name, csv.QUOTE_MINIMAL)
    except csv.Error as error:
        if separator in ("\t", _ONE_COLUMN):  # most programs write these unquoted, so a quote is part of the text
            return _split(text, separator, name, csv.QUOTE_NONE)
        raise InputError(str(error)) from None


def _split(text: str, separator: str, name: str, quoting: Json) -> Grid:
    check_size(name, cells=text.count(separator))
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(io.StringIO(text), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    grid: Grid = []
    try:
        grid.extend(islice(reader, MAX_ROWS + 2))
    except csv.Error:
        fix = 'Put the whole cell in quotes, and write each quote inside it as "".'
        raise csv.Error(f"Row {len(grid) + 1} of {name} has a quote that does not end with its cell. {fix}") from None
    check_size(name, len(grid) - 1)
    return grid


def _separator(start: str) -> str:
    """The one that cuts the most rows into the same number of cells."""
    if fold(start.lstrip().partition("\n")[0]) in TEXT_NAMES:
        return _ONE_COLUMN

    def regular_rows(separator: str) -> float:
        reader = csv.reader(io.StringIO(start), delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in islice(reader, 200) if any(map(str.strip, row))]
        regular = max(Counter(width for width in widths if width > 1).values(), default=0)
        return regular if regular and (widths[0] > 1 or regular > widths.count(1)) else 0

    best = max(_SEPARATORS, key=regular_rows)
    return best if regular_rows(best) else _ONE_COLUMN


def workbook_grid(data: bytes, name: str) -> tuple[Grid, list[str]]:
    """The fullest sheet, with a note if there were others."""
    if _unpacked_size(data) > MAX_BYTES:
        raise too_large(name, f"unpacks to more than {MAX_BYTES >> 20} MB")
    command = [sys.executable, "-P", str(Path(__file__).with_name("sheet_reader.py")), str(MAX_CELLS)]
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=WORKBOOK_SECONDS)
    except subprocess.TimeoutExpired:
        raise too_large(name, f"takes more than {WORKBOOK_SECONDS} s to read") from None
    if re.search(rb"memory ?(allocation|error)|cell limit", done.stderr, re.IGNORECASE) or len(done.stdout) > MAX_BYTES:
        raise too_large(name, "needs too much memory to read (is there a stray cell far from the table?)")
    if done.returncode:
        raise InputError(f"{name} is damaged, has a password or is not a workbook. Save it again as .xlsx or CSV.")
    sheet = json.loads(done.stdout)
    others = ", ".join(map(quoted, sheet["others"][:5]))
    return sheet["rows"], [f"Read the fullest sheet, {quoted(sheet['name'])}, and not {others}."] if others else []


def _unpacked_size(data: bytes) -> int:
    try:
        return sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return len(data)  # the old .xls is no archive, and the reader reports a broken one


def json_records(text: str, name: str) -> Records:
    """JSON Lines, a list, or an object around one list."""
    lines = ((number, line.strip()) for number, line in enumerate(io.StringIO(text), 1))
    content = ((number, line) for number, line in lines if line and not line.startswith(("#", "//")))
    start = list(islice(content, 2))
    if len(start) == 2 and start[0][1][0] != "[" and start[1][1][0] == "{" and not start[0][1].endswith("["):
        yield from _json_lines(chain(start, content), name)
    elif start:
        yield from enumerate(_rows_of(read_json(start[0][1] if len(start) == 1 else text, name)), 1)


def _json_lines(lines: Iterable[tuple[int, str]], name: str) -> Records:
    """Rows often spell out the same questions, and those are most of the file. They are parsed once, and shared."""
    source, questions = "", None
    for number, line in lines:
        what = f"Row {number} of {name}"
        if source and (record := _without(source, line, what)):
            record["questions"] = questions
        elif isinstance(record := read_json(line, what), dict) and (key := _QUESTIONS.search(line)):
            questions, end = json.JSONDecoder().raw_decode(line, key.end())
            source = line[key.start() : end] if line.count('"questions"') == 1 and "questions" in record else ""
        yield number, record


def _without(source: str, line: str, what: str) -> Json:
    """The line's object, if `source` is its own "questions" field."""
    if source in line and line.count('"questions"') == 1:
        with contextlib.suppress(InputError):  # the whole line gives the message with the right position
            record = read_json(line.replace(source, '"questions":0'), what)
            return record if isinstance(record, dict) and record.get("questions") == 0 else None
    return None


def _rows_of(document: Json) -> list[Json]:
    if isinstance(document, list):
        return document
    if isinstance(document, dict) and "state" not in document:
        lists = [value for value in document.values() if isinstance(value, list) and value]
        if len(tables := [rows for rows in lists if isinstance(rows[0], dict)]) == 1:
            return tables[0]
    return [document]


def parquet_records(data: bytes, name: str) -> Records:
    try:
        yield from enumerate(_parquet_rows(data, name), 1)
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
    unpacked = 0  # the metadata counts a repeated value once
    for batch in file.iter_batches(batch_size=128, use_threads=False):
        if (unpacked := unpacked + batch.nbytes) > MAX_BYTES:
            raise too_large(name)
        # Dates and decimals become text, and NaN, which is how pandas writes a missing number, becomes null.
        yield from json.loads(json.dumps(batch.to_pylist(), default=str), parse_constant=lambda _: None)
