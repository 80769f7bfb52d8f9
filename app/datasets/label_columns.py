"""Which columns hold the right answers."""

from collections.abc import Mapping
from itertools import chain, groupby

from ..decisions import RUN_LIMITS, Question
from . import names
from .candidates import CERTAIN, FAMILIAR, FLAGGED, HINTED, NEARLY_EMPTY, POSSIBLE, Scored, ask, clear_best
from .columns import Column, Columns
from .labels import OUTCOMES, cell_labels, is_flags, read_labels
from .matching import Matcher, question_name
from .names import fold, number
from .options import ImportOptions

_WIDE_TABLE = 4  # with more columns, one that merely could be the labels is too likely to be something else
_FLAG_WORDS = ("is", "has", "needs", "contains", "requires")
_VERDICTS = {"accept", "reject", "ignore"}


def guess_labels(columns: Columns, taken: list[Column], options: ImportOptions, needed: bool) -> list[Column]:
    """`needed`: whether the questions must be made from labels. If not, it takes more to believe that there are any."""
    free = columns.apart_from(taken)
    scores = {column: score for column in free if (score := label_score(column, columns)) >= 0}
    if options.questions and (answering := _answering(free, scores, options.questions, len(columns))):
        return answering
    scored = _grouped(columns, scores)
    least = FLAGGED if not needed else HINTED if len(columns) > _WIDE_TABLE else POSSIBLE
    is_alone = len(scored) == 1 and not any(column.holds_numbers for column in scored[0].columns)
    if best := clear_best(scored, POSSIBLE if needed and is_alone else least):
        return best
    if scored and (needed or max(each.score for each in scored) >= least):
        raise ask(columns, "label_column", scored)
    return []


def label_score(column: Column, columns: Columns) -> float:
    """Below 0 for a column whose cells cannot be labels, and 0 for one that is only offered."""
    if column.holds_dates or is_verdict(column) or (column.parent and any(map(is_flags, column.parent.sample[:1]))):
        return -1
    if column.holds_objects and not all(map(is_flags, column.sample)):
        return -1
    by_name = _label_name_score(column)
    if len(columns) == 2 and column.key in names.TOPIC_NAMES and not column.holds_prose:
        return by_name
    if by_name < CERTAIN and not _could_be_labels(column, lenient=by_name >= FLAGGED or len(columns) == 2):
        return -1
    if by_name >= CERTAIN and not column.sample:
        return POSSIBLE  # it says that the file has no labels, so it outweighs a column that merely could
    if column.filled < NEARLY_EMPTY:  # a file that is being labelled looks like this, so a plain name still counts
        return by_name - 4 if column.key in names.LABEL_NAMES + names.TOPIC_NAMES else 0
    return POSSIBLE if len(columns) == 2 and column.key in names.TAG_NAMES else by_name


def _label_name_score(column: Column) -> float:
    parts = [word for word in column.words if word not in ("id", "ids")]
    is_id = len(parts) < len(column.words)
    if not names.METADATA_WORDS.isdisjoint(parts):
        return 0
    if column.holds_votes:  # beside the answer, a labelling tool keeps much about how it was given
        answers = ("value", "choices", "label", "labels", *names.TOPIC_NAMES, *names.VOTE_WORDS)
        return CERTAIN if column.words[-1] in answers else 0
    if column.key in names.LABEL_NAMES:
        return CERTAIN
    familiar = [word for word in parts if word in names.LABEL_NAMES + names.TOPIC_NAMES]
    if familiar and (parts[-1] in ("label", "labels", "gold") or (len(familiar) > 1 and parts[0] in names.LABEL_NAMES)):
        return CERTAIN - 1 - is_id
    if is_id:
        return 0
    if familiar:
        return FAMILIAR if column.key in names.TOPIC_NAMES else HINTED
    return FLAGGED if column.name.endswith("?") or (parts and parts[0] in _FLAG_WORDS) else POSSIBLE


def _could_be_labels(column: Column, lenient: bool) -> bool:
    """Short values that repeat. `lenient`: other evidence is strong, so in a small file they need not repeat."""
    if not column.sample or column.mean_words > 12 or (column.mean_words > 4 and column.holds_prose and not lenient):
        return False
    counts = read_labels(column, column.sample, [0] * len(column.sample), (), keep=False).counts
    if column.holds_numbers and len(counts) > (RUN_LIMITS.options if lenient else 12):
        return False
    if any(len(label) > 5 and (number(label) or 0) % 1 for label in counts):  # a measurement
        return False
    repeats = len(counts) < 0.75 * sum(counts.values())
    small = lenient and len(column.sample) < 30 and (column.mean_words <= 3 or len(column.sample) < 3)
    return (2 <= len(counts) <= RUN_LIMITS.options or (lenient and len(counts) > 1)) and (repeats or small)


def _grouped(columns: Columns, scores: dict[Column, float]) -> list[Scored]:
    """A run of 0/1 columns is one candidate, and so are the fields of one object of labels."""

    def kind(column: Column) -> object:
        if scores.get(column, 0) > 0 and column.parent and column.parent.key in names.LABEL_NAMES:
            return column.parent
        is_flag = bool(column.texts) and not column.holds_objects and {*map(fold, {*column.texts})} <= OUTCOMES.keys()
        return "flags" if is_flag and 0 < _label_name_score(column) < CERTAIN else column

    scored = []
    for _, run in groupby(columns, kind):
        if group := [column for column in run if column in scores]:
            scored.append(Scored(max(*map(scores.__getitem__, group), HINTED * (len(group) > 2)), group))
    return [each for each in scored if not any(_numbers_for(each, other) for other in scored[:50])]


def _numbers_for(codes: Scored, other: Scored) -> bool:
    """Whether one column only numbers the words of another, as `label` does those of `label_text`."""
    numbers, worded = codes.columns[0], other.columns[0]
    if min(codes.score, other.score) < HINTED or not numbers.holds_numbers or worded.holds_numbers:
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
    fitting = [column for column in usable if (any_column or scores.get(column, 0) >= FAMILIAR) and fits(column)]
    return clear_best([Scored(scores.get(column, 0), [column]) for column in fitting], 0)


def is_verdict(column: Column) -> bool:
    return column.key == "answer" and bool(column.texts) and _VERDICTS.issuperset(map(fold, column.texts))
