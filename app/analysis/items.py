"""A run as columns. An item is one question of one case; items go in case order, then in question order.

The bytes of `Items.to_bytes` and `pack` are stored with runs: changing either needs a migration.
"""

import io
import json
import math
import struct
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..decisions import (
    MEASURES,
    Answer,
    Case,
    Limits,
    Measure,
    Question,
    QuestionType,
    Result,
    parse_questions,
    state_hash,
)
from .arrays import Flags, Floats, Ints
from .shapes import StateShape

UNLABELLED, OUT_OF_SCOPE = -1, -2  # in place of a reference
FAILED, PENDING = -1, -2  # in place of a choice
NO_LIMITS = Limits(*[sys.maxsize] * 4)  # for questions that have been checked before
_TRUNCATED, _FLAGGED = 1, 2
_CUT_SHORT = ("state", "instructions", "options")
_RECORD = struct.Struct("<hBdddfd")
_FIELDS = ("choice", "flags", *MEASURES, "level", "ms")
_DTYPE = np.dtype(list(zip(_FIELDS, ("<i2", "u1", "<f8", "<f8", "<f8", "<f4", "<f8"), strict=True)))
_COLUMNS = ("starts", "question", "reference", "high_stakes", "states", "tag_set", "shape", "time")


class QuestionInfo(NamedTuple):
    """One distinct question, with what statistics need of it at hand, so that opening a run parses none."""

    name: str
    type: QuestionType
    keys: Sequence[str]
    labels: Sequence[str]  # the user's own word for each key
    wire: str

    @classmethod
    def of(cls, name: str, question: Question) -> "QuestionInfo":
        labels = tuple(map(question.label, question.keys))
        return cls(name, question.type, question.keys, labels, json.dumps(question.wire()))


@dataclass(frozen=True, eq=False)
class Items:
    starts: Ints  # by case: its first item; then the number of items
    question: Ints  # by item: an index into `asked` and `questions`
    reference: Ints  # by item: the right option's index, UNLABELLED or OUT_OF_SCOPE
    high_stakes: Flags  # by item
    states: Ints  # by case: its state's hash
    tag_set: Ints  # by case: an index into `tag_sets`
    shape: Ints  # by case: an index into `shapes`
    time: Floats  # by case, or NaN
    asked: list[QuestionInfo]
    tag_sets: list[Sequence[str]]
    shapes: list[StateShape]
    out_of_scope: list[str]  # the labels that no option fits

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "Items":
        asked: dict[QuestionInfo, int] = {}
        tag_sets: dict[Sequence[str], int] = {}
        shapes: dict[StateShape, int] = {}
        shared = {id(case.decision.questions): case.decision.questions for case in cases}
        indexes = {
            key: [asked.setdefault(QuestionInfo.of(*pair), len(asked)) for pair in questions.items()]
            for key, questions in shared.items()
        }
        pairs = [(case, name) for case in cases for name in case.decision.questions]
        return cls(
            np.cumsum([0, *(len(case.decision.questions) for case in cases)]),
            np.array([index for case in cases for index in indexes[id(case.decision.questions)]], np.int32),
            np.array([_reference(case, name) for case, name in pairs], np.int16),
            np.array([name in case.high_stakes for case, name in pairs], bool),
            np.array([state_hash(case.decision.state) for case in cases], np.int64),
            np.array([tag_sets.setdefault(case.tags, len(tag_sets)) for case in cases], np.int32),
            np.array([shapes.setdefault(StateShape.of(case.decision.state), len(shapes)) for case in cases], np.int32),
            np.array([case.time for case in cases], float),
            list(asked),
            list(tag_sets),
            list(shapes),
            sorted({label for case in cases for label in case.out_of_scope.values()}),
        )

    def to_bytes(self) -> bytes:
        texts = np.frombuffer(json.dumps([self.asked, self.tag_sets, self.shapes, self.out_of_scope]).encode(), "u1")
        np.savez(buffer := io.BytesIO(), texts=texts, **{name: getattr(self, name) for name in _COLUMNS})
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Items":
        with np.load(io.BytesIO(data)) as stored:
            asked, tag_sets, shapes, out_of_scope = json.loads(stored["texts"].tobytes())
            columns = {name: stored[name] for name in _COLUMNS}
        return cls(
            **columns,
            asked=[QuestionInfo(*each) for each in asked],
            tag_sets=tag_sets,
            shapes=[StateShape(kind, *map(tuple, fields)) for kind, *fields in shapes],
            out_of_scope=out_of_scope,
        )

    def __len__(self) -> int:
        return len(self.question)

    @cached_property
    def questions(self) -> list[tuple[str, Question]]:
        parsed = (parse_questions({each.name: json.loads(each.wire)}, NO_LIMITS) for each in self.asked)
        return [pair for questions in parsed for pair in questions.items()]

    @cached_property
    def case(self) -> Ints:
        return np.repeat(np.arange(len(self.states)), np.diff(self.starts))

    @cached_property
    def cluster(self) -> Ints:
        """By item: a number for its state. Answers about one state are not independent, even in different rows."""
        return np.unique(self.states, return_inverse=True)[1][self.case]

    @cached_property
    def labelled(self) -> Flags:
        return np.not_equal(self.reference, UNLABELLED)

    @cached_property
    def in_scope(self) -> Flags:
        """Labelled with one of the options."""
        return np.greater_equal(self.reference, 0)

    @cached_property
    def option_counts(self) -> Ints:
        """By item."""
        return np.array([len(each.keys) for each in self.asked], int)[self.question]

    @cached_property
    def labels(self) -> dict[tuple[str, str], int]:
        """A number for each question name and option key, since cases may list the same options in other orders."""
        pairs = dict.fromkeys((each.name, key) for each in self.asked for key in each.keys)
        return {pair: index for index, pair in enumerate(pairs)}

    @cached_property
    def _label_table(self) -> tuple[Ints, Ints]:
        numbers = [self.labels[each.name, key] for each in self.asked for key in each.keys]
        return np.array(numbers, int), np.cumsum([0, *(len(each.keys) for each in self.asked)])

    def label_of(self, option: Ints, rows: Ints) -> Ints:
        """The numbers in `labels` for a column of option indexes, at rows where it has one."""
        numbers, offsets = self._label_table
        return np.asarray(numbers[offsets[self.question[rows]] + option[rows]])

    def lookup(self, option: Ints, rows: Ints, values: Mapping[str, float], default: float) -> Floats:
        """For a column of option indexes, the value of each row's key."""
        found = np.full(len(rows), default, float)
        if values:
            known = option[rows] >= 0
            table = np.array([values.get(key, default) for _, key in self.labels], float)
            found[known] = table[self.label_of(option, rows[known])]
        return found

    def words(self, rows: Ints) -> dict[str, str]:
        """The user's word for each key of the questions that these rows ask, in the order of the keys."""
        asked = (self.asked[index] for index in np.unique(self.question[rows]))
        return dict(sorted(pair for each in asked for pair in zip(each.keys, each.labels, strict=True)))

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        return _positions([each.name] for each in self.asked)

    @cached_property
    def _by_tag(self) -> dict[str, list[int]]:
        return _positions(self.tag_sets)

    def named(self, name: str) -> Flags:
        return np.isin(self.question, self._by_name.get(name, []))

    def tagged(self, tag: str) -> Flags:
        return np.isin(self.tag_set, self._by_tag.get(tag, []))[self.case]


