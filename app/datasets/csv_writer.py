"""Rows as CSV that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


def write_csv(rows: Iterable[Sequence[object]], separator: str = ",") -> Iterator[str]:
    """The file's text, in pieces."""
    yield "\N{BYTE ORDER MARK}"  # Excel reads UTF-8 only with it
    safe = ([_kept_as_text(cell) for cell in row] for row in rows)
    while chunk := list(islice(safe, 500)):
        csv.writer(text := io.StringIO(), delimiter=separator, quoting=csv.QUOTE_NONNUMERIC).writerows(chunk)
        yield text.getvalue()


def _kept_as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
