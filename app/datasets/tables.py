"""A table from a file of any format, as people really save one: under a title, with gaps, or with no header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from ..decisions import Json
from ..errors import InputError, quoted, unknown
from . import formats
from .files import read_lines
from .names import KNOWN_NAMES, fold

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(r"(?:\s*+(?:#|//).*+)*+\s*+[\[{]")
_HEADER_ROWS = 20  # how far down a header is looked for
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: list[list[Json]]  # a spreadsheet's cells are text; an empty cell is "" in every format
    numbers: list[int]  # of the rows, as the user's editor counts them
    notes: list[str] = field(default_factory=list)

    def find(self, *names: str) -> int | None:
        """The column with the first of these names, whatever its letter case and spacing."""
        folded = list(map(fold, self.columns))
        for name in names:
            if name in self.columns:
                return self.columns.index(name)
            if fold(name) in folded:
                return folded.index(fold(name))
        return None

    def require(self, name: str) -> int:
        if (index := self.find(name)) is None:
            raise InputError(f"{self.name}: {unknown('column', name, self.columns)}")
        return index

    def column(self, index: int) -> list[Json]:
        return [row[index] for row in self.rows]

    def records(self) -> list[dict[str, Json]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def error(self, row: int, column: int, problem: object) -> InputError:
        return InputError(f"{self.name}, row {self.numbers[row]}, column {quoted(self.columns[column])}: {problem}")


def read_table(data: bytes, name: str) -> Table:
    table = _read(data, name)
    if not table.rows or not table.columns:
        raise InputError(f"{name} has a header but no rows." if table.columns else f"{name} is empty.")
    return table


def _read(data: bytes, name: str) -> Table:
    if data.startswith(b"PAR1"):
        return _from_records(formats.parquet_records(data, name), name)
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _from_grid(*formats.workbook_grid(data, name), name)
    text = read_lines(data, name)
    suffix = PurePath(name).suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or (suffix not in (".csv", ".tsv") and _JSON_START.match(text)):
        return _from_records(formats.json_records(text, name), name)
    if "\0" in text.partition("\n")[0]:
        raise InputError(f"{name} is not a table that the lab can read. Save it as CSV in UTF-8, or as .xlsx.")
    return _from_grid(formats.delimited_grid(text, name), [], name)


def _from_records(records: formats.Records, name: str) -> Table:
    columns: dict[str, None] = {}
    found: dict[int, dict[str, Json]] = {}
    for number, record in records:
        if not isinstance(record, dict | str):
            raise InputError(f"Row {number} of {name} is {quoted(record)}. Each row must be an object or a text.")
        found[number] = fields = record if isinstance(record, dict) else {"text": record}
        if not fields.keys() <= columns.keys() or len(found) > formats.MAX_ROWS:
            columns.update(dict.fromkeys(fields))
            formats.check_size(name, len(found), len(columns))
    formats.check_size(name, len(found), len(columns))
    rows = [["" if (cell := fields.get(key)) is None else cell for key in columns] for fields in found.values()]
    return Table(name, list(columns), rows, list(found))


def _from_grid(grid: formats.Grid, notes: list[str], name: str) -> Table:
    stripped = ((number, list(map(str.strip, row))) for number, row in enumerate(grid, 1))
    filled = {number: row for number, row in stripped if any(row)}
    if not filled:
        return Table(name, [], [], [])
    numbers, rows = list(filled), list(filled.values())
    formats.check_size(name, len(rows) - 1, max(map(len, rows)))
    top = _header_position(rows[:_SAMPLE_ROWS])
    header = rows[top]
    if top:
        notes = [*notes, f"The table starts in row {numbers[top]}; what is above it is left out."]
    if _is_data(header, rows[top:]):
        header = [""] * len(header)
        notes = [*notes, f"Row {numbers[top]} looks like data, so the columns have no names."]
    body = {number: filled[number] for number in numbers[top:] if filled[number] != header}
    return _squared(name, header, body, notes)


def _header_position(rows: formats.Grid) -> int:
    """The row with the most familiar column names, or else the first that is as wide as the table."""
    widths = [len(row) - row.count("") for row in rows]
    usual = max(Counter(widths).most_common(1)[0][0], min(2, max(widths)))

    def rank(position: int) -> tuple[bool, int, bool, bool]:
        row, width = rows[position], widths[position]
        familiar = _familiar(row)
        if _repeats(row, rows) or (familiar == 1 and _has_prose(row)):  # a label can be "question" too
            familiar = 0
        is_detail = row[0].endswith(":") and not row[-1].endswith(":")  # "Exported:", then a date
        unnamed_index = position == 0 and row[0] == "" and width == usual - 1  # as pandas writes a table
        return width >= min(2, usual), familiar, not is_detail, width >= usual or unnamed_index

    return max(range(min(len(rows), _HEADER_ROWS)), key=rank)


def _familiar(row: list[str]) -> int:
    return len(KNOWN_NAMES.intersection(map(fold, row)))


def _has_prose(row: list[str]) -> bool:
    return any(cell.count(" ") > 2 for cell in row)


def _repeats(row: list[str], rows: formats.Grid) -> bool:
    """Labels come again in their column; a column's name does not."""
    return any(a == b != "" for other in rows if other != row for a, b in zip(row, other, strict=False))


def _is_data(row: list[str], rows: formats.Grid) -> bool:
    return not _familiar(row) and (_has_prose(row) if len(row) == 1 else _repeats(row, rows))


def _squared(name: str, header: list[str], body: dict[int, list[str]], notes: list[str]) -> Table:
    """Rows of equal length, without the columns that hold nothing at all."""
    width = len(header)
    for number, row in body.items():
        if any(row[width:]):
            fix = "Put quotes around a text that holds the separator."
            raise InputError(f"Row {number} of {name} has {len(row)} cells, but its header has {width}. {fix}")
        row.extend([""] * (width - len(row)))
    used = [index for index in range(width) if header[index] or any(row[index] for row in body.values())]
    rows = [[row[index] for index in used] for row in body.values()]
    return Table(name, _distinct([header[index] or f"column {index + 1}" for index in used]), rows, list(body), notes)


def _distinct(names: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result
