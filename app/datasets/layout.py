"""What each column of a table is used for: as the user says, or else on the evidence of its name and cells."""

from dataclasses import dataclass, field

from . import names
from .candidates import NEARLY_EMPTY, Unclear
from .columns import Column, Columns
from .dates import read_times
from .label_columns import guess_labels, is_verdict
from .labels import is_by_name
from .names import fold
from .options import NONE, ImportOptions, Names
from .text_columns import given_text, guess_text

_MAX_TAG_VALUES = 300  # past that, a column such as "source" names rows and does not group them


@dataclass
class Layout:
    text: list[Column] = field(default_factory=list)
    labels: list[Column] = field(default_factory=list)
    questions: Column | None = None  # where each row brings its own
    keyed: bool = False  # whether a label cell is an object, by question name
    verdict: Column | None = None  # says of each row whether its label was accepted
    date: Column | None = None
    tags: list[Column] = field(default_factory=list)
    id: Column | None = None
    unclear: Unclear | None = None


def choose_layout(columns: Columns, options: ImportOptions) -> Layout:
    """What is unclear is left empty and reported in the layout, so that a preview can show the rest."""
    layout = Layout(questions=_holding_objects(columns, "questions"), id=columns.find(*names.ID_NAMES))
    has_questions = bool(options.questions or layout.questions)
    needed = not (has_questions or options.questions_optional)
    keyed = _holding_objects(columns, "expected", "gold", "labels", "references") if has_questions else None
    if options.label_column and not _is_none(options.label_column, columns):
        layout.labels = columns.named(options.label_column, "label_column")
    elif keyed and not options.label_column:
        layout.labels = [keyed]
    try:
        state = columns.find("state", "text") if layout.questions or keyed else None
        layout.text = given_text(columns, options) or ([state] if state else guess_text(columns, layout.labels, needed))
        if not options.label_column and not layout.labels:
            taken = [*layout.text, *filter(None, [layout.questions])]
            layout.labels = guess_labels(columns, taken, options, needed)
    except Unclear as unclear:
        layout.unclear = unclear
    layout.keyed = has_questions and len(layout.labels) == 1 and _is_keyed(layout.labels[0], keyed)
    used = [*layout.text, *layout.labels]
    layout.verdict = next((column for column in columns if is_verdict(column) and column not in used), None)
    layout.date = _date(columns, options.date_column)
    tags = (column for name in names.TAG_NAMES if (column := columns.find(name)) and column not in used)
    layout.tags = [column for column in tags if len(set(column.texts)) <= _MAX_TAG_VALUES]
    return layout


def unread_texts(columns: Columns, layout: Layout) -> list[Column]:
    """The columns of prose that models are not shown."""
    used = [*layout.text, *layout.labels, *filter(None, [layout.questions])]
    others = columns.apart_from(used)
    return [column for column in others if column.holds_prose and column.filled > NEARLY_EMPTY]


def _is_none(given: Names, columns: Columns) -> bool:
    return isinstance(given, str) and fold(given) == NONE and not columns.find(given)


def _holding_objects(columns: Columns, *candidates: str) -> Column | None:
    found = filter(None, map(columns.find, candidates))
    return next((column for column in found if {text[:1] for text in column.texts} == {"{"}), None)


def _is_keyed(column: Column, keyed: Column | None) -> bool:
    return column is keyed or any(map(is_by_name, column.sample))


def _date(columns: Columns, given: str) -> Column | None:
    """When a row was written: not when it was changed, is due, or when its writer was born."""
    if given:
        return None if _is_none(given, columns) else columns.require(given, "date_column")

    def rank(column: Column) -> int:
        return min(names.DATE_NAMES.index(word) if word in names.DATE_NAMES else 99 for word in [*column.words, ""])

    other = {"updated", "modified", "due", "resolved", "closed", "birth", "dob", "expiry", "user", "account"}
    found = [column for column in columns if column.filled > 0.5 and other.isdisjoint(column.words)]
    dated = (c for c in found if c.holds_dates or (rank(c) < 99 and c.holds_numbers and all(read_times(c.texts[:30]))))
    return min(dated, key=rank, default=None)
