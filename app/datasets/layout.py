"""Which columns hold the text, the labels and the dates: as the user says, or else on the evidence of names and cells.

Each column gets a score for a part. The best is taken if it leads clearly, and otherwise the user is asked.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Literal, NamedTuple

from ..decisions import RUN_LIMITS, Question
from ..errors import InputError, quoted
from . import names
from .columns import Column, Columns
from .dates import read_times
from .labels import OUTCOMES, cell_labels, is_flags, read_labels
from .matching import Matcher, question_name
from .names import fold, listed, number
from .options import NONE, ImportOptions, Names

# Scores. What the name says counts most, once the cells allow the part at all.
_CERTAIN, _FAMILIAR, _HINTED, _FLAGGED, _POSSIBLE, _DOUBTFUL = 10, 7, 6, 5.5, 3, 1
_CLEAR_LEAD = 2
_NEARLY_EMPTY = 0.05
_WIDE_TABLE = 4  # with more columns, one that merely could be the labels is too likely to be something else
_MAX_TAG_VALUES = 300  # past that, a column such as "source" names rows and does not group them
_MAX_CANDIDATES = 8
_FLAG_WORDS = ("is", "has", "needs", "contains", "requires")
_VERDICTS = {"accept", "reject", "ignore"}

Part = Literal["text_column", "label_column"]


@dataclass(frozen=True)
class Candidate:
    columns: list[str]
    values: list[str]  # a few of its cells


class Unclear(InputError):
    """The file does not show which columns to use. `place` is the option that would settle it."""

    def __init__(self, message: str, part: Part, candidates: list[Candidate]) -> None:
        super().__init__(message, (part,))
        self.part, self.candidates = part, candidates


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


class _Scored(NamedTuple):
    score: float
    columns: list[Column]


def choose_layout(columns: Columns, options: ImportOptions) -> Layout:
    """What is unclear is left empty and reported in the layout, so that a preview can show the rest."""
    layout = Layout(questions=_holding_objects(columns, "questions"), id=columns.find(*names.ID_NAMES))
    has_questions = bool(options.questions or layout.questions)
    keyed = _holding_objects(columns, "expected", "gold", "labels", "references") if has_questions else None
    if options.label_column and not _is_none(options.label_column, columns):
        layout.labels = columns.named(options.label_column, "label_column")
    elif keyed and not options.label_column:
        layout.labels = [keyed]
    try:
        layout.text = _given_text(columns, options) or _guess_text(columns, layout, keyed)
        if not options.label_column and not layout.labels:
            layout.labels = _guess_labels(columns, layout, options)
    except Unclear as unclear:
        layout.unclear = unclear
    layout.keyed = has_questions and len(layout.labels) == 1 and _is_keyed(layout.labels[0], keyed)
    used = [*layout.text, *layout.labels]
    layout.verdict = next((column for column in columns if _is_verdict(column) and column not in used), None)
    layout.date = _date(columns, options.date_column)
    tags = (column for name in names.TAG_NAMES if (column := columns.find(name)) and column not in used)
    layout.tags = [column for column in tags if len(set(column.texts)) <= _MAX_TAG_VALUES]
    return layout


def unread_texts(columns: Columns, layout: Layout) -> list[Column]:
    """The columns of prose that models are not shown."""
    used = [*layout.text, *layout.labels, *filter(None, [layout.questions])]
    others = (column for column in columns if not any(column.is_within(other) for other in used))
    return [column for column in others if _is_prose(column) and column.filled > _NEARLY_EMPTY]


def _is_none(given: Names, columns: Columns) -> bool:
    return isinstance(given, str) and fold(given) == NONE and not columns.find(given)


def _holding_objects(columns: Columns, *candidates: str) -> Column | None:
    found = filter(None, map(columns.find, candidates))
    return next((column for column in found if {text[:1] for text in column.texts} == {"{"}), None)


def _is_keyed(column: Column, keyed: Column | None) -> bool:
    return column is keyed or any(isinstance(cell, dict) and not is_flags(cell) for cell in column.sample)


def _is_verdict(column: Column) -> bool:
    return column.key == "answer" and bool(column.texts) and _VERDICTS.issuperset(map(fold, column.texts))


def _clear_best(scored: list[_Scored], least: float) -> list[Column]:
    """Nothing, unless the best has that score and no rival."""
    best, second = [*sorted(scored, key=lambda each: -each.score), _Scored(-9, []), _Scored(-9, [])][:2]
    return best.columns if best.score >= least and best.score - second.score >= _CLEAR_LEAD else []


def _ask(columns: Columns, part: Part, scored: list[_Scored]) -> Unclear:
    ranked = sorted(scored, key=lambda each: -each.score)[:_MAX_CANDIDATES]
    candidates = [Candidate([column.name for column in each.columns], _examples(each.columns[0])) for each in ranked]
    lines = (
        f"\n  {listed(each.columns)}: {', '.join(quoted(text, 40) for text in each.values)}" for each in candidates
    )
    first = ",".join(candidates[0].columns)
    example = f"--{part.replace('_', '-')} " + (
        first if first.replace(",", "_").replace(".", "_").isidentifier() else f'"{first}"'
    )
    what, more = ("the text", "") if part == "text_column" else ("the right answers", ", or none")
    message = (
        f"Which column of {columns.table.name} holds {what}?{''.join(lines)}\nChoose one, or several{more} ({example})."
    )
    return Unclear(message, part, candidates)


def _examples(column: Column) -> list[str]:
    rows = Counter(", ".join(row) for row in cell_labels(column, column.sample) if row)
    return [text[:80] for text, _ in rows.most_common(2 if _is_prose(column) else 4)]


# The text


def _given_text(columns: Columns, options: ImportOptions) -> list[Column]:
    given = columns.named(options.text_column, "text_column") if options.text_column else []
    if not options.fields or len(given) == len(options.fields) > 1:
        return given
    if len(given) == len(options.fields) and not given[0].holds_objects:
        return given
    if given and not given[0].holds_objects:
        problem = (
            f"The state has the fields {listed(map(quoted, options.fields), 12)}. Name a column for each, in order."
        )
        raise InputError(problem, ("text_column",))
    prefix = f"{given[0].name}." if given else ""
    return [columns.require(prefix + name, "text_column") for name in options.fields]


def _guess_text(columns: Columns, layout: Layout, keyed: Column | None) -> list[Column]:
    if (layout.questions or keyed) and (state := columns.find("state", "text")):
        return [state]
    answers = [*layout.labels, *(column for column in columns if _label_score(column, columns) >= _HINTED)]
    free = [
        column for column in columns if not any(each.is_within(column) or column.is_within(each) for each in answers)
    ]
    scores = {column: score for column in free if (score := _text_score(column)) > 0}
    whole = [column for column, score in scores.items() if column.holds_objects]
    scores = {
        column: score
        for column, score in scores.items()
        if not any(column.parent and column.parent.is_within(each) for each in whole)
    }
    if together := _belonging_together(list(scores)):
        return together
    scored = [_Scored(score, [column]) for column, score in scores.items()]
    if best := _clear_best(scored, 0):
        return best
    if scored and max(scores.values()) <= _DOUBTFUL and len(columns) <= 2:
        return [max(scores, key=lambda column: len("".join(set(column.texts))))]
    if empty := [column for column in free if column.key in names.TEXT_NAMES and not column.sample and not scored]:
        return empty[:1]
    offered = scored or [_Scored(0, [column]) for column in free if column.sample]
    if len(offered) > 1:
        raise _ask(columns, "text_column", offered)
    return offered[0].columns if offered else columns[:1]


def _is_prose(column: Column) -> bool:
    return (
        _could_be_text(column)
        and not column.holds_objects
        and column.mean_words > 3
        and len({*column.texts}) > len(column.texts) / 5
    )


def _could_be_text(column: Column) -> bool:
    return bool(column.sample) and not (column.holds_dates or column.holds_numbers)


def _text_score(column: Column) -> float:
    familiar = column.key in names.TEXT_NAMES + names.HEADING_NAMES and not (column.key == "user" and not column.parent)
    if column.holds_objects:  # only a whole conversation, or an object that is named as a text is
        return _FAMILIAR if familiar or column.key in ("messages", "conversation", "conversations") else 0
    if not _could_be_text(column) or (column.holds_codes and column.key != "text") or column.holds_votes:
        return 0
    repeats = len(column.texts) > 2 and len(set(column.texts)) < 0.6 * len(column.texts)
    if column.key == "text" and not (column.parent and repeats):
        return _CERTAIN
    if (repeats and column.mean_words <= 3) or (len(set(column.texts)) == 1 < len(column.texts)):
        return 0
    hinted = any(word in names.BODY_NAMES + names.HEADING_NAMES + ("comment", "sentence") for word in column.words)
    if column.words[-1:] and column.words[-1] in names.REPLY_NAMES:
        return _DOUBTFUL
    score = _FAMILIAR if familiar else _HINTED if hinted and column.mean_words > 3 else _POSSIBLE
    if column.mean_words <= 3 and not familiar:
        return _DOUBTFUL
    is_weak = column.mean_words <= 3 or repeats or column.filled < _NEARLY_EMPTY
    return min(score, _POSSIBLE + 1) if is_weak else score


def _belonging_together(columns: list[Column]) -> list[Column]:
    """A premise and its hypothesis, a subject and its body, or all the prose of a table whose columns have no names."""
    by_key = {column.key: column for column in columns[::-1]}
    for pair in names.TEXT_PAIRS:
        if all(name in by_key for name in pair):
            return [by_key[name] for name in pair]

    def ending_in(familiar: tuple[str, ...]) -> list[Column]:
        ending = [column for column in columns if column.words[-1:] and column.words[-1] in familiar]
        return [column for column in columns if column.key in familiar] or ending

    headings = ending_in(names.HEADING_NAMES)
    bodies = [column for column in ending_in(names.BODY_NAMES) if column not in headings and not column.holds_codes]
    if len(headings) == len(bodies) == 1:
        return headings + bodies
    prose = [column for column in columns if _is_prose(column)]
    return prose if len(prose) > 1 and not any(column.named for column in prose) else []


# The labels


def _guess_labels(columns: Columns, layout: Layout, options: ImportOptions) -> list[Column]:
    taken = [*layout.text, *filter(None, [layout.questions])]
    free = [column for column in columns if not any(column.is_within(each) or each.is_within(column) for each in taken)]
    scores = {column: score for column in free if (score := _label_score(column, columns)) >= 0}
    if options.questions and (answering := _answering(free, scores, options.questions, len(columns))):
        return answering
    scored = _grouped(columns, scores)
    needed = not (options.questions or layout.questions or options.questions_optional)
    least = _FLAGGED if not needed else _HINTED if len(columns) > _WIDE_TABLE else _POSSIBLE
    is_alone = len(scored) == 1 and not any(column.holds_numbers for column in scored[0].columns)
    if best := _clear_best(scored, _POSSIBLE if needed and is_alone else least):
        return best
    if scored and (needed or max(each.score for each in scored) >= least):
        raise _ask(columns, "label_column", scored)
    return []


def _label_score(column: Column, columns: Columns) -> float:
    """Below 0 for a column whose cells cannot be labels, and 0 for one that is only offered."""
    if column.holds_dates or _is_verdict(column) or (column.parent and any(map(is_flags, column.parent.sample[:1]))):
        return -1
    if column.holds_objects and not all(map(is_flags, column.sample)):
        return -1
    by_name = _label_name_score(column)
    if len(columns) == 2 and column.key in names.TOPIC_NAMES and not _is_prose(column):
        return by_name
    if by_name < _CERTAIN and not _could_be_labels(column, lenient=by_name >= _FLAGGED or len(columns) == 2):
        return -1
    if by_name >= _CERTAIN and not column.sample:
        return _POSSIBLE  # it says that the file has no labels, so it outweighs a column that merely could
    if column.filled < _NEARLY_EMPTY:  # a file that is being labelled looks like this, so a plain name still counts
        return by_name - 4 if column.key in names.LABEL_NAMES + names.TOPIC_NAMES else 0
    return _POSSIBLE if len(columns) == 2 and column.key in names.TAG_NAMES else by_name


def _label_name_score(column: Column) -> float:
    parts = column.words
    if names.METADATA_WORDS.intersection(parts) - {"id", "ids"} or (
        {"score", "reason"} & {*parts[1:][-1:]} and len({*column.texts}) > 11
    ):
        return 0
    if column.key in names.LABEL_NAMES and not (column.key == "choices" and not column.holds_votes):
        return _CERTAIN
    if column.holds_votes or any(part in ("label", "labels", "gold", "expected") for part in parts):
        return _CERTAIN - 1 - (parts[-1] in ("id", "ids"))
    if "id" in parts or "ids" in parts:
        return 0
    if column.key in names.TOPIC_NAMES:
        return _FAMILIAR
    if any(part in names.LABEL_NAMES + names.TOPIC_NAMES for part in parts) and column.key != "choices":
        return _HINTED
    return _FLAGGED if column.name.endswith("?") or (parts and parts[0] in _FLAG_WORDS) else _POSSIBLE


def _could_be_labels(column: Column, lenient: bool) -> bool:
    """Short values that repeat. `lenient`: other evidence is strong, so in a small file they need not repeat."""
    if not column.sample or column.mean_words > 12 or (column.mean_words > 4 and _is_prose(column) and not lenient):
        return False
    counts = read_labels(column, column.sample, [0] * len(column.sample), (), keep=False).counts
    if column.holds_numbers and len(counts) > (RUN_LIMITS.options if lenient else 12):
        return False
    if any(len(label) > 5 and (number(label) or 0) % 1 for label in counts):  # a measurement
        return False
    repeats = len(counts) < 0.75 * sum(counts.values())
    small = lenient and len(column.sample) < 30 and (column.mean_words <= 3 or len(column.sample) < 3)
    return (2 <= len(counts) <= RUN_LIMITS.options or (lenient and len(counts) > 1)) and (repeats or small)


def _grouped(columns: Columns, scores: dict[Column, float]) -> list[_Scored]:
    """A run of 0/1 columns is one candidate, and so are the fields of one object of labels."""

    def kind(column: Column) -> object:
        if scores.get(column, 0) > 0 and column.parent and column.parent.key in names.LABEL_NAMES:
            return column.parent
        is_flag = bool(column.texts) and not column.holds_objects and {*map(fold, {*column.texts})} <= OUTCOMES.keys()
        return "flags" if is_flag and 0 < _label_name_score(column) < _CERTAIN else column

    scored = []
    for _, run in groupby(columns, kind):
        if group := [column for column in run if column in scores]:
            scored.append(_Scored(max(*map(scores.__getitem__, group), _HINTED * (len(group) > 2)), group))
    return [each for each in scored if not any(_numbers_for(each, other) for other in scored[:50])]


def _numbers_for(codes: _Scored, other: _Scored) -> bool:
    """Whether one column only numbers the words of another, as `label` does those of `label_text`."""
    numbers, worded = codes.columns[0], other.columns[0]
    if min(codes.score, other.score) < _HINTED or not numbers.holds_numbers or worded.holds_numbers:
        return False
    pairs = set(zip(cell_labels(numbers, numbers.cells), cell_labels(worded, worded.cells), strict=True))
    return len(codes.columns) == 1 and len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def _answering(
    free: list[Column], scores: dict[Column, float], questions: Mapping[str, Question], width: int
) -> list[Column]:
    """The columns that are named after the given questions, or else the one whose cells are a question's options."""
    usable = [column for column in free if column.sample and not column.holds_objects and scores.get(column) != 0]
    by_name = {fold(question_name(column)): column for column in usable[::-1] if column in scores}
    by_name |= {fold(column.name): column for column in free if column.sample}
    named = [by_name[fold(name)] for name in questions if fold(name) in by_name]
    if named or len(questions) > 1:
        return named
    [question] = questions.values()
    matcher = Matcher(question)

    def fits(column: Column) -> bool:
        labels = list(chain.from_iterable(filter(None, cell_labels(column, column.sample))))
        return sum(matcher.find(label) is not None for label in labels) > len(labels) / 2

    any_column = question.type == "choice" or width == 2  # any flag reads as yes or no, and any count as a level
    fitting = [column for column in usable if (any_column or scores.get(column, 0) >= _FAMILIAR) and fits(column)]
    return _clear_best([_Scored(scores.get(column, 0), [column]) for column in fitting], 0)


# The dates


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
