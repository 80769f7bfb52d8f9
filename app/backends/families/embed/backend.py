"""An encoder as one of the lab's models: by the options' names alone, or with trained heads."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from ....decisions import Decision, Flag, Question, Reading
from ....settings import Settings
from ...base import Backend, Facts, Loading
from ..trained import option_ids, question_id, untrained
from .checkpoint import Checkpoint, read_checkpoint
from .encoder import Encoder, load_encoder
from .fitting import fit_head
from .head import Head

METHOD = "embed-1"
"""Stored answers and policies are tied to this name. Change it with anything that changes an answer."""
_QUESTIONS_KEPT = 64
_NOTES = {
    "fast": "Its encoder's weights are held in fp16, and all arithmetic is in fp32.",
    "exact": "",
    "reference": "The makers' code runs its encoder.",
}


class _Prepared(NamedTuple):
    head: Head
    options: list[int] | None = None  # the head's own index for each one asked
    flags: tuple[Flag, ...] = ()


def load_trained(folder: Path, settings: Settings, loading: Loading) -> Backend:
    checkpoint = read_checkpoint(folder)
    return load_embed(lambda chosen: load_encoder(checkpoint.encoder, chosen, loading), settings, checkpoint)


def load_embed(
    encoder: Callable[[Settings], Encoder], settings: Settings, checkpoint: Checkpoint | None = None
) -> Backend:
    """In int8, its card gets its drift from fp32."""
    model = Embed(own := encoder(settings), checkpoint)
    if own.network.quantises:
        from ....engine.drift import int8_note, measure
        from ....engine.verdicts import Verdict, remembered

        def judge() -> Verdict:
            exact = Embed(encoder(settings.model_copy(update={"engine": "exact", "precision": ""})), checkpoint)
            drift = measure(_check(model), _check(exact)).largest
            return Verdict(way="bert", drift=drift, note=int8_note(drift))

        verdict = remembered(settings.dlab_data, (*model.facts.identity.values(), own.pin.revision), judge)
        model.facts = replace(model.facts, drift=verdict.drift, engine_note=verdict.note)
    return model


def _check(model: Backend) -> list[float]:
    """A trained model is asked its own questions."""
    from ..drift_set import drift_decisions

    decisions = [Decision(one.state, dict(model.questions or one.questions)) for one in drift_decisions()]
    return [p for readings in model.predict(decisions) for reading in readings.values() for p in reading.probs]


class Embed(Backend):
    def __init__(self, encoder: Encoder, checkpoint: Checkpoint | None = None) -> None:
        self._encoder, network = encoder, encoder.network
        self._prepared: LRUCache[str, _Prepared] = LRUCache(_QUESTIONS_KEPT)
        self._preparing = threading.Lock()
        self._heads = [
            (head, {option: place for place, option in enumerate(option_ids(head.question))})
            for head in (checkpoint.heads if checkpoint else ())
        ]
        if checkpoint:
            self.trained_on, self.questions = checkpoint.trained_on, checkpoint.questions
        self.facts = Facts(
            revision=checkpoint.revision if checkpoint else encoder.pin.revision,
            device="cpu",
            engine=network.engine,
            precision=network.precision,
            confidence=f"Top probability, {'calibrated out of fold' if checkpoint else 'from likeness to the options'}",
            prompt=METHOD,
            thread_safe=True,
            parameters=network.parameters,
            engine_note=_NOTES[network.engine],
        )

    def predict(self, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        embeddings = self._encoder.embed([decision.state for decision in decisions])
        # The rows of a table share their questions, which are then answered once a batch.
        asked: dict[int, list[tuple[int, str, Question]]] = defaultdict(list)
        for row, decision in enumerate(decisions):
            for name, question in decision.questions.items():
                asked[id(question)].append((row, name, question))
        readings: list[dict[str, Reading]] = [{} for _ in decisions]
        for places in asked.values():
            head, options, flags = self._recall(places[0][2])
            found = head.predict([embeddings[row] for row, _, _ in places], options)
            for (row, name, _), probs, own in zip(places, found.probs.tolist(), found.flags, strict=True):
                tokens = 0 if readings[row] else embeddings[row].tokens  # one pass serves all of a state's questions
                readings[row][name] = Reading(probs, embeddings[row].flags + flags if flags else own, tokens)
        return readings

    def _recall(self, question: Question) -> _Prepared:
        key = question.written
        with self._preparing:
            if key not in self._prepared:
                self._prepared[key] = self._prepare(question)
            return self._prepared[key]

    def _prepare(self, question: Question) -> _Prepared:
        ids = option_ids(question)
        fitting = [(head, places) for head, places in self._heads if all(option in places for option in ids)]
        if fitting:
            head, places = min(fitting, key=lambda pair: (pair[0].question != question, len(pair[1])))
            return _Prepared(head, None if head.question == question else [places[option] for option in ids])
        by_names = fit_head(self._encoder, question).head
        if not self._heads:
            return _Prepared(by_names)
        head, places = max(self._heads, key=lambda pair: _overlap(question, *pair))
        return _Prepared(by_names, None, tuple(untrained(question, {question_id(head.question), *places})))


def _overlap(question: Question, head: Head, places: dict[int, int]) -> tuple[bool, int]:
    return question_id(head.question) == question_id(question), len(places.keys() & option_ids(question))
