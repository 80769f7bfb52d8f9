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

from ..decisions import MEASURES, Answer, Case, Limits, Measure, Question, Result, parse_questions, state_hash
from .arrays import Flags, Floats, Ints

UNLABELLED, FAILED, PENDING = -1, -1, -2
_TRUNCATED, _FLAGGED = 1, 2
_CUT_SHORT = ("state", "instructions", "options")
_RECORD = struct.Struct("<hBdddffd")
_FIELDS = ("choice", "flags", *MEASURES, "brier", "level", "ms")
_DTYPE = np.dtype(list(zip(_FIELDS, ("<i2", "u1", "<f8", "<f8", "<f8", "<f4", "<f4", "<f8"), strict=True)))
_COLUMNS = ("starts", "question", "reference", "high_stakes", "states", "tag_set")
_ALREADY_CHECKED = Limits(*[sys.maxsize] * 4)


class Asked(NamedTuple):
    """One distinct question, with what statistics need of it at hand, so that opening a run parses none."""

    name: str
    type: str
    keys: Sequence[str]
    wire: str


@dataclass(frozen=True, eq=False)
class Items:
    starts: Ints  # by case: its first item; then the number of items
    question: Ints  # by item: an index into `asked` and `questions`
    reference: Ints  # by item: the right option's index, or UNLABELLED
    high_stakes: Flags  # by item
    states: Ints  # by case: its state's hash
    tag_set: Ints  # by case: an index into `tag_sets`
    asked: list[Asked]
    tag_sets: list[Sequence[str]]

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "Items":
        asked: dict[Asked, int] = {}
        tag_sets: dict[Sequence[str], int] = {}
        shared = {id(case.decision.questions): case.decision.questions for case in cases}
        indexes = {key: [asked.setdefault(each, len(asked)) for each in _asked(q)] for key, q in shared.items()}
        pairs = [(case, name) for case in cases for name in case.decision.questions]
        return cls(
            np.cumsum([0, *(len(case.decision.questions) for case in cases)]),
            np.array([index for case in cases for index in indexes[id(case.decision.questions)]], np.int32),
            np.array([_reference(case, name) for case, name in pairs], np.int16),
            np.array([name in case.high_stakes for case, name in pairs], bool),
            np.array([state_hash(case.decision.state) for case in cases], np.int64),
            np.array([tag_sets.setdefault(case.tags, len(tag_sets)) for case in cases], np.int32),
            list(asked),
            list(tag_sets),
        )

    def to_bytes(self) -> bytes:
        texts = np.frombuffer(json.dumps([self.asked, self.tag_sets]).encode(), np.uint8)
        np.savez(buffer := io.BytesIO(), texts=texts, **{name: getattr(self, name) for name in _COLUMNS})
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Items":
        with np.load(io.BytesIO(data)) as stored:
            asked, tag_sets = json.loads(stored["texts"].tobytes())
            columns = {name: stored[name] for name in _COLUMNS}
        return cls(**columns, asked=[Asked(*each) for each in asked], tag_sets=tag_sets)

    def __len__(self) -> int:
        return len(self.question)

    @cached_property
    def questions(self) -> list[tuple[str, Question]]:
        parsed = (parse_questions({each.name: json.loads(each.wire)}, _ALREADY_CHECKED) for each in self.asked)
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


def _asked(questions: Mapping[str, Question]) -> list[Asked]:
    return [Asked(name, each.type, each.keys, json.dumps(each.wire())) for name, each in questions.items()]


def _reference(case: Case, name: str) -> int:
    key = case.references.get(name)
    return UNLABELLED if key is None else case.decision.questions[name].keys.index(key)


def _blank(choice: int) -> bytes:
    return _RECORD.pack(choice, 0, *[math.nan] * 6)


def pack(case: Case, result: Result) -> bytes:
    """One model's result on one case, as a record of fixed size for each question."""
    answers, ms = result.get("answers", {}), result.get("ms", math.nan)
    return b"".join(
        _record(question, answers[name], case.references.get(name), ms) if name in answers else _blank(FAILED)
        for name, question in case.decision.questions.items()
    )


def _record(question: Question, answer: Answer, reference: str | None, ms: float) -> bytes:
    probs, flags = answer["probs"], 0
    for flag in answer["flags"]:
        flags |= _FLAGGED | (_TRUNCATED if flag["kind"] in _CUT_SHORT else 0)
    measures = [math.nan if (value := answer[measure]) is None else value for measure in MEASURES]
    scored = reference is not None and answer["top_prob"] is not None
    brier = math.hypot(*probs.values()) ** 2 - 2 * probs[reference or ""] + 1 if scored else math.nan
    level = answer.get("expected_level", math.nan)
    return _RECORD.pack(question.keys.index(answer["choice"]), flags, *measures, brier, level, ms)


class Answers:
    """One model's answers, as columns by item. A number that is not known is NaN."""

    def __init__(self, items: Items, records: NDArray[Any]) -> None:
        self.choice: Ints = records["choice"].copy()  # an option's index, FAILED or PENDING
        self.answered: Flags = self.choice >= 0
        self.failed: Flags = self.choice == FAILED
        self.pending: Flags = self.choice == PENDING
        self.correct: Flags = self.answered & (self.choice == items.reference)
        self.flagged: Flags = (records["flags"] & _FLAGGED) > 0
        self.truncated: Flags = (records["flags"] & _TRUNCATED) > 0
        self.top_prob: Floats = records["top_prob"].copy()
        self.brier: Floats = records["brier"].astype(float)
        self.level: Floats = records["level"].astype(float)
        self.ms: Floats = records["ms"].copy()  # of the item's whole case
        self._confidence = {measure: np.where(self.flagged, np.nan, records[measure]) for measure in MEASURES}

    @classmethod
    def unpack(cls, items: Items, rows: Iterable[tuple[int, bytes]]) -> "Answers":
        """From a case's index and its packed result. The cases that are not given are pending."""
        packed = dict(rows)
        given = np.zeros(len(items.states), bool)
        given[list(packed)] = True
        records = np.frombuffer(_blank(PENDING) * len(items), _DTYPE).copy()
        records[given[items.case]] = np.frombuffer(b"".join(map(packed.__getitem__, sorted(packed))), _DTYPE)
        return cls(items, records)

    @classmethod
    def of(cls, items: Items, cases: Sequence[Case], results: Sequence[Result]) -> "Answers":
        return cls.unpack(items, enumerate(map(pack, cases, results)))

    def confidence(self, measure: Measure) -> Floats:
        """`decisions.confidence` as a column. NaN reaches no threshold, so those answers are always deferred."""
        return self._confidence[measure]
