"""A checkpoint that brings its own network, as trusted code with a loader and `decide`."""

from collections.abc import Sequence
from inspect import ismodule
from typing import Any

from ...decisions import Decision, Reading
from ...settings import Settings
from ..base import Backend, Facts
from ..loading.checkpoint import ARTHUR_CODE, Checkpoint
from ..loading.trusted import run_trusted
from ..protocol import Decide, ask_code


class _PlainArthur(Backend):
    """A network written without torch, which the engine has nothing to offer."""

    def __init__(self, decide: Decide, loaded: tuple[Any, Any], checkpoint: Checkpoint) -> None:
        self._decide, self._loaded = decide, loaded
        self.facts = Facts(checkpoint.revision, "cpu", "reference", "its own", "Top probability")

    def predict(self, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        return [ask_code(self._decide, *self._loaded, decision) for decision in decisions]


def load_arthur(checkpoint: Checkpoint, settings: Settings) -> Backend:
    code = run_trusted(checkpoint.folder / ARTHUR_CODE, settings.trusted_modeling_sha256, ("load_arthur", "decide"))
    if not any(ismodule(value) and value.__name__.partition(".")[0] == "torch" for value in vars(code).values()):
        return _PlainArthur(code.decide, code.load_arthur(str(checkpoint.folder), device="cpu"), checkpoint)
    from .lightdec import TorchCode

    return TorchCode(code.load_arthur, code.decide, checkpoint, settings)
