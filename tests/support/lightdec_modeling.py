"""What `tiny_lightdec` brings as falcondec_modeling.py. The interface is LightDec's; the network is made up."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModel


class FalconDec(torch.nn.Module):
    def __init__(self, encoder_config, layout):
        super().__init__()
        self.layout = layout
        self.encoder = AutoModel.from_config(encoder_config)
        self.scorer = torch.nn.Linear(encoder_config.hidden_size, 1)

    def forward(self, input_ids, attention_mask):
        return self.scorer(self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state)[..., 0]


def load_falcondec(path, device="cpu"):
    layout = json.loads((Path(path) / "falcondec_config.json").read_text(encoding="utf-8"))
    model = FalconDec(AutoConfig.from_pretrained(Path(path) / "encoder"), layout)
    model.load_state_dict(load_file(Path(path) / layout.get("weights", "model.safetensors")))
    return model.to(device).eval(), layout


def decide(model, tokenizer, state, questions):
    rows = [_row(model.layout, tokenizer, state, question) for question in questions.values()]
    batch = tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(model.scorer.weight.device)
    with torch.no_grad():
        scores = model(batch["input_ids"], batch["attention_mask"])
    answers = {}
    for (name, question), row, ids in zip(questions.items(), scores, batch["input_ids"], strict=True):
        probs = row[ids == tokenizer.mask_token_id].softmax(0).tolist()
        keys = list(_options(question))
        if question["type"] == "score" and model.layout.get("score_keys") == "text":
            keys = question["criteria"]
        answers[name] = (
            {"p_true": probs[0]} if question["type"] == "noul" else {"probs": dict(zip(keys, probs, strict=True))}
        )
    return {"answers": answers}


def _options(question):
    criteria = question.get("criteria", {})
    if question["type"] == "noul":
        return {key: criteria.get(key) or key for key in ("true", "false")}
    if question["type"] == "score":
        return dict(enumerate(criteria))
    return {key: text or key for key, text in criteria.items()}


def _row(layout, tokenizer, state, question):
    def ids(value):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
        return tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"]

    row = [tokenizer.cls_token_id, *ids(question["instructions"])[: layout["instructions_len"]]]
    plain_noul = question["type"] == "noul" and layout.get("plain_nouls")
    for text in ("Yes", "No") if plain_noul else _options(question).values():
        row += [tokenizer.mask_token_id, *ids(text)[: layout["option_len"]]]
    return [*row, tokenizer.sep_token_id, *ids(state)[: max(0, layout["max_len"] - len(row) - 1)]]
