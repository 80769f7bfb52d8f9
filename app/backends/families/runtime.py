"""What the torch families share: loading without noise, quick tokenising, and the hand-over to the engine."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import dynamic_module_utils
from transformers.utils import logging

from ...decisions import Decision, Reading
from ...engine import Engine, accelerate
from ...engine.drift import Part
from ...engine.hardware import device_note
from ...process import may_tune_process
from ...settings import Settings
from ..base import Backend, Facts
from ..loading.checkpoint import Checkpoint
from .drift_set import drift_decisions


@contextmanager
def unattended() -> Iterator[None]:
    """Loading draws no bars, prints no advice, and never asks on the terminal whether to run a checkpoint's code."""
    with ExitStack() as undo, warnings.catch_warnings(action="ignore"):
        if not may_tune_process():
            undo.callback(
                setattr, dynamic_module_utils, "TIME_OUT_REMOTE_CODE", dynamic_module_utils.TIME_OUT_REMOTE_CODE
            )
            undo.callback(logging.set_verbosity, logging.get_verbosity())
            if logging.is_progress_bar_enabled():
                undo.callback(logging.enable_progress_bar)
        dynamic_module_utils.TIME_OUT_REMOTE_CODE = 0
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        yield


class TorchBackend(Backend):
    """A family says how to answer with any engine. The same method serves the drift check and the user."""

    _engine: Engine

    @abstractmethod
    def _answer(self, engine: Engine, decisions: Sequence[Decision]) -> list[dict[str, Reading]]: ...

    def predict(self, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        with torch.inference_mode():
            return self._answer(self._engine, decisions)

    def _start(
        self, module: Any, checkpoint: Checkpoint, settings: Settings, confidence: str, prompt: str = ""
    ) -> None:
        parameters = sum(weights.numel() for weights in module.parameters())
        self._engine = engine = accelerate(module.eval(), settings, f"{checkpoint.revision} {prompt}", self._check)
        self.facts = Facts(
            checkpoint.revision,
            str(engine.device),
            engine.name,
            engine.precision,
            confidence,
            prompt,
            parameters,
            engine.drift,
            f"{device_note(settings)} {engine.note}".strip(),
        )

    def _check(self, engine: Engine, part: Part) -> list[float]:
        with torch.inference_mode():
            answered = self._answer(engine, drift_decisions(part))
        return [p for readings in answered for reading in readings.values() for p in reading.probs]


class Tokens:
    """Text to token ids, with none added and none cut. Questions repeat, so short texts are remembered."""

    _REMEMBERED_CHARS = 600

    def __init__(self, tokenizer: Any) -> None:
        self.raw = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.raw.no_truncation()
        self.raw.no_padding()
        self._remembered = lru_cache(4096)(self._encode)

    def ids(self, text: str) -> list[int]:
        """Shared between callers: do not change the list."""
        return self._remembered(text) if len(text) <= self._REMEMBERED_CHARS else self._encode(text)

    def _encode(self, text: str) -> list[int]:
        ids: list[int] = self.raw.encode(text, add_special_tokens=False).ids
        return ids
