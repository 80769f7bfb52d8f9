"""The rows of a JSON file, wherever in it they are."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from ..decisions import Json, read_json, write_json
from ..errors import InputError, quoted
from .files import MAX_BYTES, lines_of, too_large
from .formats import check_size
from .names import KNOWN_NAMES, MAX_NAME_CHARS, fold, listed, words

_SPLITS = {"train", "training", "test", "val", "valid", "validation", "dev"}
_EXAMPLES = ("examples", "patterns", "utterances", "phrases", "training_phrases")


class Record(NamedTuple):
    number: int
    value: Json
    problem: str = ""  # for a line that is not JSON, whose text is then the value


def json_records(text: str, name: str) -> tuple[Iterable[Record], list[str]]:
    """From JSON Lines or from one document, with a note on any rows that were passed over."""
    lines = ((number, line.strip()) for number, line in enumerate(lines_of(text), 1))
    content = ((number, line) for number, line in lines if line and not line.startswith(("#", "//")))
    start = list(islice(content, 3))
    # No document but JSON Lines starts with a line that is a whole value, or has two in a row without a comma.
    whole = [not _record(number, line, name).problem for number, line in start] if len(start) > 1 else [False]
    if whole[0] or whole[1:] == [True, True]:
        return _sharing_questions(_record(number, line, name) for number, line in chain(start, content)), []
    if not start:
        return [], []
    rows, notes = _rows_of(read_json(start[0][1] if len(start) == 1 else text, name, nan=True), name)
    return (Record(number, row) for number, row in enumerate(_with_examples_as_rows(rows, name), 1)), notes


def _record(number: int, line: str, name: str) -> Record:
    try:
        return Record(number, read_json(line, f"Row {number} of {name}", nan=True))
    except InputError as error:
        return Record(number, line, str(error))


def _sharing_questions(records: Iterable[Record]) -> Iterator[Record]:
    """Rows often spell out the same questions, and those are most of the file. One copy of them is kept."""
    seen: dict[str, Json] = {}
    for record in records:
        if isinstance(record.value, dict) and isinstance(questions := record.value.get("questions"), dict):
            record.value["questions"] = seen.setdefault(repr(questions), questions)
        yield record


def _with_examples_as_rows(rows: list[Json], name: str) -> Iterator[Json]:
    """A chat bot's file has an object for each label, with the list of its examples. Each example is a row."""
    repeated = 0
    for row in rows:
        keys = _EXAMPLES if isinstance(row, dict) and not row.keys() & {"text", "state"} else ()
        if key := next((key for key in keys if _is_list_of_texts(row.get(key))), None):
            shared = {field: cell for field, cell in row.items() if field != key}
            if (repeated := repeated + len(row[key]) * len(write_json(shared))) > MAX_BYTES:
                raise too_large(name)
            yield from ({"text": example} | shared for example in row[key])
        else:
            yield row


def _is_list_of_texts(cell: Json) -> bool:
    return isinstance(cell, list) and bool(cell) and all(isinstance(item, str) for item in cell)


def fields_of(row: Json) -> dict[str, Json] | None:
    """A row by column name, or None for what cannot be a row."""
    if isinstance(row, list):
        return {f"column {place}": cell for place, cell in enumerate(row, 1)}
    return {"text": row} if isinstance(row, str) else row if isinstance(row, dict) else None


def _rows_of(document: Json, name: str) -> tuple[list[Json], list[str]]:
    if isinstance(document, list):
        return document, []
    if not isinstance(document, dict) or "state" in document or isinstance(document.get("text"), str):
        return [document], []
    if rows := _from_data_frame(document, name):
        return rows, []
    if not (lists := dict(_lists_in(document))):
        return _by_id(document) or [document], []
    largest = max(lists.values(), key=lambda rows: (not isinstance(rows[0], str), len(rows)))
    shape = _shape(largest[0])
    alike = {key: rows for key, rows in lists.items() if _shape(rows[0]) == shape}
    others = [quoted(key) for key, rows in lists.items() if key not in alike and not isinstance(rows[0], str)]
    notes = [f"Read the rows under {listed(map(quoted, alike))}, and not under {listed(others)}."] if others else []
    if len(alike) == 1:
        return largest, notes
    column = "split" if _SPLITS.intersection(words(" ".join(alike))) else "group"
    return [{column: key} | (fields_of(row) or {}) for key, rows in alike.items() for row in rows], notes


def _from_data_frame(document: dict[str, Json], name: str) -> list[Json]:
    """A table stored column by column, or with its column names apart, as pandas and R write one."""
    names, data, columns = document.get("columns"), document.get("data"), list(document.values())
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]
    if all(isinstance(column, dict) and all(map(str.isdecimal, column)) for column in columns):
        indexes = dict.fromkeys(chain.from_iterable(columns))
        check_size(name, len(indexes), len(columns))
        return [{key: column[index] for key, column in document.items() if index in column} for index in indexes]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        has_scalars = any(column and not isinstance(column[0], dict | list) for column in columns)
        if has_scalars and len(columns) > 1 and len(KNOWN_NAMES.intersection(map(fold, document))) >= len(columns) / 3:
            return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return []


def _lists_in(document: dict[str, Json], path: str = "") -> Iterator[tuple[str, list[Json]]]:
    if _by_id(document) and not all(isinstance(cell, list) for row in document.values() for cell in row.values()):
        return
    for key, value in document.items():
        if len(path) + len(key) > MAX_NAME_CHARS:
            continue
        if isinstance(value, dict):
            yield from _lists_in(value, f"{path}{key}.")
        elif isinstance(value, list) and value and fields_of(value[0]):
            yield path + key, value


def _by_id(document: dict[str, Json]) -> list[Json]:
    """An object of objects with the same fields is a table whose keys are ids."""
    rows = list(document.values())
    is_table = len(rows) > 1 and all(isinstance(row, dict) and row.keys() & rows[0].keys() for row in rows)
    return [{"id": key} | row for key, row in document.items()] if is_table else []


def _shape(row: Json) -> frozenset[str]:
    return frozenset(fields_of(row) or ())
