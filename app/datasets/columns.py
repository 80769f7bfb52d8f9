"""Which column holds what: as the user says, or else as the names and the contents suggest."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..decisions import RUN_LIMITS, Json, Question, as_text
from .labels import Matcher, label_text
from .names import ID_NAMES, LABEL_NAMES, TAG_NAMES, TEXT_NAMES, fold
from .options import ImportOptions, Names
from .tables import Table

NO_LABELS = "none"
_SAMPLE_ROWS = 1000
_MAX_TAG_VALUES = 300  # past that, a column such as "source" names rows and does not group them
_FAMILIAR_NAME_WEIGHT = 4  # a column named "text" beats one with longer cells, but "state" loses to real prose


@dataclass(frozen=True)
class Layout:
    """Indexes of columns."""

    text: int
    label: int | None
    questions: int | None
    keyed: bool  # whether a label cell is an object, by question name
    tags: tuple[int, ...]
    id: int | None

    @property
    def native(self) -> bool:
        return self.keyed or self.questions is not None


def choose_layout(table: Table, options: ImportOptions) -> Layout:
    questions = _holding_objects(table, "questions")
    keyed = _holding_objects(table, "expected", "gold", "labels", "references")
    label = _named_label(table, _first(options.label_column)) if options.label_column else keyed
    if options.fields or options.text_column:
        text = table.require(_first(options.fields or options.text_column))
    elif (questions, keyed) != (None, None):
        text = table.require("state") if (found := table.find("state", "text")) is None else found
    else:
        text = _likeliest_text(table, label)
    if label is None and not options.label_column:
        label = _named_like_labels(table, text, options.questions)
        if label is None and questions is None:
            label = _likeliest_label(table, text, options.questions)
    tags = [index for name in TAG_NAMES if (index := table.find(name)) is not None and index not in (text, label)]
    tags = [index for index in tags if len(set(map(as_text, _sample(table, index)))) <= _MAX_TAG_VALUES]
    return Layout(text, label, questions, keyed is not None and label == keyed, tuple(tags), table.find(*ID_NAMES))


def _first(names: Names) -> str:
    return names if isinstance(names, str) else names[0]


def _sample(table: Table, column: int) -> list[Json]:
    """Filled cells from all over the column, since files are often sorted."""
    cells = [row[column] for row in table.rows if row[column] != ""]
    return cells[:: len(cells) // _SAMPLE_ROWS + 1]


def _holding_objects(table: Table, *names: str) -> int | None:
    for name in names:
        if (index := table.find(name)) is not None and any(as_text(cell)[:1] == "{" for cell in _sample(table, index)):
            return index
    return None


def _named_label(table: Table, name: str) -> int | None:
    return table.find(name) if fold(name) == NO_LABELS else table.require(name)


def _likeliest_text(table: Table, label: int | None) -> int:
    def weight(index: int) -> float:
        name, cells = fold(table.columns[index]), set(map(as_text, _sample(table, index)))
        if index == label or name in ID_NAMES + LABEL_NAMES:
            return -1
        if name == "text":
            return float("inf")
        length = sum(map(len, cells)) / min(len(table.rows), _SAMPLE_ROWS)
        return length * (_FAMILIAR_NAME_WEIGHT if name in TEXT_NAMES else 1)

    return max(range(len(table.columns)), key=weight)


def _named_like_labels(table: Table, text: int, questions: Mapping[str, Question] | None) -> int | None:
    named = (table.find(name) for name in (*(questions or ()), *LABEL_NAMES))
    return next((index for index in named if index is not None and index != text and _sample(table, index)), None)


def _likeliest_label(table: Table, text: int, questions: Mapping[str, Question] | None) -> int | None:
    others = [index for index, name in enumerate(table.columns) if index != text and fold(name) not in ID_NAMES]
    others.sort(key=lambda index: fold(table.columns[index]) not in TAG_NAMES)
    return next((index for index in reversed(others) if _could_be_labels(table, index, questions)), None)


def _could_be_labels(table: Table, column: int, questions: Mapping[str, Question] | None) -> bool:
    texts = list(map(label_text, _sample(table, column)))
    if questions:
        matcher = Matcher(next(iter(questions.values())))
        only_choice = [question.type for question in questions.values()] == ["choice"]  # any flag reads as yes or no
        fitting = sum(matcher.find(text) is not None for text in texts)
        return (only_choice or len(table.columns) == 2) and len(questions) == 1 and fitting > len(texts) / 2
    distinct = len(set(map(fold, texts)))
    return 2 <= distinct <= RUN_LIMITS.options and (distinct < 0.75 * len(texts) or len(table.columns) == 2)
