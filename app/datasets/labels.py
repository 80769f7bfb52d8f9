"""The labels in a column's cells: one or several a row, and none where a mark says that it is missing."""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain

from ..decisions import Json, as_text, to_json
from ..errors import InputError, quoted
from .columns import Column
from .names import fold, listed, names, number, rows_listed
from .tables import are_few

Row = tuple[str, ...] | None  # None has no label; an empty tuple says that none of several labels applies

OUTCOMES = {
    **dict.fromkeys(names("true yes y t 1 ja wahr oui vrai sí si verdadero"), "true"),
    **dict.fromkeys(names("false no n f 0 nein falsch non faux falso"), "false"),
}
# Numbers are levels only under such a name: under "label" they are usually the ids of classes.
GRADED = re.compile("rating|star|score|priority|severity|urgency|level|grade|risk|satisfaction|bewertung")
_MISSING = names(
    r"n/a na n.a. nan inf null <na> <null> (null) (blank) \N - – — -- ? tbd unlabeled unlabelled "
    "#n/a #nv #div/0! #value! #wert! #ref! #name? #num! #null!"
)
_PREFIX = re.compile(r"__label__|(?:equals|i?contains|starts-with):\s*")  # of fastText, and of promptfoo's assertions
_SEPARATORS = ";|#\n,+"
_MAX_LIST_CHARS = 5000


@dataclass
class Labels:
    """A column's labels, row by row."""

    column: Column
    rows: list[Row]
    several: bool = False  # whether each label is a yes-or-no question of its own
    notes: list[str] = field(default_factory=list)

    @cached_property
    def counts(self) -> dict[str, int]:
        return count_labels(chain.from_iterable(filter(None, self.rows)))

    @cached_property
    def folded(self) -> dict[tuple[str, ...], set[str]]:
        return {row: set(map(fold, row)) for row in set(self.rows) if row is not None}


def read_labels(column: Column, cells: list[Json], numbers: list[int], known: Collection[str], keep: bool) -> Labels:
    """`known` are folded labels to be taken as they stand, and `keep` says the same of every mark for missing."""
    labels = Labels(column, cell_labels(column, cells))
    if column.holds_votes:
        votes = zip(numbers, cells, labels.rows, strict=True)
        if tied := [at for at, cell, row in votes if cell and row is None and isinstance(cell, list)]:
            labels.notes.append(f"No label, as no answer has a majority: {rows_listed(tied)}.")
    if separator := _separator(column, set(filter(None, labels.rows)), known):
        labels.rows = [row and _split(row, separator) for row in labels.rows]
    if not keep:
        _drop_missing(labels, known)
    _settle_several(labels, numbers)
    return labels


def cell_labels(column: Column, cells: Iterable[Json]) -> list[Row]:
    read = _majority if column.holds_votes else _labels_in
    return [_labels_in_text(cell) if isinstance(cell, str) else read(cell) for cell in cells]


def label_text(cell: Json) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, (int, float)):
        return str(cell).lower().removesuffix(".0")
    if isinstance(cell, list) and len(cell) < 2:
        return label_text(cell[0]) if cell else ""
    return as_text(cell)


def _labels_in(cell: Json) -> Row:
    if isinstance(cell, str):
        return _labels_in_text(cell)
    if isinstance(cell, list):
        return tuple(dict.fromkeys(chain.from_iterable(_labels_in(item) or () for item in cell)))
    if isinstance(cell, dict) and is_flags(cell):
        return tuple(name for name, value in cell.items() if value)
    if isinstance(cell, dict) and len(cell) == 1:  # as {"choices": [...]}
        return _labels_in(*cell.values())
    return None if cell is None or cell == {} else (label_text(cell),)


