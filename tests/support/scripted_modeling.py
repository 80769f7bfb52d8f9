"""A network that answers what its state tells it to: "q=yes:0.93" is yes, at 0.93, to the question about q."""

import re


def load_arthur(path, device="cpu"):
    return None, None


def decide(_model, _tokenizer, state, questions):
    script = {name: (choice, float(p)) for name, choice, p in re.findall(r"(\w+)=(\w+):([\d.]+)", str(state))}
    return {"answers": {name: _answer(script, question) for name, question in questions.items()}}


def _answer(script, question):
    if question["type"] == "noul":  # the lab's warm-up
        return {"p_true": 0.5}
    choice, p = script.get(question["instructions"]) or script["all"]
    return {"probs": {key: p if key == choice else 1 - p for key in question["criteria"]}}
