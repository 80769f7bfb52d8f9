"""Putting the survey's prompts to the models, or to the mock."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ...backends.remote.usage import waiting_out_limits
from ...decisions import Answer, Ask, Decision, Reading, Result, normalise, write_json
from ...errors import ModelError
from ...stopping import check_stop
from ..jobs import Progress
from .design import QUESTION, QUESTION_NAME

MOCK = "mock"
BATCH = 4  # fixed, so that the same survey gives the same last digits


@dataclass(frozen=True)
class Valuation:
    answer: int  # the most probable level, from 1
    mean: float | None  # of the distribution; None from a model that gives none
    variance: float | None


def prompt_hash(prompt: Decision) -> str:
    return hashlib.sha256(write_json(prompt.wire()).encode()).hexdigest()[:16]


def mock_ask(seed: int) -> Ask:
    """A seeded hash in place of a model, for trying the pipeline."""

    def result(prompt: Decision) -> Result:
        weights = hashlib.sha256(f"{seed}:{prompt_hash(prompt)}".encode()).digest()[: len(QUESTION.options)]
        return {"answers": {QUESTION_NAME: normalise(QUESTION, Reading([1 + weight**4 for weight in weights]))}}

    return lambda key, prompts: [result(prompt) for prompt in prompts]


class _Untrained(ModelError):
    """The model cannot judge the question, whatever the prompt."""


def ask_all(
    ask: Ask, names: Mapping[str, str], prompts: Sequence[Decision], about: Callable[[int], str], progress: Progress
) -> tuple[dict[str, list[Valuation]], dict[str, str]]:
    """Each model's valuations, and the reason for each model that gave none. A lookup table must have no holes.

    `about` names a prompt by its number.
    """
    valuations: dict[str, list[Valuation]] = {}
    failures: dict[str, str] = {}

    def report(waiting: str = "") -> None:
        done = (len(valuations) + len(failures)) * len(prompts) + len(found)
        progress(f"Asking {names[key]}" + (waiting and f". {waiting}"), done, len(names) * len(prompts))

    for key in names:
        found: list[Valuation] = []
        try:
            for start in range(0, len(prompts), BATCH):
                check_stop()
                report()
                with waiting_out_limits(report):
                    results = ask(key, prompts[start : start + BATCH])
                for result in results:
                    found.append(_valuation(result))
            valuations[key] = found
        except _Untrained as error:
            failures[key] = str(error)
        except ModelError as error:
            failures[key] = f"{about(len(found))}: {error}"
    return valuations, failures


def _valuation(result: Result) -> Valuation:
    if "error" in result:
        raise ModelError(result["error"])
    answer: Answer = result["answers"][QUESTION_NAME]
    for flag in answer["flags"]:
        if flag["kind"] != "no_confidence":
            raise (_Untrained if flag["kind"] == "untrained" else ModelError)(flag["message"])
    level = int(answer["choice"]) + 1
    if answer["flags"]:
        return Valuation(level, None, None)
    mean = answer["expected_level"]
    return Valuation(level, mean + 1, math.fsum(p * (int(key) - mean) ** 2 for key, p in answer["probs"].items()))
