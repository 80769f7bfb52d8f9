"""Hashes by which a model recognises its training rows, whichever columns of them are read, under whatever names.

Checkpoints store these marks: never change one. Those of version 1 hold each state's `state_hash` alone.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from ..decisions import Json, as_text, prepare_state, read_json, state_hash, state_hashes
from ..errors import InputError
from .columns import Column, Columns
from .dataset import Dataset, Source

_IN_A_FIELD = state_hash("in a field")  # XORed with a value's hash, to tell it from a whole state's
_BLANK = state_hash("")
_LONG_BYTES = 16  # shorter values, such as a tier or a city, are equal by chance
_MANY_VALUES = 10  # a column with so many learnt texts is the one that was learnt, however short they are


class _Value(NamedTuple):
    path: str
    hash: int
    long: int  # its length, or 0 for a short one


def row_marks(learnt: Sequence[Json], others: Iterable[Json] = ()) -> frozenset[int]:
    """The marks of the `learnt` states. `others` are the rest of their file, which shows what texts are shared."""
    marks = {mark for state in learnt for mark in state_hashes(state)}
    marks |= {_shape_mark(shape) for shape in set(map(_shape, learnt))}
    if not (records := [state for state in learnt if not isinstance(state, str)]):
        return frozenset(marks)
    values, own_texts = _values_and_own_texts([*records, *others])
    values, own_texts = values[: len(records)], own_texts[: len(records)]
    marks |= {value.hash ^ _IN_A_FIELD for row in values for value in row}
    marks |= {max(texts, key=lambda text: text.long).hash for texts in own_texts if texts}
    marks |= set(map(_name_mark, {name for state in records if isinstance(state, dict) for name in state}))
    if 2 * sum(map(bool, own_texts)) < len(records):
        marks.add(_size_mark(Counter(map(len, values)).most_common(1)[0][0]))
    return frozenset(marks)


def file_marks(name: str, rows: int) -> set[int]:
    """For a model that could miss its rows, to know at least their file."""
    return {state_hash(["file", PurePath(name).stem]), state_hash(["rows", rows])}


def marked_states(marks: Set[int], states: Sequence[Json]) -> set[int]:
    """The indexes of those that the model has learnt, or may have."""
    found = _by_state(marks, states)
    return found | _by_values(marks, states, _other_shapes(marks, states))


def marked_cases(marks: Set[int], data: Dataset) -> set[int]:
    """As `marked_states`, with the help of the file's other columns."""
    states = [case.decision.state for case in data.cases]
    if not (source := data.source):
        return marked_states(marks, states)
    rows, columns = [source.rows[case.id] for case in data.cases], Columns(source.table)
    unlabelled = columns.apart_from(column for column in columns if column.name in source.label_columns)
    found = _by_state(marks, states) | _by_raw_state(marks, states, rows, columns, source)
    if other_shapes := _other_shapes(marks, states):
        as_learnt = _by_learnt_columns(marks, rows, unlabelled)
        found |= _by_values(marks, states, other_shapes) if as_learnt is None else as_learnt
    for column in unlabelled:
        if 2 * len(found) < len(rows) and any(not marks.isdisjoint(state_hashes(cell)) for cell in column.sample):
            cells = ((at, column.cells[row]) for at, row in enumerate(rows))
            in_column = _in_column(marks, [(at, _value(column.name, cell)) for at, cell in cells])
            # Where the state finds about as many, this column only quotes other rows, as "previous message" does.
            found |= in_column if len(in_column) > 2 * len(found) else set()
    return found


def _by_state(marks: Set[int], states: Sequence[Json]) -> set[int]:
    """Those that were learnt whole, or that hold a learnt state or a learnt row's own text."""
    found = {at for at, state in enumerate(states) if not marks.isdisjoint(state_hashes(state))}
    fields = defaultdict(list)
    for at, state in enumerate(states):
        for value in () if isinstance(state, str) else _values(state):
            fields[value.path].append((at, value))
    return found.union(*(_in_column(marks, cells) for cells in fields.values()))


