"""The lab and its peers. Each lives in a process of its own, so that no thread pool or heap is shared."""

import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import httpx
import laya
import psutil
import torch
import uvicorn
from scipy.special import logit
from transformers import pipeline

from decisionlab import Lab
from decisionlab.backends.families import wording
from decisionlab.backends.protocol import posed, read_reply
from decisionlab.decisions import Decision, Json, Question, Result
from decisionlab.engine import pick_device
from decisionlab.engine.deberta import Deberta
from decisionlab.engine.laya import Laya
from decisionlab.process import tune_process
from decisionlab.settings import load_settings
from decisionlab.web.app import create_app
from decisionlab.web.context import Context
from decisionlab.web.guards import Guards

from .standin import CACHE, import_openvino, onnx_export, openvino_int8
from .workloads import Workload

NLI_REPO = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
PEER_BATCH = 16


@dataclass(frozen=True)
class Setup:
    model: str  # the lab's key
    folder: Path  # of the stand-in


@dataclass(frozen=True)
class Outcome:
    probabilities: list[list[float]]  # of each question
    seconds: float
    forward_seconds: float = 0.0  # this and the next are known for the lab alone
    tokens: int = 0


class Contender(Protocol):
    about: dict[str, Json]

    def run(self, workload: Workload) -> Outcome: ...


class LabServer:
    """The lab behind its guards and a real socket. A batch goes to `Lab.ask`, as a run's does."""

    def __init__(self, engine: str, setup: Setup, suffix: str = "") -> None:
        import decisionlab.backends.families.nli  # noqa: F401  (libraries are not the model's memory)

        self._key, self._forward_seconds = setup.model + suffix, 0.0
        self._lab = lab = Lab(engine=engine, device="cpu", models_dir=setup.folder.parent, dlab_data=CACHE / "data")
        self._client = httpx.Client(base_url=_serve(lab), timeout=None, trust_env=False)
        self._resident = psutil.Process().memory_info().rss
        lab.require([self._key])
        for family in (Laya, Deberta):
            family.forward = self._timed(family.forward)

    @property
    def about(self) -> dict[str, Json]:
        added = psutil.Process().memory_info().rss - self._resident
        return {**self._lab.status()["models"][self._key], "resident_gb": added / 1e9}

    def _timed(self, forward: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **named: Any) -> Any:
            started = time.perf_counter()
            outputs = forward(*arguments, **named)
            self._forward_seconds += time.perf_counter() - started
            return outputs

        return timed

    def run(self, workload: Workload) -> Outcome:
        self._forward_seconds, started = 0.0, time.perf_counter()
        results = (
            self._lab.ask(self._key, workload.decisions)
            if workload.batched
            else list(map(self._post, workload.decisions))
        )
        seconds = time.perf_counter() - started
        if errors := [result["error"] for result in results if "error" in result]:
            raise RuntimeError(errors[0])
        probabilities = [list(answer["probs"].values()) for result in results for answer in result["answers"].values()]
        return Outcome(probabilities, seconds, self._forward_seconds, sum(result["tokens"] for result in results))

    def _post(self, decision: Decision) -> Result:
        reply = self._client.post("/api/decide", json=decision.wire() | {"models": [self._key]})
        return reply.raise_for_status().json()["results"][self._key]


def _serve(lab: Lab) -> str:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    app = Guards(create_app(Context(lab)), lab.settings)
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_level="error", lifespan="off"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    while thread.is_alive() and not server.started:
        time.sleep(0.01)
    return f"http://127.0.0.1:{port}"


