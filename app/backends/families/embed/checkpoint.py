"""A trained `embed` model as two files. The encoder is not among them: the config pins it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, PositiveFloat, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ....decisions import RUN_LIMITS, Json, Question, parse_questions, wire_questions
from ....errors import InputError, ModelError, explain
from ...loading.checkpoint import EMBED_TYPE, read_config
from ...training import CONFIG, WEIGHTS, TrainedModel
from ..trained import Floats
from .encoder import Encoder, EncoderPin
from .head import Head
from .ridge import Ridge
from .space import Field, Space

VERSION = 1
_RIDGE = "stretch", "centres", "weights", "prior"
_TRAIN_AGAIN = "Restore the folder from a copy, or train the model again."


class _HeadConfig(BaseModel):
    question: dict[str, Json]
    temperature: PositiveFloat
    floor: float | None
    cannot_judge: str
    whole: PositiveFloat
    fields: dict[str, PositiveFloat]  # each one's scale, by its path


class _Config(BaseModel):
    model_type: str = EMBED_TYPE
    version: int = VERSION
    encoder: EncoderPin
    questions: dict[str, Json]  # by name, for runs
    heads: list[_HeadConfig]


@dataclass(frozen=True)
class Checkpoint:
    encoder: EncoderPin
    heads: list[Head]
    questions: Mapping[str, Question]
    trained_on: frozenset[int]
    revision: str  # changes whenever its answers can


def trained_model(encoder: Encoder, heads: Mapping[str, Head], trained_on: frozenset[int]) -> TrainedModel:
    """`heads` are by their questions' names, and `trained_on` holds the `state_hash` of each row that they learnt."""
    return pack(encoder, list(heads.values()), {name: head.question for name, head in heads.items()}, trained_on)


def pack(
    encoder: Encoder, heads: Sequence[Head], questions: Mapping[str, Question], trained_on: frozenset[int]
) -> TrainedModel:
    config = _Config(encoder=encoder.pin, questions=wire_questions(questions), heads=list(map(_head_config, heads)))
    tensors = {f"{number}.{name}": one for number, head in enumerate(heads) for name, one in _tensors(head).items()}
    parameters = encoder.network.parameters + sum(tensor.size for tensor in tensors.values())
    weights = save(tensors | {"trained_on": np.array(sorted(trained_on), np.int64)})
    return TrainedModel(config.model_dump(), weights, parameters, [])


def _head_config(head: Head) -> _HeadConfig:
    return _HeadConfig(
        question=head.question.wire(),
        temperature=head.temperature,
        floor=head.floor,
        cannot_judge=head.cannot_judge,
        whole=head.space.whole,
        fields={path: field.scale for path, field in head.space.fields.items()},
    )


def _tensors(head: Head) -> dict[str, Floats]:
    tensors = {name: getattr(head.ridge, name) for name in _RIDGE}
    for path, field in head.space.fields.items():
        tensors |= {f"mean{path}": field.mean, f"axes{path}": field.axes}
    return {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}


def read_checkpoint(folder: Path) -> Checkpoint:
    fields = read_config(folder / CONFIG)
    if fields.get("version") != VERSION:
        message = f"Its format is version {fields.get('version')}, and the lab reads version {VERSION}."
        raise ModelError(message, "Update DecisionLab, or train the model again.")
    try:
        return unpack(fields, (folder / WEIGHTS).read_bytes())
    except (OSError, KeyError, SafetensorError, ValidationError, InputError) as error:
        raise ModelError(f"The checkpoint is damaged. {explain(error)}", _TRAIN_AGAIN) from None


def unpack(fields: Mapping[str, Json], weights: bytes) -> Checkpoint:
    """From what the two files hold, or would hold."""
    config, tensors = _Config.model_validate(fields), load(weights)
    heads = [_head(one, tensors, number) for number, one in enumerate(config.heads)]
    questions = parse_questions(config.questions, RUN_LIMITS) if config.questions else {}
    trained_on = frozenset(tensors["trained_on"].tolist())
    digest = hashlib.sha256(weights)
    digest.update((config.encoder.revision + config.model_dump_json(include={"heads"})).encode())
    return Checkpoint(config.encoder, heads, questions, trained_on, digest.hexdigest()[:16])


def _head(config: _HeadConfig, tensors: Mapping[str, Floats], number: int) -> Head:
    def tensor(name: str) -> Floats:
        return tensors[f"{number}.{name}"]

    question = parse_questions({"question": config.question}, RUN_LIMITS)["question"]
    fields = {path: Field(tensor(f"mean{path}"), tensor(f"axes{path}"), scale) for path, scale in config.fields.items()}
    ridge = Ridge(*map(tensor, _RIDGE))
    if ridge.weights.shape != (len(ridge.centres), len(question.options)):
        raise InputError(f"The tensors in {WEIGHTS} do not fit its questions.")
    return Head(question, Space(config.whole, fields), ridge, config.temperature, config.floor, config.cannot_judge)
