"""Small checkpoints of every family, built with no network. Each builder returns its folder.

Those that bring code need `TRUSTED_MODELING_SHA256=TRUSTED`. Only `keyword_model` gives answers that mean something.
"""

import hashlib
import json
import re
import shutil
import string
from pathlib import Path

_KEYWORD_CODE = Path(__file__).with_name("keyword_modeling.py")
_LIGHTDEC_CODE = Path(__file__).with_name("lightdec_modeling.py")
TRUSTED = ",".join(hashlib.sha256(code.read_bytes()).hexdigest() for code in (_KEYWORD_CODE, _LIGHTDEC_CODE))


def keyword_model(folder, sharpness=3.0, noise=0.0, seed=0, delay=0.0, throws_on="", window=0):
    """A model without torch that picks the option sharing most words with the state.

    A noul is true when the state has at least half of the long words of its instructions, or, given criteria, when it
    shares more words with the true one. `noise` spreads the logits by `seed` and input, `delay` is seconds a decision,
    `throws_on` is a word that makes it raise, and past `window` words it cuts the state and says so.
    """
    habits = {"sharpness": sharpness, "noise": noise, "seed": seed, "delay": delay}
    _write(folder, "config.json", {"tier": "keyword", "throws_on": throws_on, "window": window, **habits})
    (Path(folder) / "model.safetensors").write_bytes((2).to_bytes(8, "little") + b"{}")
    shutil.copyfile(_KEYWORD_CODE, Path(folder) / "arthur_modeling.py")
    return Path(folder)


def tiny_laya(folder, seed=0, encoder=None, **config):
    """Laya's real network and files. `config` goes to rl_agent_config.json, and `encoder` to ModernBertConfig."""
    import torch
    from laya.common import build_model
    from laya.train import save_checkpoint

    config = {
        "encoder": "tiny",
        "head_layers": 2,
        "max_len": 512,
        "head_max_len": 192,
        "act_costs": {"escalate": 0.5},
        "temperature": [1.637, 1.251, 1.983],
        "temperature_by_options": {"choice:3-5": 1.2},
    } | config
    tokenizer = tiny_tokenizer()
    _modernbert(tokenizer, **encoder or {}).save_pretrained(Path(folder) / "encoder")
    model = _randomised(build_model(config, encoder_dir=str(Path(folder) / "encoder")), seed)
    model.temperature.fill_(1)
    with torch.no_grad():
        model.scorer[-1].weight *= 4
    save_checkpoint(model, tokenizer, config, str(folder))
    return Path(folder)


def tiny_nli(folder, seed=0, labels=("contradiction", "entailment", "neutral"), window=512):
    """A two-layer classifier with DeBERTa-v3's architecture."""
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    tokenizer = tiny_tokenizer(window)
    config = DebertaV2Config(
        **_sizes(tokenizer),
        pooler_hidden_size=64,
        max_position_embeddings=window,
        relative_attention=True,
        position_buckets=32,
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
        share_att_key=True,
        norm_rel_ebd="layer_norm",
        id2label=dict(enumerate(labels)),
    )
    _randomised(DebertaV2ForSequenceClassification(config), seed).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


def tiny_lightdec(folder, seed=0, **config):
    """A ModernBERT behind LightDec's documented interface. `config` goes to falcondec_config.json."""
    from safetensors.torch import save_file

    from .lightdec_modeling import FalconDec

    tokenizer = tiny_tokenizer()
    encoder = _modernbert(tokenizer)
    config = {"name": "Tiny LightDec", "max_len": 256, "option_len": 32, "instructions_len": 96} | config
    _write(folder, "falcondec_config.json", config)
    encoder.save_pretrained(Path(folder) / "encoder")
    tokenizer.save_pretrained(Path(folder) / "tokenizer")
    weights = Path(folder) / config.get("weights", "model.safetensors")
    save_file(_randomised(FalconDec(encoder, config), seed).state_dict(), weights)
    shutil.copyfile(_LIGHTDEC_CODE, Path(folder) / "falcondec_modeling.py")
    return Path(folder)


def tiny_encoder(folder, words=(), kind="bert", pooling="mean", window=64, prompts=None, spread=0.02):
    """A sentence-transformers folder. Texts that share `words` get like vectors; other words are spelt out.

    `kind` is a transformers model type. A larger `spread` of the layers' weights makes them matter more.
    """
    import torch
    from tokenizers import BertWordPieceTokenizer
    from transformers import AutoConfig, AutoModel

    from decisionlab.backends.families.embed.encoder import UNRELATED

    words = [*words, *re.findall(r"\w+", " ".join(UNRELATED).lower())]  # the lab takes its scale from these
    signs = string.ascii_lowercase + string.digits + string.punctuation
    pieces = dict.fromkeys(["[CLS]", "[PAD]", "[SEP]", "[UNK]", *signs, *(f"##{sign}" for sign in signs), *words])
    sizes = {"hidden_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    config = AutoConfig.for_model(kind, vocab_size=len(pieces), pad_token_id=1, initializer_range=spread, **sizes)
    torch.manual_seed(0)
    model = AutoModel.from_config(config)
    model.get_input_embeddings().weight.data.normal_()
    model.save_pretrained(folder)
    BertWordPieceTokenizer({piece: n for n, piece in enumerate(pieces)}).save(str(Path(folder) / "tokenizer.json"))
    paths = {"Transformer": "", "Pooling": "1_Pooling"}
    modules = [{"path": path, "type": f"sentence_transformers.models.{name}"} for name, path in paths.items()]
    _write(folder, "modules.json", modules)
    _write(folder, "sentence_bert_config.json", {"max_seq_length": window})
    _write(folder, "config_sentence_transformers.json", {"prompts": prompts or {}})
    _write(Path(folder) / "1_Pooling", "config.json", {"pooling_mode": pooling})
    return Path(folder)


def tiny_tokenizer(window=8192):
    """Byte-level BPE, as ModernBERT's. A word takes about half as many tokens as it has letters."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "cls", "sep", "mask", "unk")}
    merges = [(first, second) for first in "Ġ" + string.ascii_lowercase for second in string.ascii_lowercase]
    pieces = [*special.values(), *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", [("[CLS]", 1), ("[SEP]", 2)]
    )
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_max_length=window, **special)


def _sizes(tokenizer):
    layers = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
    return {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id, **layers}


def _modernbert(tokenizer, **config):
    from transformers import ModernBertConfig

    ids = {"cls_token_id": 1, "bos_token_id": 1, "sep_token_id": 2, "eos_token_id": 2}
    return ModernBertConfig(**_sizes(tokenizer) | ids | {"local_attention": 32} | config)


def _randomised(model, seed):
    """Weights wide enough that the answers depend on the input."""
    import torch

    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, weights in model.named_parameters():
            values = torch.randn(weights.shape, generator=generator)
            is_gain = weights.dim() == 1 and name.endswith("weight")
            weights.copy_(values * 1.5 / weights.shape[-1] ** 0.5 if weights.dim() > 1 else values * 0.1 + is_gain)
    return model.eval()


def _write(folder, name, config):
    Path(folder).mkdir(parents=True, exist_ok=True)
    (Path(folder) / name).write_text(json.dumps(config), encoding="utf-8")