def _positions(groups: Iterable[Sequence[str]]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for position, names in enumerate(groups):
        for name in names:
            found.setdefault(name, []).append(position)
    return found


def _reference(case: Case, name: str) -> int:
    if (key := case.references.get(name)) is not None:
        return case.decision.questions[name].keys.index(key)
    return OUT_OF_SCOPE if name in case.out_of_scope else UNLABELLED


def _blank(choice: int) -> bytes:
    return _RECORD.pack(choice, 0, *[math.nan] * 5)


def pack(result: Result) -> bytes:
    """What statistics need of a model's answers, as a record of fixed size for each question. It knows no label."""
    return b"".join(_record(answer, result.get("ms", math.nan)) for answer in result.get("answers", {}).values())


def _record(answer: Answer, ms: float) -> bytes:
    flags = 0
    for flag in answer["flags"]:
        flags |= _FLAGGED | (_TRUNCATED if flag["kind"] in _CUT_SHORT else 0)
    measures = [math.nan if (value := answer[measure]) is None else value for measure in MEASURES]
    choice = list(answer["probs"]).index(answer["choice"])
    return _RECORD.pack(choice, flags, *measures, answer.get("expected_level", math.nan), ms)


class Answers:
    """One model's answers, as columns by item. A number that is not known is NaN."""

    def __init__(self, items: Items, records: NDArray[Any], probs: NDArray[Any] | None = None) -> None:
        """`probs` holds every probability of the answered items, end to end."""
        self.choice: Ints = records["choice"].copy()  # an option's index, FAILED or PENDING
        self.answered: Flags = self.choice >= 0
        self.failed: Flags = self.choice == FAILED
        self.pending: Flags = self.choice == PENDING
        self.correct: Flags = self.answered & (self.choice == items.reference)
        self.flagged: Flags = (records["flags"] & _FLAGGED) > 0
        self.truncated: Flags = (records["flags"] & _TRUNCATED) > 0
        self.top_prob: Floats = records["top_prob"].copy()
        self.level: Floats = records["level"].astype(float)
        self.ms: Floats = records["ms"].copy()  # of the item's whole case
        self.brier: Floats = np.full(len(items), np.nan)
        if probs is not None and len(probs):
            self._score(items, probs)
        self._confidence = {measure: np.where(self.flagged, np.nan, records[measure]) for measure in MEASURES}

    def _score(self, items: Items, probs: NDArray[Any]) -> None:
        rows = np.flatnonzero(self.answered)
        firsts = np.cumsum(items.option_counts[rows]) - items.option_counts[rows]
        squares = np.add.reduceat(np.square(probs), firsts)
        scored = items.in_scope[rows] & ~np.isnan(self.top_prob[rows])
        self.brier[rows[scored]] = squares[scored] - 2 * probs[(firsts + items.reference[rows])[scored]] + 1

    @classmethod
    def unpack(cls, items: Items, rows: Sequence[tuple[int, bytes | None, bytes | None]]) -> "Answers":
        """From a case's index, its packed result and its float32 probabilities, in case order.

        A case with nothing packed has failed, and one that is not given is pending.
        """
        records = np.frombuffer(_blank(PENDING) * len(items), _DTYPE).copy()
        given, answered = np.zeros((2, len(items.states)), bool)
        given[[row[0] for row in rows]] = True
        answered[[row[0] for row in rows if row[1]]] = True
        records["choice"][given[items.case]] = FAILED
        records[answered[items.case]] = np.frombuffer(b"".join([row[1] for row in rows if row[1]]), _DTYPE)
        return cls(items, records, np.frombuffer(b"".join([row[2] for row in rows if row[2]]), "<f4"))

    @classmethod
    def of(cls, items: Items, results: Sequence[Result]) -> "Answers":
        """From a result for every case, without the Brier score."""
        return cls.unpack(items, [(number, pack(result), None) for number, result in enumerate(results)])

    def confidence(self, measure: Measure) -> Floats:
        """`decisions.confidence` as a column. NaN reaches no threshold, so those answers are always deferred."""
        return self._confidence[measure]
