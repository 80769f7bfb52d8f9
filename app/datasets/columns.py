"""The columns that can be chosen: a table's own, and those inside its nested cells, under dotted names."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from ..decisions import Json, as_text
from ..errors import InputError, unknown
from .dates import is_date
from .formats import MAX_COLUMNS, check_size
from .names import MAX_NAME_CHARS, VOTE_WORDS, fold, number, words
from .options import Names
from .tables import Table

_SAMPLE_ROWS = 1000
_MAX_KEYS = 255  # an object with more is a value, such as counts by word, and not a group of columns
_SPEAKERS = {"human": "user", "gpt": "assistant", "model": "assistant", "bot": "assistant"}
_NAMING_KEYS = ("from_name", "question_name")  # an item of a list that has one is the answer to that question
_UNFINISHED = ("discarded", "draft")
_CODE = re.compile(r"[\w.:/@#?=&%+~-]*[\d/@][\w.:/@#?=&%+~-]*", re.ASCII)  # an id, an address or a path
_WIDE_LETTER = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")  # of scripts that put no spaces between words


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cell: Callable[[int], Json]  # by a row's index; nested cells are only worked out for columns that are used
    length: int
    sample: list[Json]  # filled cells from all over the column, since files are often sorted
    filled: float  # the share of rows
    parent: "Column | None" = None
    named: bool = True

    @cached_property
    def cells(self) -> list[Json]:
        return list(map(self.cell, range(self.length)))

    @cached_property
    def texts(self) -> list[str]:
        return [as_text(cell).strip() for cell in self.sample]

    @cached_property
    def words(self) -> list[str]:
        return words(self.name) if self.named else []

    @property
    def last_name(self) -> str:
        return self.name.removeprefix(f"{self.parent.name}.") if self.parent else self.name

    @cached_property
    def key(self) -> str:
        """For comparing with familiar names."""
        return fold(self.last_name)

    @cached_property
    def mean_words(self) -> float:
        some = _spread(self.texts, 100)
        text = " ".join(text[:500] for text in some)
        return (len(text.split()) + len(_WIDE_LETTER.findall(text)) / 2) / max(1, len(some))

    @cached_property
    def holds_dates(self) -> bool:
        return self._mostly(is_date)

    @cached_property
    def holds_numbers(self) -> bool:
        return self._mostly(lambda text: number(text) is not None or text.isdecimal())

    @cached_property
    def holds_codes(self) -> bool:
        return self._mostly(lambda text: len(text) < 500 and _CODE.fullmatch(text))

    @property
    def holds_words(self) -> bool:
        return bool(self.sample) and not (self.holds_dates or self.holds_numbers)

    @cached_property
    def holds_prose(self) -> bool:
        varies = len(set(self.texts)) > len(self.texts) / 5
        return self.mean_words > 3 and varies and self.holds_words and not self.holds_objects

    @cached_property
    def holds_objects(self) -> bool:
        return any(isinstance(cell, dict) or _is_list_of_objects(cell) for cell in self.sample)

    @cached_property
    def holds_votes(self) -> bool:
        """Whether a list in a cell has one answer for each person who labelled the row."""
        return bool(VOTE_WORDS.intersection(self.words)) and any(isinstance(cell, list) for cell in self.sample)

    @cached_property
    def ancestors(self) -> list["Column"]:
        return [self.parent, *self.parent.ancestors] if self.parent else []

    def _mostly(self, test: Callable[[str], object]) -> bool:
        some = _spread(self.texts, 30)
        return sum(bool(test(text)) for text in some) > 0.7 * len(some)


class Columns(list[Column]):
    def __init__(self, table: Table) -> None:
        self.table = table
        for column in _own_columns(table):
            self.extend(islice(_with_inner(column), MAX_COLUMNS + 1))
            check_size(table.name, columns=len(self))

    def inside(self, parent: Column) -> list[Column]:
        return [column for column in self if column.parent is parent]

    def apart_from(self, others: Iterable[Column]) -> list[Column]:
        """The columns that are none of the others, hold none of them, and lie within none."""
        taken = set(others)
        holding = taken.union(*(column.ancestors for column in taken))
        return [column for column in self if column not in holding and taken.isdisjoint(column.ancestors)]

    def find(self, *names: str) -> Column | None:
        """The column with the first of these names, whatever its letter case and spacing."""
        return next(
            (found for name in names if (found := self._by_name.get(name) or self._by_name.get(fold(name)))), None
        )

    def require(self, name: str, option: str) -> Column:
        """The end of a dotted name is enough, where only one column has it."""
        inner = [column for column in self if fold(column.name).endswith(f".{fold(name)}")]
        if found := self.find(name) or (inner[0] if len(inner) == 1 else None):
            return found
        problem = unknown("column", name, (column.name for column in inner or self))
        raise InputError(f"{self.table.name}: {problem}", (option,))

    def named(self, names: Names, option: str) -> list[Column]:
        if isinstance(names, str):  # a column's own name may hold a comma
            names = [names] if self.find(names) else [name.strip() for name in names.split(",") if name.strip()]
        return list(dict.fromkeys(self.require(name, option) for name in names))

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {fold(column.name): column for column in self[::-1]} | {column.name: column for column in self[::-1]}


def is_blank(cell: Json) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell is None or cell == [] or cell == {}


def _spread(cells: list[Json], most: int) -> list[Json]:
    return cells[:: len(cells) // most + 1]


def _own_columns(table: Table) -> Iterator[Column]:
    """Short cells under a name that is repeated, as Jira exports labels, are one column of lists."""
    header = table.columns if table.header is None else list(map(str.strip, table.header))
    groups: dict[str | int, list[Column]] = {}
    for index, name in enumerate(table.columns):
        cells = table.column(index)
        for row in table.broken:
            cells[row] = None
        named = bool(header[index]) and not re.fullmatch(r"column \d+|\d+", name)
        groups.setdefault(header[index] or index, []).append(_column(name, cells, named))
    for group in groups.values():
        if len(group) == 1 or any(column.mean_words > 3 for column in group):
            yield from group
        else:
            rows = zip(*(column.cells for column in group), strict=True)
            yield _column(group[0].name, [[cell for cell in row if not is_blank(cell)] or None for row in rows], True)


def _column(name: str, cells: list[Json], named: bool) -> Column:
    filled = [cell for cell in cells if cell or cell == 0]
    sample = [cell for cell in _spread(filled, _SAMPLE_ROWS) if not is_blank(cell)]
    return Column(name, cells.__getitem__, len(cells), sample, len(filled) / len(cells), named=named)


def _with_inner(column: Column) -> Iterator[Column]:
    yield column
    if column.holds_objects and column.name != "questions" and len(column.name) <= MAX_NAME_CHARS:
        opened = list(map(_opened, column.sample))
        keys = dict.fromkeys(chain.from_iterable(map(_keys, opened)))
        for key in keys if len(keys) <= _MAX_KEYS else ():
            yield from _with_inner(_inner(column, opened, key))


def _inner(parent: Column, opened: list[Json], key: str) -> Column:
    def read(row: int) -> Json:
        return _field(_opened(parent.cell(row)), key)

    sample = [found for cell in opened if not is_blank(found := _field(cell, key))]
    return Column(
        f"{parent.name}.{key}", read, parent.length, sample, parent.filled * len(sample) / len(opened), parent
    )


def _keys(opened: Json) -> Iterable[str]:
    if isinstance(opened, dict):
        return opened
    return chain.from_iterable(map(_keys, opened)) if _is_list_of_objects(opened) else ()


def _field(opened: Json, key: str) -> Json:
    """From a list of objects, the list of their fields."""
    if isinstance(opened, dict):
        return opened.get(key)
    if isinstance(opened, list):
        return [found for item in opened if (found := _field(item, key)) is not None] or None
    return None


def _is_list_of_objects(cell: Json) -> bool:
    return isinstance(cell, list) and bool(cell) and (isinstance(cell[0], dict) or _is_list_of_objects(cell[0]))


def _opened(cell: Json) -> Json:
    """A list whose items name themselves, as the turns of a chat or the answers on a form do, as an object."""
    if not _is_list_of_objects(cell):
        return cell
    if not all(isinstance(item, dict) for item in cell):
        return list(map(_opened, cell))
    if all("role" in item or ("from" in item and "value" in item) for item in cell):
        return _chat(cell)
    for key in _NAMING_KEYS:
        if all(key in item for item in cell):
            return {as_text(item[key]): {name: item[name] for name in item if name != key} for item in cell}
    return [item for item in cell if not item.get("was_cancelled") and item.get("status") not in _UNFINISHED]


def _chat(messages: list[dict[str, Json]]) -> dict[str, str]:
    """`assistant` is the closing reply, and `user` all that was said before it."""
    speakers = (as_text(message.get("role", message.get("from"))) for message in messages)
    said = (_said(message.get("content", message.get("value"))) for message in messages)
    turns = [(_SPEAKERS.get(speaker, speaker), text) for speaker, text in zip(speakers, said, strict=True)]
    parts = {"assistant": turns.pop()[1]} if turns[-1][0] == "assistant" else {}
    if system := [text for speaker, text in turns if speaker in ("system", "developer")]:
        parts["system"] = "\n".join(system)
    turns = [turn for turn in turns if turn[0] not in ("system", "developer")]
    return {"user": turns[0][1] if len(turns) == 1 else "\n".join(map(": ".join, turns))} | parts


def _said(content: Json) -> str:
    if isinstance(content, list):
        return "\n".join(as_text(part.get("text") if isinstance(part, dict) else part) for part in content)
    return as_text(content)
