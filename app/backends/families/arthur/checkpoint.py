"""A trained Arthur as two files: `config.json` and `model.safetensors`."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, PositiveFloat, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ....decisions import RUN_LIMITS, Json, Question, parse_questions, read_json
from ....errors import ModelError, explain, quoted
from ...training import CONFIG, WEIGHTS
from .features import LAYOUT
from .network import Network, Vocabulary

_TRAIN_AGAIN = "Restore the folder from a copy, or train the model again."


class Config(BaseModel):
    model_type: str = "arthur"
    tier: str
    input_layout: dict[str, Json] = LAYOUT
    temperature: PositiveFloat  # for a type and option count that has none of its own
    temperatures: dict[str, PositiveFloat]  # by `calibration_group`
    floors: dict[str, float] = {}  # of familiarity, by `question_id`; version 1 wrote none
    questions: dict[str, Json] = {}  # by name, for runs
    training: dict[str, Json] = {}  # for people to read

    def temperature_for(self, question: Question) -> float:
        return self.temperatures.get(calibration_group(question), self.temperature)

    def own_questions(self) -> dict[str, Question]:
        """Version 1 listed them without names, in its record of the training."""
        unnamed = self.training.get("questions") or []
        names = ["label"] if len(unnamed) == 1 else [f"question {number + 1}" for number in range(len(unnamed))]
        questions = self.questions or dict(zip(names, unnamed, strict=True))
        return parse_questions(questions, RUN_LIMITS) if questions else {}


def calibration_group(question: Question) -> str:
    return f"{question.type}/{len(question.options)}"


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    network: Network
    taught: frozenset[int]  # `question_id` and `option_ids` of what it was trained for
    trained_on: frozenset[int]  # `row_marks` of the rows that set its weights or its temperatures

    def weights(self) -> bytes:
        tensors = {
            "features": self.network.vocabulary.features,
            "rarity": self.network.vocabulary.rarity,
            "table": self.network.table.astype(np.float16),
            "taught": np.array(sorted(self.taught), np.int64),
            "trained_on": np.array(sorted(self.trained_on), np.int64),
        }
        return save(tensors)


def read_checkpoint(folder: Path) -> tuple[Checkpoint, str]:
    """The checkpoint, and a revision that changes whenever its answers can."""
    try:
        config = _config(read_json((folder / CONFIG).read_bytes(), CONFIG))
        weights = (folder / WEIGHTS).read_bytes()
        checkpoint = _assemble(config, weights)
    except (OSError, KeyError, SafetensorError, ValidationError) as error:
        raise ModelError(f"The checkpoint is damaged. {explain(error)}", _TRAIN_AGAIN) from None
    digest = hashlib.sha256(weights)
    digest.update(json.dumps([config.temperature, config.temperatures], sort_keys=True).encode())
    if config.floors:
        digest.update(json.dumps(config.floors, sort_keys=True).encode())
    return checkpoint, digest.hexdigest()[:16]


def _config(fields: Json) -> Config:
    layout = fields.get("input_layout") if isinstance(fields, dict) else None
    if layout == LAYOUT:
        return Config.model_validate(fields)
    found = "names no input layout" if layout is None else f"has the input layout {quoted(layout, 100)}"
    message = f"Its {CONFIG} {found}, and the lab's own Arthur reads {LAYOUT['name']} version {LAYOUT['version']}."
    if isinstance(layout, dict) and layout.get("name") == LAYOUT["name"]:
        raise ModelError(message, "Update DecisionLab, or train the model again.")
    raise ModelError(message, "Put the checkpoint in the models folder with its own network, as arthur_modeling.py.")


def _assemble(config: Config, weights: bytes) -> Checkpoint:
    tensors = load(weights)
    features, rarity, table = tensors["features"], tensors["rarity"], tensors["table"].astype(np.float32)
    if not (table.ndim == 2 and table.size and features.shape == rarity.shape == table.shape[:1]):
        raise ModelError(f"The checkpoint is damaged. The tensors in {WEIGHTS} do not fit together.", _TRAIN_AGAIN)
    taught, trained_on = (frozenset(tensors[name].tolist()) for name in ("taught", "trained_on"))
    return Checkpoint(config, Network(Vocabulary(features, rarity), table), taught, trained_on)
