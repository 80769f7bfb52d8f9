"""Which columns make the state."""

from ..errors import InputError, quoted
from . import names
from .candidates import CERTAIN, DOUBTFUL, FAMILIAR, HINTED, NEARLY_EMPTY, POSSIBLE, Scored, ask, clear_best
from .columns import Column, Columns
from .label_columns import label_score
from .names import listed
from .options import ImportOptions

_NARROW_TABLE = 3  # with so few columns, short texts under an unknown name need no question


def given_text(columns: Columns, options: ImportOptions) -> list[Column]:
    given = columns.named(options.text_column, "text_column") if options.text_column else []
    is_object = len(given) == 1 and given[0].holds_objects
    if not options.fields or (len(given) == len(options.fields) and not is_object):
        return given
    if given and not is_object:
        fields = listed(map(quoted, options.fields), 12)
        raise InputError(f"The state has the fields {fields}. Name a column for each, in order.", ("text_column",))
    prefix = f"{given[0].name}." if given else ""
    return [columns.require(prefix + name, "text_column") for name in options.fields]


def guess_text(columns: Columns, labels: list[Column], needs_labels: bool) -> list[Column]:
    free = columns.apart_from([*labels, *_possible_answers(columns, needs_labels and not labels)])
    scores = {column: score for column in free if (score := _text_score(column)) > 0}
    scores = {column: score for column, score in scores.items() if scores.keys().isdisjoint(column.ancestors)}
    if together := _belonging_together(list(scores)):
        return together
    if max(scores.values(), default=0) < POSSIBLE:
        if empty := [column for column in free if column.key in names.TEXT_NAMES and not column.sample]:
            return empty[:1]
        if scores and len(columns) <= _NARROW_TABLE:
            return [max(scores, key=lambda column: len("".join(set(column.texts))))]
        scores = {column: scores.get(column, 0) for column in free if column.sample}
    scored = [Scored(score, [column]) for column, score in scores.items()]
    if len(scored) < 2:
        return list(scores) or columns[:1]
    if best := clear_best(scored, POSSIBLE):
        return best
    raise ask(columns, "text_column", scored)


def _possible_answers(columns: Columns, needs_labels: bool) -> list[Column]:
    """The state must not hold these. An object's `priority` is part of it, unless the labels can be nowhere else."""
    scores = {column: score for column in columns if (score := label_score(column, columns)) >= HINTED}
    only_inside = needs_labels and all(column.parent for column in scores)
    return [
        column
        for column, score in scores.items()
        if only_inside or not column.parent or score > FAMILIAR or column.key == "assistant"
    ]


def _text_score(column: Column) -> float:
    familiar = column.key in names.TEXT_NAMES + names.HEADING_NAMES and not (column.key == "user" and not column.parent)
    if column.holds_objects:  # only a whole conversation, or an object that is named as a text is
        return FAMILIAR if familiar or column.key in ("messages", "conversation", "conversations") else 0
    if not column.holds_words or (column.holds_codes and column.key != "text") or column.holds_votes:
        return 0
    repeats = len(column.texts) > 2 and len(set(column.texts)) < 0.6 * len(column.texts)
    if column.key == "text" and not (column.parent and repeats):
        return CERTAIN
    if (repeats and column.mean_words <= 3) or (len(set(column.texts)) == 1 < len(column.texts)):
        return 0
    hinted = any(word in names.BODY_NAMES + names.HEADING_NAMES + ("comment", "sentence") for word in column.words)
    if column.words[-1:] and column.words[-1] in names.REPLY_NAMES:
        return DOUBTFUL
    score = FAMILIAR if familiar else HINTED if hinted and column.mean_words > 3 else POSSIBLE
    if column.mean_words <= 3 and not familiar:
        return DOUBTFUL
    is_weak = column.mean_words <= 3 or repeats or column.filled < NEARLY_EMPTY
    return min(score, POSSIBLE + 1) if is_weak else score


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
    prose = [column for column in columns if column.holds_prose]
    return prose if len(prose) > 1 and not any(column.named for column in prose) else []
