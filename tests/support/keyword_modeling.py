"""The network that `keyword_model` brings as arthur_modeling.py: word overlap, in plain Python."""

import json
import math
import random
import re
import time
from pathlib import Path


def load_arthur(path, device="cpu"):
    return json.loads((Path(path) / "config.json").read_text(encoding="utf-8")), None


def decide(habits, _, state, questions):
    time.sleep(habits["delay"])
    words = _words(state)
    if habits["throws_on"] and habits["throws_on"].lower() in words:
        raise RuntimeError(f"tripped over {habits['throws_on']}")
    read = words[: habits["window"] or None]
    dropped = len(words) - len(read)
    usage = {"input_tokens": len(read), "state_tokens": len(words), "state_tokens_dropped": dropped}
    answers = {name: _answer(habits, read, question) for name, question in questions.items()}
    return {"answers": answers, "usage": usage | {"truncated": dropped > 0}}


def _words(value):
    return re.findall(r"[^\W_]+", (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).lower())


def _overlaps(state, question):
    def shared(text):
        return len(state & set(_words(text or "")))

    criteria = question.get("criteria", {})
    if question["type"] == "choice":
        return {key: shared([key, text or ""]) for key, text in criteria.items()}
    if question["type"] == "score":
        return {str(level): shared(text) for level, text in enumerate(criteria)}
    if criteria:
        return {key: shared(criteria.get(key)) for key in ("true", "false")}
    claim = {word for word in _words(question["instructions"]) if len(word) > 3}
    return {"true": 2 * len(state & claim) / max(1, len(claim)) - 0.9, "false": 0}


def _answer(habits, words, question):
    weights = {}
    for key, overlap in _overlaps(set(words), question).items():
        dice = random.Random(f"{habits['seed']} {words} {question['instructions']} {key}")
        weights[key] = math.exp(min(500, habits["sharpness"] * overlap + dice.gauss(0, habits["noise"])))
    probs = {key: weight / sum(weights.values()) for key, weight in weights.items()}
    return {"p_true": probs["true"]} if question["type"] == "noul" else {"probs": probs}
