"""A trained Arthur as one of the lab's models."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ....decisions import Decision, Flag, Question, Reading, write_json
from ....stopping import check_stop
from ...base import Backend, Facts
from ..cuts import state_cut
from ..trained import UNFAMILIAR, question_id, softmax, untrained
from .checkpoint import Checkpoint, read_checkpoint
from .features import bag, question_bags, read_state
from .network import Encoded, familiarity

QUESTIONS_KEPT = 128


class _Prepared(NamedTuple):
    encoded: Encoded
    temperature: float
    floor: float  # of familiarity
    flags: list[Flag]


def load_checkpoint(folder: Path) -> Backend:
    return Arthur(*read_checkpoint(folder))


class Arthur(Backend):
    def __init__(self, checkpoint: Checkpoint, revision: str) -> None:
        self._checkpoint = checkpoint
        self._prepared: dict[str, _Prepared] = {}
        self.trained_on = checkpoint.trained_on
        self.questions = checkpoint.config.own_questions()
        self.facts = Facts(
            revision=revision,
            device="cpu",
            engine="numpy",
            precision="fp32",
            confidence="Top probability, calibrated by question type and option count",
            parameters=checkpoint.network.table.size,
            engine_note="The network is so small that one CPU core is its fastest home.",
        )

    def predict(self, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        # The rows of a table share their questions, which are then looked up once a batch.
        distinct = {id(question): question for decision in decisions for question in decision.questions.values()}
        prepared = {identity: self._recall(question) for identity, question in distinct.items()}
        return [self._decide(decision, prepared) for decision in decisions]

    def _decide(self, decision: Decision, prepared: dict[int, _Prepared]) -> dict[str, Reading]:
        check_stop()
        state = read_state(decision.state)
        vector, known = self._checkpoint.network.read(bag(state.text))
        cut = state_cut(state.read, state.size, "bytes", "first")
        readings = {}
        for name, question in decision.questions.items():
            encoded, temperature, floor, flags = prepared[id(question)]
            logits = encoded.logits(vector)
            if not flags and familiarity(logits, known) < floor:
                flags = [UNFAMILIAR]
            probs = softmax(logits / temperature)
            readings[name] = Reading(probs.tolist(), cut + flags, tokens=state.read)
        return readings

    def _recall(self, question: Question) -> _Prepared:
        check_stop()
        key = write_json(question.wire())
        if key not in self._prepared:
            if len(self._prepared) >= QUESTIONS_KEPT:
                del self._prepared[next(iter(self._prepared))]
            self._prepared[key] = self._prepare(question)
        return self._prepared[key]

    def _prepare(self, question: Question) -> _Prepared:
        config = self._checkpoint.config
        floor = config.floors.get(str(question_id(question)), 0)
        encoded = self._checkpoint.network.encode(question_bags(question))
        return _Prepared(encoded, config.temperature_for(question), floor, untrained(question, self._checkpoint.taught))