@lru_cache(maxsize=4096)
def _labels_in_text(cell: str) -> Row:
    text = cell.strip()
    if text[:1] + text[-1:] in ("[]", "{}") and len(text) < _MAX_LIST_CHARS:  # a list that was saved in a CSV
        try:
            return _labels_in(to_json(ast.literal_eval(text), "It"))
        except (InputError, ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    text = text[prefix.end() :] if (prefix := _PREFIX.match(text)) else text
    return (text,) if text else None


def is_flags(cell: Json) -> bool:
    """Whether it is an object that says 0 or 1 of each label, as spaCy's `cats` does."""
    return isinstance(cell, dict) and bool(cell) and all(value in (0, 1, None) for value in cell.values())


def is_by_name(cell: Json) -> bool:
    """Whether it is an object of labels, by their questions' names."""
    return isinstance(cell, dict) and not is_flags(cell)


def has_several(row: Row) -> bool:
    return row is not None and len(row) > 1 and len({*map(fold, row)}) > 1


def _majority(cell: Json) -> Row:
    if not isinstance(cell, list):
        return _labels_in(cell)
    votes = Counter(tuple(sorted(row)) for row in map(_labels_in, cell) if row is not None)
    return next((row for row, count in votes.items() if count > votes.total() / 2), None)


def _separator(column: Column, rows: set[tuple[str, ...]], known: Collection[str]) -> str:
    """The sign that joins labels in a cell. It is one only if what it joins also occurs apart."""
    texts = {text for row in rows for text in row}
    if GRADED.search(column.name.lower()) and all(number(text) is not None for text in texts if text[0].isdigit()):
        return ""  # 2,5 is a rating
    for sign in _SEPARATORS:
        cut = (
            frozenset(map(fold, _split((text,), sign))) for text in texts if sign in text and fold(text) not in known
        )
        if not (joined := {parts for parts in cut if len(parts) > 1}):
            continue
        alone = {fold(text) for text in texts if sign not in text} | set(known)
        uses = Counter(chain.from_iterable(joined))
        apart = [part for part, count in uses.items() if count > 1 or part in alone]
        if len(apart) > len(uses) / 2 or (sign in ";#" and all(parts & alone for parts in joined)):
            return sign
    return ""


def _split(row: tuple[str, ...], sign: str) -> tuple[str, ...]:
    if not any(sign in text for text in row):
        return row
    return tuple(dict.fromkeys(part.strip() for text in row for part in text.split(sign) if part.strip()))


def _drop_missing(labels: Labels, known: Collection[str]) -> None:
    counts = Counter(chain.from_iterable(filter(None, labels.rows)))
    folded = {text: fold(text) for text in counts}
    marks = set(_MISSING)
    if {"+", "-"} <= set(folded.values()):
        marks.remove("-")
    rest = set(folded.values()) - marks - {"none"}
    words = {text for text in counts if folded[text] in rest and number(folded[text]) is None}
    if GRADED.search(labels.column.name.lower()) and are_few(sum(counts[text] for text in words), counts.total()):
        marks.update(map(fold, words))  # a stray word does not turn a scale into a choice
        rest -= marks
    if rest and (rest <= OUTCOMES.keys() or all(number(text) is not None for text in rest)):
        marks.add("none")  # among words it is a label, and among numbers it is Python's
    if len(rest) > 3 and all(text.isdecimal() for text in rest - {"-1"}):
        marks.add("-1")  # but -1, 0 and 1 are a scale
    if missing := {text for text in counts if folded[text] in marks and folded[text] not in known}:
        dropped = (
            row if not row or missing.isdisjoint(row) else tuple(t for t in row if t not in missing) or None
            for row in labels.rows
        )
        labels.rows = list(dropped)
        found = listed(f"{quoted(text)} ({counts[text]:,}×)" for text in sorted(missing))
        fix = "They can be kept as labels (--keep-missing)."
        labels.notes.append(f"In {quoted(labels.column.name)}, taken to mean no label: {found}. {fix}")


def _settle_several(labels: Labels, numbers: list[int]) -> None:
    """A few rows with two labels do not turn a choice into yes-or-no questions."""
    crowded = [index for index, row in enumerate(labels.rows) if has_several(row)]
    says_none = () in labels.rows and (
        len({*labels.rows} - {None, ()}) == 1 or any(map(is_flags, labels.column.sample))
    )
    labelled = len(labels.rows) - labels.rows.count(None)
    labels.several = says_none or (bool(crowded) and (labelled < 50 or not are_few(len(crowded), labelled)))
    if crowded and not labels.several:
        for index in crowded:
            labels.rows[index] = None
        rows = rows_listed([numbers[index] for index in crowded])
        labels.notes.append(
            f"No label, for having several in {quoted(labels.column.name)} where the rest have one: {rows}."
        )


def count_labels(texts: Iterable[str]) -> dict[str, int]:
    """Each label once, in its commonest spelling. The order is alphabetical, so that the order of rows is nothing."""
    counts = Counter(filter(None, texts))
    styles: Counter[tuple[bool, ...]] = Counter()
    spellings: dict[str, list[str]] = {}
    for text, count in counts.items():
        styles[_style(text)] += count
        spellings.setdefault(fold(text), []).append(text)
    all_numbers = all(number(folded) is not None for folded in spellings)

    def usual(texts: list[str]) -> str:
        if all_numbers:
            return fold(texts[0])
        best = min(texts, key=lambda text: (-counts[text], -styles[_style(text)], len(text), text))
        return " ".join(unicodedata.normalize("NFC", best).split())

    return {usual(texts): sum(counts[text] for text in texts) for _, texts in sorted(spellings.items())}


def _style(text: str) -> tuple[bool, ...]:
    return text.islower(), text.isupper(), text.istitle()


def typo_notes(counts: dict[str, int]) -> list[str]:
    """Labels that are one letter from a commoner one, and those that are used only once."""
    seen: dict[tuple[str, ...], str] = {}
    alike: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: -counts[label]):
        codes = re.findall(r"\d+|(?<![^\W_])\w(?![^\W_])|[+#]|-$", label.lower())  # "tier 1" and "tier 2" are no slip
        letters = re.sub(r"[\W_]", "", fold(label))[:80]
        for cut in range(len(letters) + 1) if len(letters) > 3 else ():
            if (first := seen.setdefault((letters[:cut] + letters[cut + 1 :], *codes), label)) != label:
                alike.setdefault(label, first)
    pairs = (f"{quoted(label)} ({counts[label]:,}×) resembles {quoted(other)}" for label, other in alike.items())
    notes = [f"Perhaps mistyped: {listed(pairs)}."] if alike else []
    rare = [quoted(label) for label, count in counts.items() if count == 1 and label not in alike]
    if 0 < len(rare) < len(counts) / 2:
        notes.append(f"Used only once, so perhaps mistyped: {listed(rare)}.")
    if max(counts.values()) == 1:
        notes.append("No two rows have the same label, so this may be the wrong column (--label-column).")
    return notes
