"""Laya. Its package does the loading, the layout and the temperatures; the lab counts what the layout leaves out."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import laya
import numpy as np
from laya.common import collate_items, render_options, temp_bucket

from ...decisions import Decision, Flag, Json, Question, Reading
from ...engine import Engine, pick_device, placing_weights
from ...errors import ModelError, quoted
from ...settings import Settings
from ...stopping import check_stop
from ..loading.checkpoint import Checkpoint
from ..protocol import posed
from .cuts import instructions_cut, options_cut, state_cut
from .runtime import Tokens, TorchBackend, unattended

Item = dict[str, Any]
"""Laya's record of one question's sequence. The lab adds "flags", and then "probs"."""
_PRECISIONS = {"torch.bfloat16": "bf16", "torch.float16": "fp16"}


class _LayoutTokens(Tokens):
    """Takes the place of the agent's tokenizer, whose every call costs more than the tokenising does."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)
        self.mask_token, self.mask_token_id = tokenizer.mask_token, tokenizer.mask_token_id
        self.cls_token_id, self.sep_token_id = tokenizer.cls_token_id, tokenizer.sep_token_id
        self.pad_token_id = tokenizer.pad_token_id

    def __call__(self, text: str, max_length: int | None = None, **_: object) -> dict[str, list[int]]:
        return {"input_ids": self.ids(text)[:max_length]}

    def count(self, text: str) -> int:
        return len(self.ids(text.replace(self.mask_token, " ")))


class Laya(TorchBackend):
    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        with unattended(), placing_weights():
            with warnings.catch_warnings(record=True, action="always") as warned:
                self._agent = agent = laya.load(str(checkpoint.folder.resolve()), device=pick_device(settings))
            self._tokens = agent.tok = _LayoutTokens(agent.tok)
            agent.amp_enabled &= settings.engine == "reference"
            self._start(agent.model, checkpoint, settings, "Entropy for choice and score, top probability for noul")
        agent.model = self._engine.module
        if agent.amp_enabled:
            self.facts = replace(self.facts, precision=_PRECISIONS[str(agent.dtype)])
        # Laya replaces temperatures that are out of its range, as one of the published checkpoint's is.
        said = [str(warning.message).removeprefix("laya: ") for warning in warned]
        notes = [f"Laya warns: {text}" for text in said if "uncalibrated" in text]
        self.facts = self._as_loaded = replace(
            self.facts, engine_note=" ".join([*notes, self.facts.engine_note]).strip()
        )

    def predict(self, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        """Out of GPU memory, Laya answers on the CPU with only a warning. The card then says so."""
        fallbacks = self._agent.cpu_fallback_count
        readings = super().predict(decisions)
        moved = self._agent.cpu_fallback_count > fallbacks or self._agent.device.type == "cpu"
        if moved and self._as_loaded.device != "cpu":
            note = "The GPU ran out of memory, so the last answers came from the CPU."
            self.facts = replace(self.facts, device="cpu", precision="fp32", engine_note=note)
        elif self.facts.device != self._as_loaded.device:
            self.facts = replace(self._as_loaded, former_revisions=self.facts.former_revisions)
        return readings

    def _answer(self, engine: Engine, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        laid_out = [self._lay_out(decision) for decision in decisions]
        items = [item for decision in laid_out for item in decision.values()]
        self._agent.model = engine.module
        for rows in engine.batches([len(item["ids"]) for item in items]):
            batch = [items[row] for row in rows]
            logits, _ = self._agent._forward(collate_items([batch], self._tokens.pad_token_id))
            for item, row in zip(batch, logits, strict=True):
                item["probs"] = self._probabilities(item, row)
        return [
            {name: Reading(item["probs"], item["flags"], len(item["ids"])) for name, item in decision.items()}
            for decision in laid_out
        ]

    def _lay_out(self, decision: Decision) -> dict[str, Item]:
        check_stop()
        asked = {name: self._agent._to_internal(posed(question)) for name, question in decision.questions.items()}
        try:
            items = dict(zip(asked, self._agent._encode_state(decision.state, list(asked), asked), strict=True))
        except ValueError:
            name, question = max(decision.questions.items(), key=lambda entry: len(entry[1].options))
            message = f"The {len(question.options)} options of {quoted(name)} do not fit in its window."
            raise ModelError(message, "Ask with fewer options.") from None
        for name, item in items.items():
            item["flags"] = self._cuts(decision.state, decision.questions[name], asked[name], item)
        return items

    def _cuts(self, state: Json, question: Question, asked: dict[str, Json], item: Item) -> list[Flag]:
        """The sequence is [CLS] type and instructions [SEP], then [MASK] and text an option, [SEP] state [SEP]."""
        markers, read, count = item["markers"], item["state_stats"]["state_tokens_used"], self._tokens.count
        spans = pairwise([*markers, max(len(item["ids"]) - read - 2, markers[-1] + 1)])
        options = [(b - a - 1, count(f" {text}")) for (a, b), text in zip(spans, render_options(asked), strict=True)]
        alike = len(markers) - item["options"]["options_distinct"]
        return [
            *state_cut(read, item["state_stats"]["state_tokens"], part="last" if isinstance(state, list) else "first"),
            *instructions_cut(markers[0] - 2, count(f"{asked['t']} question: {asked['ins']}")),
            *options_cut(question, _in_our_order(question.type, options), alike=alike),
        ]

    def _probabilities(self, item: Item, logits: Any) -> list[float]:
        kind, options = item["qtype"], len(item["markers"])
        agent = self._agent
        scaled = logits[:options] / agent.temperature_by_options.get(
            temp_bucket(kind, options), agent.temperature[kind]
        )
        weights = np.exp(scaled - scaled.max())
        return _in_our_order(laya.common.QTYPE_NAMES[kind], (weights / weights.sum()).tolist())


def _in_our_order(kind: str, by_option: list[Any]) -> list[Any]:
    """Laya puts a noul's false first."""
    return by_option[::-1] if kind == "noul" else by_option