class LayaPeer:
    """Laya's own Python API, with no HTTP in the way."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self.about: dict[str, Json] = {}

    def run(self, workload: Workload) -> Outcome:
        decisions, started = workload.decisions, time.perf_counter()
        questions = [{name: posed(question) for name, question in each.questions.items()} for each in decisions]
        states = [each.state for each in decisions]
        if workload.batched:
            replies = self._agent.predict_batch(states, questions[0], batch_size=PEER_BATCH, sort_by_length=True)
        else:
            replies = list(map(self._agent.predict, states, questions))
        seconds = time.perf_counter() - started
        readings = [reading for pair in zip(decisions, replies, strict=True) for reading in read_reply(*pair).values()]
        return Outcome([list(reading.probs) for reading in readings], seconds)


def _laya(setup: Setup) -> LayaPeer:
    return LayaPeer(laya.load(str(setup.folder), device="cpu"))


def _laya_bf16(setup: Setup) -> LayaPeer:
    os.environ["LAYA_CPU_AMP"] = "bf16"
    return _laya(setup)


def _onnx_agent(setup: Setup) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return laya.load(str(setup.folder), backend="onnx", onnx_path=str(onnx_export(setup.folder)))


def _openvino(precision: str, setup: Setup, int8: str = "", group: int = 128) -> LayaPeer:
    """With int8 weights, activations are quantised in groups of that many channels."""
    agent = _onnx_agent(setup)
    hints = {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "LATENCY"}
    if int8:
        hints["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = str(group)
    agent.session = _OpenVinoSession(openvino_int8(setup.folder, int8) if int8 else onnx_export(setup.folder), hints)
    return LayaPeer(agent)


class _OpenVinoSession:
    """Takes the place of ONNX Runtime's session in Laya's agent."""

    def __init__(self, path: Path, hints: dict[str, str]) -> None:
        self._model = import_openvino().Core().compile_model(path, "CPU", hints)

    def run(self, names: Sequence[str], inputs: dict[str, Any]) -> list[Any]:
        outputs = self._model(inputs)
        return [outputs[name] for name in names]


class ZeroShotPipeline:
    """transformers' pipeline in fp32, given the lab's own premise and hypotheses."""

    def __init__(self, setup: Setup) -> None:
        self._classify = pipeline("zero-shot-classification", NLI_REPO, device="cpu", dtype=torch.float32)
        self.about: dict[str, Json] = {}

    def run(self, workload: Workload) -> Outcome:
        started = time.perf_counter()
        asked = [(each.state, question) for each in workload.decisions for question in each.questions.values()]
        probabilities = [self._answer(state, question) for state, question in asked]
        return Outcome(probabilities, time.perf_counter() - started)

    def _answer(self, state: Json, question: Question) -> list[float]:
        hypotheses = wording.hypotheses(question)
        reply = self._classify(wording.premise(state), hypotheses, hypothesis_template="{}", multi_label=True)
        entailed = dict(zip(reply["labels"], reply["scores"], strict=True))
        return wording.probabilities(question, [float(logit(entailed[each])) for each in hypotheses])


@dataclass(frozen=True)
class Entry:
    start: Callable[[Setup], Contender]
    models: tuple[str, ...] = ("standin",)
    needs_bf16: bool = False


CONTENDERS = {
    "exact": Entry(partial(LabServer, "exact"), ("standin", "nli_base")),
    "auto": Entry(partial(LabServer, "auto"), ("standin", "nli_base")),
    "int8": Entry(partial(LabServer, "auto", suffix=":int8"), ("standin", "nli_base")),
    "laya": Entry(_laya),
    "laya-bf16": Entry(_laya_bf16, needs_bf16=True),
    "laya-onnx": Entry(lambda setup: LayaPeer(_onnx_agent(setup))),
    "openvino-bf16": Entry(partial(_openvino, "bf16"), needs_bf16=True),
    "openvino-fp32": Entry(partial(_openvino, "f32")),
    "openvino-int8": Entry(partial(_openvino, "f32", int8="asym")),
    "openvino-int8-32": Entry(partial(_openvino, "f32", int8="asym", group=32)),
    "openvino-int8-bf16": Entry(partial(_openvino, "bf16", int8="asym"), needs_bf16=True),
    "openvino-int8-sym-bf16": Entry(partial(_openvino, "bf16", int8="sym"), needs_bf16=True),
    "pipeline": Entry(ZeroShotPipeline, ("nli_base",)),
}

_resident: list[Contender] = []  # the one contender of a worker process


def start(name: str, setup: Setup) -> None:
    tune_process()
    pick_device(load_settings(device="cpu"))  # peers get the threads that the lab does
    _resident.append(CONTENDERS[name].start(setup))


def run(workload: Workload) -> Outcome:
    return _resident[0].run(workload)


def about() -> dict[str, Json]:
    return _resident[0].about
