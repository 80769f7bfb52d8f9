"""A checkpoint that brings its own network, as trusted code with a loader and `decide`."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from inspect import ismodule
from typing import Any

from ...decisions import Decision, Json, Reading
from ...settings import Settings
from ...stopping import check_stop
from ..base import Backend, Facts
from ..loading.checkpoint import ARTHUR_CODE, Checkpoint
from ..loading.trusted import run_trusted
from ..protocol import posed, read_reply

Decide = Callable[[Any, Any, Json, dict[str, Json]], Json]
"""Takes the model, its tokenizer or whatever else its loader returned, the state and the questions."""


def ask(decide: Decide, model: Any, companion: Any, decision: Decision) -> dict[str, Reading]:
    check_stop()
    questions = {name: posed(question) for name, question in decision.questions.items()}
    # Other models read the same objects, so this code gets copies.
    return read_reply(decision, decide(model, companion, *deepcopy((decision.state, questions))))


class _PlainArthur(Backend):
    """A network written without torch, which the engine has nothing to offer."""

    def __init__(self, decide: Decide, loaded: tuple[Any, Any], checkpoint: Checkpoint) -> None:
        self._decide, self._loaded = decide, loaded
        self.facts = Facts(checkpoint.revision, "cpu", "reference", "its own", "Top probability")

    def predict(self, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        return [ask(self._decide, *self._loaded, decision) for decision in decisions]


def load_arthur(checkpoint: Checkpoint, settings: Settings) -> Backend:
    code = run_trusted(checkpoint.folder / ARTHUR_CODE, settings.trusted_modeling_sha256, ("load_arthur", "decide"))
    if not any(ismodule(value) and value.__name__.partition(".")[0] == "torch" for value in vars(code).values()):
        return _PlainArthur(code.decide, code.load_arthur(str(checkpoint.folder), device="cpu"), checkpoint)
    from .lightdec import TorchCode

    return TorchCode(code.load_arthur, code.decide, checkpoint, settings)
