"""A trained Arthur as one of the lab's models."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from ....datasets.row_marks import file_marks
from ....decisions import Decision, Flag, Question, Reading
from ....stopping import check_stop
from ...base import Backend, Facts
from ..cuts import state_cut
from ..trained import UNFAMILIAR, Floats, question_id, softmax, untrained
from .checkpoint import Checkpoint, read_checkpoint
from .features import State, bag, question_bags, read_state
from .network import Encoded, familiarity

QUESTIONS_KEPT = 128
BYTES_AT_ONCE = 8192  # of text, which bounds the memory of a batch


class _Prepared(NamedTuple):
    encoded: Encoded
    temperature: float
    floor: float  # of familiarity
    flags: list[Flag]

    def score(self, vectors: Floats, known: Floats) -> Iterator[tuple[Floats, list[Flag]]]:
        """Each state's probabilities and flags."""
        logits = self.encoded.logits(vectors)
        flags = [self.flags or [UNFAMILIAR] * low for low in (familiarity(logits, known) < self.floor).tolist()]
        return zip(softmax(logits / self.temperature), flags, strict=True)


def load_checkpoint(folder: Path) -> Backend:
    return Arthur(*read_checkpoint(folder))


class Arthur(Backend):
    def __init__(self, checkpoint: Checkpoint, revision: str) -> None:
        self._checkpoint = checkpoint
        self._prepared: LRUCache[str, _Prepared] = LRUCache(QUESTIONS_KEPT)
        self.trained_on = checkpoint.trained_on | _file_marks(checkpoint)
        self.questions = checkpoint.config.own_questions()
        self.facts = Facts(
            revision=revision,
            device="cpu",
            engine="numpy",
            precision="fp32",
            confidence="Top probability, calibrated by question type and option count",
            parameters=checkpoint.network.table.size,
            engine_note="The network is so small that it runs fastest on one CPU core.",
        )

    def predict(self, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        # The rows of a table share their questions, which are then looked up once a batch.
        distinct = {id(question): question for decision in decisions for question in decision.questions.values()}
        prepared = {identity: self._cached(question) for identity, question in distinct.items()}
        states = [read_state(decision.state) for decision in decisions]
        return [one for part in _parts(states) for one in self._decide(decisions[part], states[part], prepared)]

    def _decide(
        self, decisions: Sequence[Decision], states: Sequence[State], prepared: dict[int, _Prepared]
    ) -> list[dict[str, Reading]]:
        check_stop()
        vectors, known = self._checkpoint.network.read_states([state.text for state in states])
        askers = defaultdict(list)
        for row, decision in enumerate(decisions):
            for question in decision.questions.values():
                askers[id(question)].append(row)
        scored = {asked: prepared[asked].score(vectors[rows], known[rows]) for asked, rows in askers.items()}
        batch: list[dict[str, Reading]] = []
        for decision, state in zip(decisions, states, strict=True):
            cut = state_cut(state.read, state.size, "bytes", "first")
            batch.append({})
            for name, question in decision.questions.items():
                probs, flags = next(scored[id(question)])
                batch[-1][name] = Reading(probs, cut + flags, state.read)
        return batch

    def _cached(self, question: Question) -> _Prepared:
        check_stop()
        key = question.written
        if key not in self._prepared:
            self._prepared[key] = self._prepare(question)
        return self._prepared[key]

    def _prepare(self, question: Question) -> _Prepared:
        config = self._checkpoint.config
        floor = config.floors.get(str(question_id(question)), 0)
        encoded = self._checkpoint.network.encode(question_bags(question))
        return _Prepared(encoded, config.temperature_for(question), floor, untrained(question, self._checkpoint.taught))


def _file_marks(checkpoint: Checkpoint) -> set[int]:
    """Version 1 knows an object only with its fields' names and order. Its vocabulary shows whether it learnt any."""
    record = checkpoint.config.training
    if "learner" in record or not {"data", "rows"} <= record.keys():
        return set()
    punctuation = np.intersect1d(bag('{"a": 1}').features, bag('[{"b": ""}]').features)
    learnt_objects = np.isin(punctuation, checkpoint.network.vocabulary.features).all()
    return file_marks(record["data"], record["rows"]) if learnt_objects else set()


def _parts(states: Sequence[State]) -> Iterator[slice]:
    start = size = 0
    for end, state in enumerate(states, 1):
        size += state.read + 1
        if size >= BYTES_AT_ONCE or end == len(states):
            yield slice(start, end)
            start, size = end, 0
