"""The cells of a text file: CSV in any dialect, or lines that start with their label."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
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
_ESCAPED = re.compile(r'"[^"]*+(?:""[^"]*+)++"')
_QUOTED_NAMES = re.compile(r'"[^"\t\n]*"(\t"[^"\t\n]*")+[\r\n]')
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


def _csv_grid(text: str, name: str, separator: str) -> Grid:
    csv.field_size_limit(MAX_BYTES)
    sample = text[:_SAMPLE_CHARS]
    separator, notes = (separator, []) if separator else _choose_separator(sample)
    check_size(name, cells=text.count(separator))
    for quote in _quotes(text, sample, separator):
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(capped(_rows(text, separator, quote), name))
            break
    else:
        fix = 'Put the whole cell in quotes, and write each quote inside it as "".'
        raise InputError(f"Row {len(rows) + 1} of {name} has a quote that does not end with its cell. {fix}")
    if not quote:
        rows = [list(map(_unescaped, row)) for row in rows]
    elif separator == "\t" and (joined := [at for at, row in enumerate(rows, 1) if any(map(_holds_rows, row))]):
        notes.append(f"A quoted cell holds tabs and line breaks, so stray quotes may join rows: {rows_listed(joined)}.")
    return Grid(rows, tuple(notes), separator)


def _likeness(sample: str, separator: str, quote: str) -> float:
    """CleverCSV's score of how alike the rows are.

    Its own detection also tries each separator with no quoting, and so takes the lines of a long cell for rows.
    """
    from clevercsv.detect_pattern import pattern_score
    from clevercsv.dialect import SimpleDialect

    # To CleverCSV, NUL is the escape character when there is none.
    return pattern_score(sample.replace("\0", " "), SimpleDialect(separator, quote, ""), eps=0)


def _choose_separator(sample: str) -> tuple[str, list[str]]:
    """With a note, if it is in doubt. A sign that always has a space after it is more likely punctuation."""
    scores = {sign: _likeness(sample, sign, '"') / (1 + _is_spaced(sample, sign)) for sign in "\t,;|"}
    best, second, *_ = sorted(scores, key=lambda sign: -scores[sign])
    if best == "\t":
        return best, []
    if _is_list_of_texts(_rows(sample, best, '"', strict=False)):
        return _ONE_COLUMN, [f"Each line is one text, although some hold {quoted(best)} (--separator)."]
    doubt = f"The rows are split at {quoted(best)}, but {quoted(second)} fits as well (--separator)."
    return best, [doubt] * (scores[best] == scores[second])


def _is_spaced(text: str, separator: str) -> bool:
    return 0 < text.count(separator) == text.count(f"{separator} ")


def _quotes(text: str, sample: str, separator: str) -> list[str]:
    """The quote signs that the file may use, the likeliest first. "" is for none."""

    def opens_a_cell(quote: str) -> bool:
        return bool(re.search(f"{quote}(?<![^{re.escape(separator)}\r\n].)", text))

    if opens_a_cell('"'):
        possible = ['"', ""] if separator in ("\t", _ONE_COLUMN) and _may_be_unquoted(text, separator) else ['"']
    else:
        possible = ["'", '"'] if opens_a_cell("'") else ['"']
    return sorted(possible, key=lambda quote: -_likeness(sample, separator, quote)) if possible[1:] else possible


def _may_be_unquoted(text: str, separator: str) -> bool:
    """Many programs write TSV with no quoting. Then the header has none, and a line with a quote is a whole row."""
    with_quotes: Counter[int] = Counter()
    without: Counter[int] = Counter()
    for line in filter(str.strip, lines_of(text)):
        (with_quotes if '"' in line else without)[line.count(separator)] += 1
    usual = without.most_common(1)[0][0] if without else max(with_quotes)
    return min(with_quotes) >= usual and not _QUOTED_NAMES.match(text)


def _unescaped(cell: str) -> str:
    """Quotes around a cell are no part of it if all those inside are doubled."""
    return cell[1:-1].replace('""', '"') if _ESCAPED.fullmatch(cell) else cell


def _holds_rows(cell: str) -> bool:
    return "\t" in cell and "\n" in cell


def _rows(text: str, separator: str, quote: str, strict: bool = True) -> Iterator[list[str]]:
    first_line = next(lines_of(text[:_SAMPLE_CHARS].lstrip()), "")
    spaced = _is_spaced(first_line, separator)  # typed by hand, as: a, "b"
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    lines = io.StringIO(text, newline="")
    return csv.reader(
        lines, delimiter=separator, quotechar=quote or None, quoting=quoting, skipinitialspace=spaced, strict=strict
    )


def _is_list_of_texts(rows: Iterable[list[str]]) -> bool:
    """Whether the separators are only the punctuation of some lines, under a header of one name or none."""
    start = list(islice(filter(None, rows), _SAMPLE_ROWS))
    if start and KNOWN_NAMES.intersection(map(fold, start[0])):
        return len(start[0]) == 1 and not any(KNOWN_NAMES & {*map(fold, row)} for row in start[1:5])
    widths = [len(row) for row in start[len(start) // 2 :]]
    return widths.count(1) > len(widths) / 4
