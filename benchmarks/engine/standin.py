"""A checkpoint with Laya's size and layout: ModernBERT-large's real weights under an untrained head.

It is right for speed and for numerical drift. Its answers mean nothing.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from laya import Agent, load
from laya.common import QTYPES, build_model, build_sequence, collate_items
from laya.train import save_checkpoint
from platformdirs import user_cache_path
from transformers import AutoTokenizer

from decisionlab.backends.protocol import posed
from decisionlab.datasets import demo_dataset
from decisionlab.decisions import Decision

CACHE = user_cache_path("decisionlab", appauthor=False) / "benchmarks"
KEY = "standin"
# 28 encoder layers, the head's first layer, and the keys and values of its last
WEIGHTS_FOR_EVERY_TOKEN = 28 * (4 * 1024**2 + 3 * 1024 * 2624) + 12 * 1024**2 + 2 * 1024**2
CONFIG: dict[str, Any] = {
    "encoder": "answerdotai/ModernBERT-large",
    "head_layers": 2,
    "max_len": 512,
    "head_max_len": 192,
    "amp_dtype": "bf16",
    "act_costs": {"escalate": 0.5},
    "temperature": [1.637, 1.251, 1.983],
}


def standin() -> Path:
    """Its folder, inside one that can be MODELS_DIR. Built on first use."""
    folder = CACHE / "models" / KEY
    if not (folder / "rl_agent_config.json").exists():
        torch.manual_seed(0)
        model, tokenizer = build_model(CONFIG).eval(), AutoTokenizer.from_pretrained(CONFIG["encoder"])
        with torch.no_grad():
            spread = _spread(model, tokenizer)
            for weights in model.scorer[-1].parameters():
                weights /= spread
        save_checkpoint(model, tokenizer, CONFIG, str(folder))
    return folder


def onnx_export(folder: Path) -> Path:
    """The checkpoint as the graph that Laya's ONNX agent expects. Exported on first use."""
    path = folder.parent.with_name("onnx") / "laya.onnx"
    if not path.exists():
        agent = load(str(folder), device="cpu")
        example = inputs(sequences(agent.tok, [case.decision for case in demo_dataset().cases[:3]]))
        sizes = {name: dict.fromkeys(range(each.dim()), torch.export.Dim.DYNAMIC) for name, each in example.items()}
        torch.backends.mha.set_fastpath_enabled(False)  # ONNX has no such operator
        graph = torch.onnx.export(
            agent.model,
            (),
            kwargs=example,
            dynamic_shapes=sizes,
            output_names=["logits", "act_logits"],
            dynamo=True,
            verbose=False,
        )
        path.parent.mkdir(exist_ok=True)
        graph.save(path, external_data=True)
    return path


def openvino_int8(folder: Path, mode: str) -> Path:
    """That graph with its weights in int8, "sym" or "asym", by OpenVINO's own tool. Converted on first use."""
    path = onnx_export(folder).with_name(f"laya-int8_{mode}.xml")
    if not path.exists():
        openvino = import_openvino()
        import nncf

        graph = openvino.Core().read_model(onnx_export(folder))
        compressed = nncf.compress_weights(graph, mode=nncf.CompressWeightsMode(f"int8_{mode}"))
        openvino.save_model(compressed, path, compress_to_fp16=False)
    return path


def import_openvino() -> Any:
    sys.modules["openvino_telemetry"] = None  # without it, OpenVINO falls back on a stub that sends nothing
    import openvino

    return openvino


def sequences(tokenizer: Any, decisions: Sequence[Decision]) -> list[dict[str, Any]]:
    """One for each question, laid out by Laya's own code."""
    items = []
    for decision in decisions:
        for question in decision.questions.values():
            asked = Agent._to_internal(posed(question))
            ids, markers = build_sequence(tokenizer, decision.state, asked, CONFIG["max_len"], CONFIG["head_max_len"])
            items.append({"ids": ids, "markers": markers, "qtype": QTYPES[asked["t"]]})
    return items


def inputs(items: Sequence[dict[str, Any]]) -> dict[str, torch.Tensor]:
    """The arguments of Laya's forward pass, in order."""
    batch = collate_items([items], pad_id=0)
    return {name: batch[name] for name in ("input_ids", "attention_mask", "marker_pos", "marker_mask", "qtype")}


def _spread(model: Any, tokenizer: Any) -> float:
    """The standard deviation of logits within a question. Untrained it is tiny, which would hide any drift."""
    items = sequences(tokenizer, [case.decision for case in demo_dataset().cases])[::8]
    return float(torch.stack([model(**inputs([item]))[0].var() for item in items]).mean().sqrt())
