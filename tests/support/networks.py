"""Small networks and batches for the engine's tests."""

import torch
from laya.common import DecisionModel, collate_items, parallel_layout
from transformers import AutoModel, AutoModelForSequenceClassification, DebertaV2Config, ModernBertConfig

from support.checkpoints import _randomised

SIZES = {"vocab_size": 99, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 4, "num_attention_heads": 2}


def modernbert_config(**config):
    ids = {"pad_token_id": 0, "cls_token_id": 1, "bos_token_id": 1, "sep_token_id": 2, "eos_token_id": 2}
    return ModernBertConfig(**SIZES | ids | {"local_attention": 32} | config)


def encoder(config):
    return _randomised(AutoModel.from_config(config), 0)


def modernbert(**config):
    return encoder(modernbert_config(**config))


def laya(head_layers=2, **config):
    return _randomised(DecisionModel(modernbert(**config), head_layers), 0)


def classifier(config):
    return _randomised(AutoModelForSequenceClassification.from_config(config), 0)


def deberta(**config):
    version_3 = {
        "pooler_hidden_size": 64,
        "max_position_embeddings": 64,
        "relative_attention": True,
        "position_buckets": 16,
        "pos_att_type": ["p2c", "c2p"],
        "position_biased_input": False,
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
    }
    return classifier(DebertaV2Config(**SIZES | version_3 | config))


def texts(lengths):
    """`input_ids` and `attention_mask`, padded on the right."""
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    ids = torch.randint(3, 99, mask.shape, generator=torch.Generator().manual_seed(0))
    return {"input_ids": ids * mask, "attention_mask": mask}


def questions(lengths, parallel=False):
    """The arguments of Laya's forward pass, with from 2 to 4 options of unequal length. Lengths start at 14."""
    items = []
    for number, (ids, length) in enumerate(zip(texts(lengths)["input_ids"].tolist(), lengths, strict=True)):
        markers = [2, 4, 8, 11][: 2 + number % 3]
        layout = {"layout": parallel_layout(markers, 14, length)} if parallel else {}
        items.append({"ids": ids[:length], "markers": markers, "qtype": number % 3, **layout})
    batch = collate_items([items], 0)
    return {name: each for name, each in batch.items() if name not in ("label", "meta")}
