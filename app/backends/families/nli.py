"""Zero-shot NLI: the state is the premise, and each option becomes a hypothesis about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from ...decisions import Decision, Flag, Question, Reading, as_text
from ...engine import Engine, pick_device, placing_weights
from ...errors import ModelError
from ...settings import Settings
from ...stopping import check_stop
from ..loading.checkpoint import Checkpoint, label_index, read_config
from .cuts import state_cut, window_of
from .runtime import Tokens, TorchBackend, unattended
from .wording import WORDING, hypotheses, premise, probabilities


class _Pair(NamedTuple):
    premise: list[int]
    hypothesis: list[int]


@dataclass
class _Asked:
    question: Question
    pairs: list[_Pair]
    flags: list[Flag]


class _Template:
    """The special tokens around a pair, learnt from the tokenizer, so that a state is tokenised only once."""

    def __init__(self, tokenizer: Any) -> None:
        sample = tokenizer("a", "b", return_token_type_ids=True)
        ids, parts = sample["input_ids"], sample.sequence_ids()
        first, second = parts.index(0), parts.index(1)
        self._start, self._middle = ids[:first], ids[first + parts.count(0) : second]
        self._end = ids[second + parts.count(1) :]
        self._types = sample["token_type_ids"][first], sample["token_type_ids"][second]
        self._padding = tokenizer.pad_token_id
        self._inputs = tokenizer.model_input_names
        self.size = len(self._start + self._middle + self._end)

    def tensors(self, pairs: Sequence[_Pair], device: str) -> dict[str, torch.Tensor]:
        rows = [self._start + premise + self._middle + hypothesis + self._end for premise, hypothesis in pairs]
        shape = len(rows), max(map(len, rows))
        ids, mask, types = np.full(shape, self._padding, np.int64), np.zeros(shape, np.int64), np.zeros(shape, np.int64)
        for index, (row, pair) in enumerate(zip(rows, pairs, strict=True)):
            ids[index, : len(row)], mask[index, : len(row)] = row, 1
            second = len(row) - len(pair.hypothesis) - len(self._end)
            types[index, :second], types[index, second : len(row)] = self._types
        arrays = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
        return {name: torch.from_numpy(arrays[name]).to(device) for name in self._inputs}


class Nli(TorchBackend):
    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        config = read_config(checkpoint.folder / "config.json")
        if (entailment := label_index(config, "entail")) is None:
            raise ModelError("Its config.json has no entailment label.", "Use a classifier that was trained for NLI.")
        self._entailment, self._contradiction = entailment, label_index(config, "contradict")
        with unattended(), placing_weights():
            tokenizer, model = _load(checkpoint, pick_device(settings))
            self._tokens = Tokens(tokenizer)
            self._tokens.raw.encode_special_tokens = True  # "[SEP]" in a state is text
            self._template = _Template(tokenizer)
            self._room = window_of(model.config.to_dict(), tokenizer.model_max_length) - self._template.size
            self._start(model, checkpoint, settings, "Top probability, from the odds of entailment", WORDING)

    def _answer(self, engine: Engine, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        asked = [self._ask(decision) for decision in decisions]
        pairs = [pair for decision in asked for one in decision.values() for pair in one.pairs]
        logits = iter(self._logits(engine, pairs))

        def reading(one: _Asked) -> Reading:
            probs = probabilities(one.question, [self._log_odds(one.question, next(logits)) for _ in one.pairs])
            return Reading(probs, one.flags, sum(map(self._length, one.pairs)))

        return [{name: reading(one) for name, one in decision.items()} for decision in asked]

    def _length(self, pair: _Pair) -> int:
        return len(pair.premise) + len(pair.hypothesis) + self._template.size

    def _ask(self, decision: Decision) -> dict[str, _Asked]:
        check_stop()
        state = self._tokens.ids(premise(decision.state))
        from_end = isinstance(decision.state, list)  # a conversation's newest turn comes last
        return {name: self._fit(question, state, from_end) for name, question in decision.questions.items()}

    def _fit(self, question: Question, state: list[int], from_end: bool) -> _Asked:
        """Where both do not fit, a hypothesis keeps up to half of the window. All options see the same state."""
        whole = [self._tokens.ids(text) for text in hypotheses(question)]
        longest = max(map(len, whole))
        kept = min(longest, max(self._room // 2, self._room - len(state)))
        read = min(len(state), self._room - kept)
        shown = state[len(state) - read :] if from_end else state[:read]
        flags = state_cut(read, len(state), part="last" if from_end else "first")
        if kept < longest:
            long_option = any(len(as_text(text)) > len(as_text(question.instructions)) for _, text in question.options)
            message = f"Read only {kept:,} of the {longest:,} tokens of the instructions with an option."
            flags.append({"kind": "options" if long_option else "instructions", "message": message})
        return _Asked(question, [_Pair(shown, ids[:kept]) for ids in whole], flags)

    def _logits(self, engine: Engine, pairs: Sequence[_Pair]) -> list[list[float]]:
        found: dict[int, list[float]] = {}
        for rows in engine.batches(list(map(self._length, pairs))):
            inputs = self._template.tensors([pairs[row] for row in rows], engine.device)
            found.update(zip(rows, engine.module(**inputs).logits.tolist(), strict=True))
        return [found[row] for row in range(len(pairs))]

    def _log_odds(self, question: Question, logits: list[float]) -> float:
        """Options compete on entailment against all else. For yes or no, "neutral" is left out: it is not a no."""
        others = [logit for index, logit in enumerate(logits) if index != self._entailment]
        if question.type == "noul" and self._contradiction is not None:
            others = [logits[self._contradiction]]
        return logits[self._entailment] - float(np.logaddexp.reduce(others))


def _load(checkpoint: Checkpoint, device: str) -> tuple[Any, Any]:
    tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 2:  # transformers makes up an empty one
        raise ModelError("It has no tokenizer.", "Copy the whole checkpoint, with tokenizer.json, then retry.")
    model, report = AutoModelForSequenceClassification.from_pretrained(
        checkpoint.folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if absent := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
        raise ModelError(f"Its weights lack {absent[0]}.", "Use a checkpoint that was saved with its classifier.")
    return tokenizer, model.to(device)
