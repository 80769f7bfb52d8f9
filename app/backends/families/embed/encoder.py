"""A pretrained sentence encoder: from states to embeddings."""

import math
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from pydantic import BaseModel
from tokenizers import Tokenizer

from ....decisions import Flag, Json
from ....errors import ModelError
from ....settings import Settings
from ....stopping import check_stop
from ...base import Loading, Unwatched
from ...loading.checkpoint import ENCODER, Checkpoint
from ...loading.locate import explaining_failure, locate
from ..cuts import state_cut
from ..trained import Floats
from .config import read_encoder_config
from .fields import WHOLE, Embedding, Parts, split_state

MOST_TOKENS = 16_384  # of one text
_LONGEST_PIECE = 512  # attention's cost grows with the square, and a mean of long pieces is no sharper
_STATES_AT_ONCE = 1024
_UNKNOWN_SHARE = 0.25
UNRELATED = (
    "The river froze early this year.",
    "How do I reset the router?",
    "Two eggs, flour and a pinch of salt",
    "She scored in the last minute of the match.",
    "Please send the invoice again.",
    "the violin needs a new string",
    "Parliament votes on the bill tomorrow.",
    "My knee hurts when I climb stairs.",
)

_loaded: WeakValueDictionary[tuple[str, ...], "Encoder"] = WeakValueDictionary()
_loading = threading.Lock()


class EncoderPin(BaseModel, frozen=True):
    """Where an encoder comes from, and which version of it."""

    repo: str  # or a folder's full path
    commit: str = ""  # on the Hub
    revision: str = ""  # the digest of its files


class _Text(NamedTuple):
    vector: Floats
    read: int  # tokens, as are the next two
    total: int
    unknown: int