def _in_column(marks: Set[int], cells: Sequence[tuple[int, _Value]]) -> set[int]:
    """A short value that rows share does not count: a tier may be spelt like a training text."""
    known = [(at, value) for at, value in cells if value.hash in marks and value.hash != _BLANK]
    copies = Counter(value.hash for _, value in known)
    return {at for at, value in known if value.long or copies[value.hash] == 1 or len(copies) >= _MANY_VALUES}


def _by_raw_state(
    marks: Set[int], states: Sequence[Json], rows: Sequence[int], columns: Columns, source: Source
) -> set[int]:
    """Version 1 hashed an object before its fields were cleaned up."""
    read = [columns.require(name, "text_column") for name in source.text_columns]
    found = set()
    for at, (state, row) in enumerate(zip(states, rows, strict=True)):
        if not isinstance(state, str):
            cells = [column.cells[row] for column in read]
            forms = [_parsed(cells[0]), dict(zip(state, cells, strict=False)) if isinstance(state, dict) else cells]
            found |= {at} if any(not isinstance(one, str) and state_hash(one) in marks for one in forms) else set()
    return found


def _parsed(cell: Json) -> Json:
    with suppress(InputError):
        return read_json(cell, "It") if isinstance(cell, str) and cell.startswith(("{", "[")) else cell
    return cell


def _by_learnt_columns(marks: Set[int], rows: Sequence[int], columns: Sequence[Column]) -> set[int] | None:
    """From the states as the model read them. None if the file does not have its columns, by name."""
    names = [(name, column) for column in columns for name in {column.name, column.last_name}]
    learnt = [(" ".join(name.split()), column) for name, column in names if _name_mark(name) in marks]
    if _shape_mark(_shape(dict(learnt))) not in marks or len(dict(learnt)) < len(learnt):
        return None
    states = ({name: prepare_state(column.cells[row]) for name, column in learnt} for row in rows)
    return {at for at, state in enumerate(states) if not marks.isdisjoint(state_hashes(state))}


def _by_values(marks: Set[int], states: Sequence[Json], asked: Collection[int]) -> set[int]:
    """Of the `asked`, those whose own text the model has seen. With no such text, seen values are all it can go by."""
    values, own_texts = _values_and_own_texts(states if asked else ())
    widest = max(map(len, values), default=0)
    learnt_size = next((size for size in range(1, widest + 1) if _size_mark(size) in marks), widest)

    def seen(some: Sequence[_Value]) -> int:
        return sum(value.hash ^ _IN_A_FIELD in marks for value in some)

    return {at for at in asked if seen(own_texts[at]) or seen(values[at]) >= max(1, min(len(values[at]), learnt_size))}


def _other_shapes(marks: Set[int], states: Sequence[Json]) -> list[int]:
    shapes = list(map(_shape, states))
    known = {shape for shape in set(shapes) if _shape_mark(shape) in marks}
    return [at for at, shape in enumerate(shapes) if shape not in known]


def _values_and_own_texts(states: Sequence[Json]) -> tuple[list[list[_Value]], list[list[_Value]]]:
    """By state. Its own texts are the long values that no other state has, copies of itself apart."""
    values = [list(_values(state)) for state in states]
    distinct = {frozenset(value.hash for value in row) for row in values}
    holders = Counter(value for row in distinct for value in row)
    return values, [[value for value in row if value.long and holders[value.hash] == 1] for row in values]


def _values(state: Json, path: str = "") -> Iterator[_Value]:
    if isinstance(state, dict):
        for name, inner in state.items():
            yield from _values(inner, f"{path}.{name}")
    elif isinstance(state, list):
        for inner in state:
            yield from _values(inner, path)
    else:
        yield _value(path, state)


def _value(path: str, cell: Json) -> _Value:
    text = as_text(cell).strip()
    is_long = len(text.encode()) >= _LONG_BYTES and any(map(str.isalpha, text))
    return _Value(path, state_hash(text), len(text) if is_long else 0)


def _shape(state: Json) -> tuple[str, ...] | str:
    return tuple(sorted(map(str.casefold, state))) if isinstance(state, dict) else type(state).__name__


def _shape_mark(shape: tuple[str, ...] | str) -> int:
    return state_hash(["shape", shape])


def _name_mark(name: str) -> int:
    return state_hash(["field", name])


def _size_mark(values: int) -> int:
    """Of a model whose rows are mostly numbers and categories."""
    return state_hash(["values in a row", values])
