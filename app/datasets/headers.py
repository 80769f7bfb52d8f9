"""Which row of a spreadsheet names the columns, if any does."""

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from ..errors import InputError
from .dates import is_date
from .names import KNOWN_NAMES, fold, number, rows_listed

Rows = list[list[str]]
_HEADER_ROWS = 20  # how far down a header is looked for
_SAMPLE_ROWS = 200
_COLUMN_TYPE = re.compile(r"d|c|s|t|discrete|continuous|string|time|str|int|float|bool")
_COLUMN_ROLE = re.compile(r'(class|meta|ignore|weight|\w+=\w+)( |$)|\{"ImportId":')


class TableStart(NamedTuple):
    number: int  # of the table's first row
    is_header: bool
    first_data: int  # the number of the first row that can hold data
    notes: list[str]


def find_header(filled: dict[int, list[str]], name: str, given: int | None) -> TableStart:
    """`filled` has the rows that hold anything, by number. `given` is the header's number, or 0 for none."""
    if given is not None:
        if given and given not in filled:
            raise InputError(f"Row {given} of {name} is empty, so it cannot be the header.", ("header_row",))
        return TableStart(given, given > 0, given + 1, [])
    rows = [list(map(str.strip, row)) for row in islice(filled.values(), _SAMPLE_ROWS)]
    position = _top_position(rows)
    top = next(islice(filled, position, None))
    notes = [f"The table starts in row {top}; what is above it is left out."] if position else []
    if _is_data(rows[position], rows[position + 1 :]):
        notes.append(f"Row {top} looks like data, so the columns have no names (--header-row).")
        return TableStart(top, False, top, notes)
    if about := list(islice(filled, position + 1, position + 1 + _rows_about_columns(rows[position + 1 :]))):
        notes.append(f"Left out for describing the columns: {rows_listed(about)}.")
    return TableStart(top, True, max([top, *about]) + 1, notes)


def _rows_about_columns(below: Rows) -> int:
    """Some programs, such as Qualtrics and Orange, put the columns' types and roles under their names."""
    first, second = ([cell for cell in row if cell] for row in [*below[:2], [], []][:2])
    if second and all(map(_COLUMN_ROLE.match, second)) and len(below) > 2 and not _repeats(below[1], below[2:]):
        return 2
    return int(len(first) > 1 and all(map(_COLUMN_TYPE.fullmatch, first)) and max(map(len, first)) > 1)


def _top_position(rows: Rows) -> int:
    """The row with the most familiar column names, or else the first that is as wide as the table."""
    widths = [len(row) - row.count("") for row in rows]
    usual = max(Counter(widths).most_common(1)[0][0], min(2, max(widths)))

    def rank(position: int) -> tuple[bool, int, bool, bool]:
        row, width = rows[position], widths[position]
        is_detail = row[0].endswith(":") and not row[-1].endswith(":")  # "Exported:", then a date
        unnamed_index = position == 0 and row[0] == "" and width == usual - 1  # as pandas writes a table
        return width >= min(2, usual), _familiar(row, rows), not is_detail, width >= usual or unnamed_index

    best = max(range(min(len(rows), _HEADER_ROWS)), key=rank)
    # With no header, the first rows may only lack a label or a text, and are not a title.
    return 0 if best and _is_data(rows[best], rows[best + 1 :]) and _repeats(rows[0], rows[best:]) else best


def _familiar(row: list[str], rows: Rows) -> int:
    """How many of its cells are familiar names. A label can be "question" too, but comes again or stands by prose."""
    others = [other for other in rows if other != row]
    names = [(index, cell) for index, cell in enumerate(row) if fold(cell) in KNOWN_NAMES]
    count = sum(all(other[index : index + 1] != [cell] for other in others) for index, cell in names)
    return 0 if count == 1 and row != rows[0] and any(_is_prose(cell) or is_date(cell) for cell in row) else count


def _is_prose(cell: str) -> bool:
    return cell.count(" ") > 2


def _repeats(row: list[str], rows: Rows) -> bool:
    """Labels come again in their column; a column's name does not."""
    others = (other for other in rows if other != row)
    return any(a == b != "" for other in others for a, b in zip(row, other, strict=False))


def _is_data(row: list[str], below: Rows) -> bool:
    if row[0] in ("", "0") and len(row) > 1 and row[1:] == [str(n + (row[0] == "0")) for n in range(len(row) - 1)]:
        return False  # pandas numbers columns that have no names
    if _familiar(row, [row, *below]) or _heads_numbers(row, below):
        return False
    if len(row) == 1:
        return _is_prose(row[0])
    if _repeats(row, below):
        return True
    columns = [[other[index] for other in below if other[index:] and other[index]] for index in range(len(row))]
    return any(map(_is_prose, row)) and all(map(_is_like, row, columns))


def _heads_numbers(row: list[str], below: Rows) -> bool:
    """Whether a word stands above a column of numbers or dates."""

    def is_value(cell: str) -> bool:
        return number(cell) is not None or is_date(cell)

    columns = ([other[index] for other in below[:20] if other[index:] and other[index]] for index in range(len(row)))
    pairs = zip(row, columns, strict=True)
    return any(cell and len(column) > 2 and not is_value(cell) and all(map(is_value, column)) for cell, column in pairs)


def _is_like(cell: str, column: list[str]) -> bool:
    """Whether a cell could be one of its column's: prose among prose, or a word in the same letter case."""
    styles = {(_is_prose(other), not _is_prose(other) and other.islower()) for other in column}
    return not (cell and column) or (_is_prose(cell), not _is_prose(cell) and cell.islower()) in styles