class Encoder:
    def __init__(self, folder: Path, pin: EncoderPin, settings: Settings) -> None:
        from ....engine.hardware import pick_device  # torch, which fitting and predicting from vectors do not need
        from .network import Network

        pick_device(settings)  # sizes torch's threads. The encoder itself stays on the CPU
        config = read_encoder_config(folder)
        self.pin = pin
        self._tokenizer = tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a state is text
        self._unknown = next((i for name in ("[UNK]", "<unk>") if (i := tokenizer.token_to_id(name)) is not None), -1)
        self._lower_case, self._prefix = config.lower_case, config.prefix
        sample = tokenizer.encode("a")
        own = [place for place, sequence in enumerate(sample.sequence_ids) if sequence is not None]
        self._prefix_ids = self._tokenize([""], config.prefix.rstrip())[0]
        self._start, self._end = sample.ids[: own[0]], sample.ids[own[-1] + 1 :]
        self._room = min(config.window, _LONGEST_PIECE) - len(self._start + self._prefix_ids + self._end)
        unpooled = len(self._start + self._prefix_ids) if config.prefix and not config.pools_prefix else 0
        self.network = Network(folder, config, settings, unpooled)
        if self.network.quantises:
            self._calibrate()
        # Some encoders put all texts close together.
        self.scale = 1.0
        unrelated = self.embed_texts(UNRELATED)
        self.scale = float(len(unrelated) / (len(unrelated) - 1) * unrelated.var(0).sum()) ** -0.5

    def _calibrate(self) -> None:
        from ..drift_set import drift_decisions

        states = [text for one in drift_decisions("sample") for text in split_state(one.state).texts.values()]
        tokens = self._tokenize([*UNRELATED, *states], self._prefix)
        self.network.calibrate([piece for ids in tokens for piece in self._pieces(ids[len(self._prefix_ids) :])])

    def embed(self, states: Sequence[Json]) -> list[Embedding]:
        """A state's embedding does not depend on the others."""
        embeddings: list[Embedding] = []
        for start in range(0, len(states), _STATES_AT_ONCE):
            parts = list(map(split_state, states[start : start + _STATES_AT_ONCE]))
            texts = list(dict.fromkeys(text for one in parts for text in one.texts.values()))
            read = dict(zip(texts, self._read(texts), strict=True))
            embeddings += (self._assemble(one, read) for one in parts)
        return embeddings

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return np.array([text.vector for text in self._read(texts)])

    def _read(self, texts: Sequence[str]) -> list[_Text]:
        """A long text is the mean of its pieces."""
        check_stop()
        tokens = self._tokenize(texts, self._prefix)
        pieces = [self._pieces(ids[len(self._prefix_ids) :][:MOST_TOKENS]) for ids in tokens]
        vectors = self.network.vectors([piece for some in pieces for piece in some]) * np.float32(self.scale)
        read, at = [], 0
        for ids, some in zip(tokens, pieces, strict=True):
            vector = vectors[at] if len(some) == 1 else self._mean(vectors[at : at + len(some)], list(map(len, some)))
            total = max(0, len(ids) - len(self._prefix_ids))
            read.append(_Text(vector, min(total, MOST_TOKENS), total, ids.count(self._unknown)))
            at += len(some)
        return read

    def _tokenize(self, texts: Sequence[str], prefix: str) -> list[list[int]]:
        whole = ((prefix + text).lower() if self._lower_case else prefix + text for text in texts)
        return [self._tokenizer.encode(text, add_special_tokens=False).ids for text in whole]

    def _pieces(self, ids: list[int]) -> list[list[int]]:
        """As few as fit the window, and of equal length."""
        size = math.ceil(len(ids) / math.ceil(len(ids) / self._room)) if ids else 1
        start = self._start + self._prefix_ids
        return [start + ids[at : at + size] + self._end or [0] for at in range(0, len(ids) or 1, size)]

    def _mean(self, vectors: Floats, weights: Sequence[int]) -> Floats:
        total = np.array(weights, np.float32) @ vectors
        mean: Floats = total * np.float32(self.scale / np.linalg.norm(total))
        return mean

    def _assemble(self, parts: Parts, read: dict[str, _Text]) -> Embedding:
        texts = {path: read[text] for path, text in parts.texts.items()}
        vectors, counts, totals, unknown = zip(*texts.values(), strict=True)
        whole = vectors[0] if len(vectors) == 1 else self._mean(np.array(vectors), [count + 1 for count in counts])
        fields = {path: text.vector for path, text in texts.items() if path != WHOLE}
        fields |= {path: np.array([math.asinh(value), 1], np.float32) for path, value in parts.numbers.items()}
        flags = state_cut(sum(counts), sum(totals)) + _unreadable(sum(unknown), sum(totals))
        return Embedding(whole, fields, sum(counts), tuple(flags))


def _unreadable(unknown: int, total: int) -> list[Flag]:
    message = f"Its encoder has no token for {unknown:,} of the state's {total:,} words and signs."
    return [Flag(kind="state", message=message)] * (unknown > _UNKNOWN_SHARE * total)


def load_encoder(source: str | EncoderPin, settings: Settings, loading: Loading | None = None) -> Encoder:
    """A sentence-transformers repo or folder, or the very version that a model was trained on."""
    pin, loading = EncoderPin(repo=source) if isinstance(source, str) else source, loading or Unwatched()
    checkpoint = locate(pin.repo, ENCODER, settings, loading, pin.commit)
    if pin.revision not in ("", checkpoint.revision):
        raise ModelError(
            f"Its encoder, {pin.repo}, has changed since the model was trained.",
            "Restore the encoder's files, or train the model again.",
        )
    with explaining_failure(pin.repo):
        return open_encoder(pin.repo, checkpoint, settings)


def open_encoder(repo: str, checkpoint: Checkpoint, settings: Settings) -> Encoder:
    """Models with the same encoder share one copy of it."""
    folder = checkpoint.folder.resolve()
    is_download = not Path(repo).expanduser().is_dir() and re.fullmatch("[0-9a-f]{40}", folder.name)
    place = {"repo": repo, "commit": folder.name} if is_download else {"repo": str(folder)}
    with _loading:
        key = str(folder), checkpoint.revision, settings.engine, settings.precision
        if (encoder := _loaded.get(key)) is None:
            encoder = _loaded[key] = Encoder(folder, EncoderPin(**place, revision=checkpoint.revision), settings)
        return encoder
