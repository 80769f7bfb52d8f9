"""The input layout: text becomes a bag of hashed byte n-grams. Any change to a hash needs a new LAYOUT version."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ....decisions import Json, Question, as_text
from ..trained import option_ids, option_text, question_id

LAYOUT = {"name": "decisionlab-hashed-ngrams", "version": 1}
MAX_STATE_BYTES = 16_384

# A feature has 32 bits: its kind in the top two, and a hash below.
PIECES, WORDS, NEIGHBOURS, IDENTITY = range(4)
KIND_SHIFT = 30
_HASH_MASK = (1 << KIND_SHIFT) - 1

_REACH = 8  # how many words apart two neighbours can be
_MIXER = 2_654_435_761
# Letters and marks of every script join into words. Punctuation and emoji stand alone.
_WORD = re.compile(r"[0-9a-z\u00c0-\u1fff\u3040-\uffff]+|[^\s_]")


class Bag(NamedTuple):
    features: NDArray[np.uint32]  # sorted, each once
    counts: NDArray[np.uint16]


class State(NamedTuple):
    text: str  # as much as the network reads
    read: int  # in bytes
    size: int


def read_state(state: Json) -> State:
    data = as_text(state).encode()
    return State(data[:MAX_STATE_BYTES].decode(errors="ignore"), min(len(data), MAX_STATE_BYTES), len(data))


def question_bags(question: Question) -> list[Bag]:
    """The instructions, then each option. Each holds its text, and one feature that is its own."""
    texts = [as_text(question.instructions), *(option_text(question, option) for option in question.options)]
    return list(map(bag, texts, [question_id(question), *option_ids(question)]))


def bag(text: str, identity: int | None = None) -> Bag:
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    whole = _hashes(["^", *words, "$"])
    stems = _hashes([_stem(word) for word in words if len(word) > 1 or word.isalnum()])
    kinds = {
        PIECES: [np.fromiter(chain.from_iterable(map(_pieces, words)), np.uint32)],
        WORDS: [whole[1:-1], whole[:-1] * np.uint32(_MIXER) + whole[1:]],
        NEIGHBOURS: [stems[:-gap] + stems[gap:] for gap in range(1, _REACH + 1)],
        IDENTITY: [np.array([] if identity is None else [identity & _HASH_MASK], np.uint32)],
    }
    tagged = [np.concatenate(parts) & _HASH_MASK | kind << KIND_SHIFT for kind, parts in kinds.items()]
    features, counts = np.unique(np.concatenate(tagged), return_counts=True)
    return Bag(features, counts.clip(max=np.iinfo(np.uint16).max).astype(np.uint16))


def _hashes(words: list[str]) -> NDArray[np.uint32]:
    return np.array([crc32(word.encode()) for word in words], np.uint32)


def _stem(word: str) -> str:
    """A number stands for its order of magnitude, so that "rows 4200" resembles "rows 7100"."""
    return f"#{len(word)}" if word.isdigit() else word[:4]


def _pieces(word: str) -> list[int]:
    return _common_pieces(word) if len(word) <= 16 else _cut(word)


def _cut(word: str) -> list[int]:
    """Runs of bytes that hold two to five characters. Outside ASCII one character can be a word, so it counts too."""
    padded = f" {word} "
    sizes = range(2 if word.isascii() else 1, 6)
    return [crc32(padded[at : at + size].encode()) for size in sizes for at in range(len(padded) - size + 1)]


_common_pieces = lru_cache(maxsize=8192)(_cut)
