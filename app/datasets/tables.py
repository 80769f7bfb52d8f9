"""A table from a file of any format, as people really save one: under a title, with gaps, or with no header."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..decisions import Json
from ..errors import InputError, quoted, unknown
from . import formats
from .archives import unpack
from .files import SAVE_AS_CSV, decode, unfenced
from .headers import find_header
from .names import fold
from .options import ImportOptions
from .records import Record, fields_of, json_records
from .text_tables import text_grid

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(r"(?:\s*+(?:#|//).*+)*+\s*+(?:\{\s*[\"}]|\[\s*[\[{\"\]])")
_MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)
_NOT_READ = {".yml": "YAML", ".yaml": "YAML", ".toml": "TOML", ".xml": "XML", ".arff": "ARFF", ".sql": "SQL"}
_DEFAULTS = ImportOptions()


@dataclass(frozen=True)
class Table:
    """Every row that holds anything, in order, with its cells as they are in the file."""

    name: str
    columns: list[str]  # each name once: "column 3" where there is none, and "tag (2)" for a second "tag"
    rows: list[list[Json]]  # a spreadsheet's cells are text; in JSON and Parquet, what is null or absent is None
    numbers: list[int]  # of the rows, as the user's editor counts them
    notes: list[str] = field(default_factory=list)
    header: list[str] | None = None  # a spreadsheet's names as they were typed, and "" where there is none
    broken: Mapping[int, str] = field(default_factory=dict)  # by index, why a row's cells cannot be trusted
    separator: str = ""  # of a CSV file
    parquet: bytes = field(default=b"", repr=False)  # a Parquet file itself, whose column types `rows` does not keep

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

    def error(self, row: int, column: str, problem: object) -> InputError:
        return InputError(f"{self.name}, row {self.numbers[row]}, column {quoted(column)}: {problem}")


def read_table(data: bytes, name: str, options: ImportOptions = _DEFAULTS, *, lenient: bool = False) -> Table:
    """`lenient`: a few broken rows are marked as such, for a caller that skips them, and do not refuse the file."""
    table = _read(data, name, options)
    if not table.rows or not table.columns:
        raise InputError(f"{name} has a header but no rows." if table.columns else f"{name} is empty.")
    if table.broken and not (lenient and are_few(len(table.broken), len(table.rows))):
        raise InputError(next(iter(table.broken.values())))
    return table


def are_few(odd_rows: int, rows: int) -> bool:
    """Whether so few rows are unlike the rest that they are slips, and the rest is still a fair sample."""
    return odd_rows <= max(rows / 50, rows >= 10)


def _read(packed: bytes, name: str, options: ImportOptions) -> Table:
    data, suffix, member = unpack(packed, name, options.sheet)
    if member:
        data = unpack(data, name).data  # a workbook in an archive is measured too
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _from_grid(formats.workbook_grid(data, name, "" if member else options.sheet), name, options.header_row)
    if options.sheet and not member:
        raise InputError(f"{name} is neither a workbook nor a zip archive, so it has no sheets.", ("sheet",))
    if data.startswith(b"PAR1"):
        rows = enumerate(formats.parquet_records(data, name), 1)
        return replace(_from_records((Record(number, row) for number, row in rows), [], name), parquet=data)
    text, notes = decode(data, name, options.encoding)
    table = _from_text(unfenced(text), name, suffix, options)
    return replace(table, notes=notes + table.notes)


def _from_text(text: str, name: str, suffix: str, options: ImportOptions) -> Table:
    if not options.separator:
        if suffix in (".json", ".jsonl", ".ndjson") or (suffix not in (".csv", ".tsv") and _JSON_START.match(text)):
            return _from_records(*json_records(text, name), name)
        if kind := _NOT_READ.get(suffix, "HTML or XML" if _MARKUP_START.match(text) else ""):
            raise InputError(f"{name} is {kind}, which the lab does not read. {SAVE_AS_CSV}")
    return _from_grid(text_grid(text, name, options.separator), name, options.header_row)


def _from_records(records: Iterable[Record], notes: list[str], name: str) -> Table:
    columns: dict[str, None] = {}
    found: dict[int, dict[str, Json]] = {}
    broken = {}
    for number, value, problem in records:
        if problem or (fields := fields_of(value)) is None:
            broken[len(found)] = problem or f"Row {number} of {name} is {quoted(value)}, not an object or a text."
            fields = {"unread": value}
        found[number] = fields
        if not fields.keys() <= columns.keys() or len(found) % 1000 == 0:
            columns.update(dict.fromkeys(fields))
            formats.check_size(name, len(found), len(columns))
    formats.check_size(name, len(found), len(columns))
    rows = [list(map(fields.get, columns)) for fields in found.values()]
    return Table(name, list(columns), rows, list(found), notes, broken=broken)


def _from_grid(grid: formats.Grid, name: str, header_row: int | None) -> Table:
    filled = {number: row for number, row in enumerate(grid.rows, 1) if any(map(str.strip, row))}
    if not filled:
        return Table(name, [], [], [])
    formats.check_size(name, len(filled) - 1, max(map(len, filled.values())))
    top, named, start, notes = find_header(filled, name, grid.header_row if header_row is None else header_row)
    body = {number: row for number, row in filled.items() if number >= start and not (named and row == filled[top])}
    header = filled[top] if named else [""] * Counter(map(len, body.values())).most_common(1)[0][0]
    if not grid.separator:  # only a separator can be in the wrong place
        header = header + [""] * (max(map(len, filled.values())) - len(header))
    broken = _square(name, body, len(header), grid.separator)
    used = [
        index for index, cell in enumerate(header) if cell.strip() or any(row[index].strip() for row in body.values())
    ]
    rows = list(body.values()) if len(used) == len(header) else [[row[i] for i in used] for row in body.values()]
    columns = distinct([header[index].strip() or f"column {index + 1}" for index in used])
    typed = [header[index] for index in used]
    return Table(name, columns, rows, list(body), [*grid.notes, *notes], typed, broken, grid.separator)


def _square(name: str, body: dict[int, list[str]], width: int, separator: str) -> dict[int, str]:
    """Make the rows equally long. One with too many cells keeps the rest in its last, and is reported as broken."""
    broken = {}
    for index, (number, row) in enumerate(body.items()):
        if len(row) == width:
            continue
        if any(map(str.strip, row[width:])):
            fix = "Put quotes around a text that holds the separator, or choose another separator (--separator)."
            broken[index] = f"Row {number} of {name} has {len(row)} cells, but the table has {width} columns. {fix}"
            row[width - 1 :] = [separator.join(row[width - 1 :])]
        row[:] = row[:width] + [""] * (width - len(row))
    return broken


def distinct(names: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    result: dict[str, None] = {}
    for name in names:
        numbered = name
        while numbered in result:
            seen[name] += 1
            numbered = f"{name} ({seen[name] + 1})"
        result[numbered] = None
    return list(result)
