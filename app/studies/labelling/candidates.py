"""The models of a proof. The taught one answers from the very bytes that are saved later, through the served code."""

from collections.abc import Mapping, Sequence

from ...backends.families.embed import Encoder
from ...backends.families.embed.backend import Embed
from ...backends.families.embed.checkpoint import unpack
from ...backends.training import TrainedModel
from ...decisions import Decision, Result
from ...errors import ModelError
from ...lab import Lab, timed_results
from ...store import StoredModel
from ..model_set import ModelSet, RunModel, local_models
from .proving import TAUGHT

_NAME = "the taught model"


def candidates(lab: Lab, encoder: Encoder, model: TrainedModel, others: Sequence[str]) -> ModelSet:
    backend = Embed(encoder, unpack(model.config, model.weights))
    rest = local_models(lab, lab.require(others) if others else [])

    def ask(key: str, decisions: Sequence[Decision]) -> list[Result]:
        return timed_results(backend, decisions, False) if key == TAUGHT else rest.ask(key, decisions)

    taught = RunModel(TAUGHT, _NAME, "Embed", False, backend.facts, backend.trained_on, lane="")
    return ModelSet({TAUGHT: taught} | rest.models, ask)


def check_unchanged(model_set: ModelSet, cards: Mapping[str, StoredModel]) -> None:
    for key, model in model_set.models.items():
        if not model.facts.matches(cards[key].identity):
            raise ModelError(
                f"Since this proof began, {model.name} has changed.", "Go back to teaching, and prove again."
            )
