"""A trained model's whole decision against its rivals' bare embedding: `python -m benchmarks.embed.speed FILE`.

FILE is labelled short texts. The head learns 1,000 of its rows, and all are timed on others.
"""

import argparse
import random
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from decisionlab.backends.base import Unwatched
from decisionlab.backends.families.embed import fit_head, load_encoder, targets_of, trained_model
from decisionlab.backends.loading.checkpoint import ENGLISH_ENCODER
from decisionlab.backends.loading.loaders import load_folder
from decisionlab.datasets import ImportOptions, read_dataset
from decisionlab.decisions import Decision
from decisionlab.engine.hardware import cpu_name
from decisionlab.lab import Lab
from decisionlab.process import tune_process
from decisionlab.studies.training.folders import save_model

from ..timing import interleave

ONNX_EXPORT = "Xenova/all-MiniLM-L6-v2"
LEARNT, SINGLES, BATCH = 1000, 60, 256
Answerer = Callable[[Sequence[Decision]], object]


def onnx_runtime(file: str) -> Answerer:
    """In batches of 32 texts of like length, as sentence-transformers makes them."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it would slow the next contender
    session = onnxruntime.InferenceSession(hf_hub_download(ONNX_EXPORT, f"onnx/{file}.onnx"), options)
    tokenizer = Tokenizer.from_file(hf_hub_download(ENGLISH_ENCODER, "tokenizer.json"))
    tokenizer.enable_padding()

    def pooled(texts: list[str]) -> np.ndarray:
        encoded = tokenizer.encode_batch(texts)
        ids, mask = np.array([one.ids for one in encoded]), np.array([one.attention_mask for one in encoded])
        hidden = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        return (hidden * mask[..., None].astype(np.float32)).sum(1) / mask.sum(1, keepdims=True)

    def embed(decisions: Sequence[Decision]) -> object:
        texts = sorted((decision.state for decision in decisions), key=len)
        return [pooled(texts[at : at + 32]) for at in range(0, len(texts), 32)]

    return embed


def one_by_one(answer: Answerer, decisions: Sequence[Decision]) -> object:
    return [answer([decision]) for decision in decisions]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--judged", type=int, default=0, help="other rows on which to compare int8's accuracy")
    tune_process()
    options, lab = parser.parse_args(), Lab()
    cases = random.Random(0).sample(read_dataset(options.file, ImportOptions()).cases, LEARNT + BATCH + options.judged)
    [(name, question)] = cases[0].decision.questions.items()
    encoder = load_encoder(ENGLISH_ENCODER, lab.settings)
    examples = encoder.embed([case.decision.state for case in cases[:LEARNT]])
    targets = targets_of(question, [case.references[name] for case in cases[:LEARNT]])
    fitting = interleave({"fit": lambda: fit_head(encoder, question, examples, targets).head}, 3)["fit"]
    print(f"{cpu_name()}, {torch.get_num_threads()} threads\nFitting {LEARNT:,} embedded rows: {fitting.median:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        save_model(lab, trained_model(encoder, {name: fitting.result}, frozenset()), Path(scratch, "model"))
        backend = load_folder(Path(scratch, "model"), lab.settings, Unwatched())
        int8 = load_folder(Path(scratch, "model"), lab.settings.model_copy(update={"precision": "int8"}), Unwatched())

    for model in (backend, int8) if (judged := cases[LEARNT + BATCH :]) else ():
        readings = model.predict([case.decision for case in judged])
        chosen = [question.keys[np.argmax(reading[name].probs)] for reading in readings]
        right = np.mean([key == case.references[name] for key, case in zip(chosen, judged, strict=True)])
        print(f"embed ({model.facts.precision}): {right:.2%} right of {len(judged):,}")

    makers = SentenceTransformer(ENGLISH_ENCODER, device="cpu")
    decisions = [case.decision for case in cases[LEARNT : LEARNT + BATCH]]
    contenders: dict[str, Answerer] = {
        f"embed ({backend.facts.precision})": backend.predict,
        f"embed ({int8.facts.precision})": int8.predict,
        "ONNX Runtime, fp32": onnx_runtime("model"),
        "ONNX Runtime, int8": onnx_runtime("model_quantized"),
        "sentence-transformers": lambda some: makers.encode([decision.state for decision in some]),
    }
    singles = {label: partial(one_by_one, answer, decisions[:SINGLES]) for label, answer in contenders.items()}
    batches = {label: partial(answer, decisions) for label, answer in contenders.items()}
    one, many = interleave(singles, options.rounds), interleave(batches, options.rounds)
    for label in contenders:
        ms, rate = 1000 * one[label].median / SINGLES, BATCH / many[label].median
        print(f"{label}: one in {ms:.2f} ms; in a batch, {rate:,.0f} a second")


if __name__ == "__main__":
    main()
