"""What a network of unknown layout really read, found by watching the token ids that enter its encoder."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import torch

from ...decisions import Decision, Flag, Json, Question, Reading, as_text
from .cuts import Extent, instructions_cut, options_cut, state_cut
from .runtime import Tokens

Rows = list[list[int]]
Words = Counter[str]
_SIGN_OF_USE = 3  # words
_WORD = re.compile(r"[^\W_]+")


class TruncationWatcher:
    """Texts are compared as bags of words, so the order, separators and JSON style of the layout do not matter."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokens = Tokens(tokenizer)
        self._padding = tokenizer.pad_token_id

    @contextmanager
    def watching(self, model: torch.nn.Module) -> Iterator[Rows]:
        rows: Rows = []

        def record(_: object, args: tuple[Any, ...], named: dict[str, Any]) -> None:
            ids = named.get("input_ids", args[0] if args else None)
            if isinstance(ids, torch.Tensor) and not ids.is_floating_point():
                rows.extend(torch.atleast_2d(ids).flatten(0, -2).tolist())

        with ExitStack() as hooks:
            for encoder in self._encoders(model):
                hooks.enter_context(encoder.register_forward_pre_hook(record, with_kwargs=True))
            yield rows

    def _encoders(self, module: torch.nn.Module) -> Iterator[torch.nn.Module]:
        """The outermost parts that take token ids: a transformers model, or else a table the size of the vocabulary."""
        for child in module.children():
            is_table = getattr(child, "num_embeddings", 0) >= self._tokens.raw.get_vocab_size(with_added_tokens=False)
            if is_table or hasattr(getattr(child, "config", None), "vocab_size"):
                yield child
            else:
                yield from self._encoders(child)

    def flagged(self, decision: Decision, readings: dict[str, Reading], rows: Rows) -> dict[str, Reading]:
        if not rows:
            return readings
        read = [self._bag(row) for row in rows]
        state = self._words(decision.state)
        share = sum(len(row) - row.count(self._padding) for row in rows) // len(readings)
        return {
            name: replace(readings[name], flags=readings[name].flags or self._cuts(question, state, read), tokens=share)
            for name, question in decision.questions.items()
        }

    def _cuts(self, question: Question, state: Words, read: list[Words]) -> list[Flag]:
        instructions = self._words(question.instructions)
        options = [self._words(text or (key if question.type == "choice" else "")) for key, text in question.options]
        asked = sum(options, instructions)
        overlaps = [(asked & row).total() for row in read]
        own = [row for row, overlap in zip(read, overlaps, strict=True) if overlap == max(overlaps)]
        if question.type == "noul":  # a layout may have no place for a noul's criteria, which is no cut
            rest = own[0] - state - instructions
            options = [option if (option & rest).total() >= _SIGN_OF_USE else Words() for option in options]
        state_read = min((state & row).total() for row in own)
        return [
            *state_cut(state_read, state.total(), "words"),
            *instructions_cut(*_extent(instructions, own), "words"),
            *options_cut(question, [_extent(option, read) for option in options], "words"),
        ]

    def _words(self, value: Json) -> Words:
        """A text goes through the tokenizer and back, as what the model read has."""
        return self._bag(self._tokens.ids(" ".join(_leaves(value))))

    def _bag(self, ids: list[int]) -> Words:
        text = self._tokens.raw.decode(ids, skip_special_tokens=False)
        return Counter(_WORD.findall(re.sub(r"\\[nrt]", " ", text).lower()))


def _leaves(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield as_text(value)


def _extent(text: Words, rows: list[Words]) -> Extent:
    return max((text & row).total() for row in rows), text.total()
