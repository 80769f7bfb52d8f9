"""The cells of a text file: CSV in any dialect, or lines that start with their label."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal

from ..errors import InputError, quoted, unknown
from .files import MAX_BYTES, lines_of
from .formats import Grid, capped, check_size
from .names import KNOWN_NAMES, fold, rows_listed

_ONE_COLUMN = "\uffff"  # csv needs a separator even where there is none
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " ", "none": _ONE_COLUMN}
_SEPARATOR_LINE = re.compile(r'"?sep=([\t;|,])"?[ \t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_CHARS = 4_000_000
_SAMPLE_ROWS = 200
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?:\s*,(?=\s))?")
_CODE_THEN_TEXT = re.compile(r"(-?\d{1,3}|[A-Z]{2,}:\w+) +[^\s,;|][^\t]*")


def text_grid(text: str, name: str, separator: str = "") -> Grid:
    separator = _SEPARATORS.get(separator.lower(), separator)
    if len(separator) > 1 or separator in ('"', "'", "\r", "\n"):
        raise InputError(unknown("separator", separator, _SEPARATORS), ("separator",))
    if declared := _SEPARATOR_LINE.match(text):
        text, separator = text[declared.end() :], separator or declared[1]
    start = list(islice(filter(str.strip, lines_of(text[:_SAMPLE_CHARS])), _SAMPLE_ROWS))
    if not start:
        return Grid([])
    if not separator and _FASTTEXT_LABEL.match(start[0]):
        return Grid(list(map(_fasttext_row, capped(lines_of(text), name))), header_row=0)
    if separator == " " or (not separator and _start_with_codes(start)):
        return Grid([line.strip().split(" ", 1) for line in capped(lines_of(text), name)])
    return _csv_grid(text, name, separator)


def _fasttext_row(line: str) -> list[str]:
    return [";".join(_FASTTEXT_LABEL.findall(line)), _FASTTEXT_LABEL.sub("", line).strip()]


def _start_with_codes(lines: list[str]) -> bool:
    matches = list(map(_CODE_THEN_TEXT.fullmatch, lines))
    return len(matches) > 3 and all(matches) and len({match[1] for match in matches if match}) <= len(matches) / 2


def _csv_grid(text: str, name: str, given: str) -> Grid:
    csv.field_size_limit(MAX_BYTES)
    sample = text[:_SAMPLE_CHARS].replace("\0", " ")  # to CleverCSV, NUL is the escape character when there is none
    separator, notes = given or _best_dialect(sample, "\t,;|", '"')[0], []
    if not given and separator != "\t" and _is_list_of_texts(_rows(sample, separator, '"', strict=False)):
        notes.append(f"Each line is one text, although some hold {quoted(separator)} (--separator).")
        separator = _ONE_COLUMN
    _, quote = _best_dialect(sample, separator, _possible_quotes(sample, separator))
    rows = _split(text, name, separator, quote)
    if separator == "\t" and (joined := [at for at, row in enumerate(rows, 1) if any(map(_holds_rows, row))]):
        notes.append(f"A quoted cell holds tabs and line breaks, so stray quotes may join rows: {rows_listed(joined)}.")
    return Grid(rows, tuple(notes), separator)


def _best_dialect(sample: str, separators: str, quotes: Sequence[str]) -> tuple[str, str]:
    """The separator and quote whose rows CleverCSV scores as most alike; the first wins a tie.

    Its own detection also tries each separator with no quoting, and so takes the lines of a long cell for rows.
    """
    from clevercsv.detect_pattern import pattern_score
    from clevercsv.dialect import SimpleDialect

    dialects = {(sign, quote): SimpleDialect(sign, quote, "") for sign in separators for quote in quotes}
    return max(dialects, key=lambda pair: pattern_score(sample, dialects[pair], eps=0))


def _possible_quotes(sample: str, separator: str) -> list[str]:
    def opens_a_cell(quote: str) -> bool:
        return bool(re.search(f"{quote}(?<![^{re.escape(separator)}\r\n].)", sample))

    if not opens_a_cell('"'):
        return ["'", '"'] if opens_a_cell("'") else ['"']
    # Many programs write TSV with no quoting, and then every line is a row.
    lines = filter(str.strip, lines_of(sample[sample.find("\t") :]))
    return ['"', ""] if separator == "\t" and sample[0] != '"' and all("\t" in line for line in lines) else ['"']


def _holds_rows(cell: str) -> bool:
    return "\t" in cell and "\n" in cell


def _rows(text: str, separator: str, quote: str, strict: bool = True) -> Iterator[list[str]]:
    first_line = next(lines_of(text[:_SAMPLE_CHARS].lstrip()), "")
    spaced = 0 < first_line.count(separator) == first_line.count(f"{separator} ")  # typed by hand, as: a, "b"
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    lines = io.StringIO(text, newline="")
    return csv.reader(
        lines, delimiter=separator, quotechar=quote or None, quoting=quoting, skipinitialspace=spaced, strict=strict
    )


def _split(text: str, name: str, separator: str, quote: str) -> list[list[str]]:
    check_size(name, cells=text.count(separator))
    rows: list[list[str]] = []
    try:
        rows.extend(capped(_rows(text, separator, quote), name))
    except csv.Error:
        if quote == "'" or separator in ("\t", _ONE_COLUMN):  # there, a quote may be only part of a text
            return _split(text, name, separator, '"' if quote == "'" else "")
        fix = 'Put the whole cell in quotes, and write each quote inside it as "".'
        raise InputError(f"Row {len(rows) + 1} of {name} has a quote that does not end with its cell. {fix}") from None
    return rows


def _is_list_of_texts(rows: Iterable[list[str]]) -> bool:
    """Whether the separators are only the punctuation of some lines, under a header of one name or none."""
    start = list(islice(filter(None, rows), _SAMPLE_ROWS))
    if start and KNOWN_NAMES.intersection(map(fold, start[0])):
        return len(start[0]) == 1 and not any(KNOWN_NAMES & {*map(fold, row)} for row in start[1:5])
    widths = [len(row) for row in start[len(start) // 2 :]]
    return widths.count(1) > len(widths) / 4
