"""The input layout: text becomes a bag of hashed byte n-grams. Any change to a hash needs a new LAYOUT version."""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from functools import lru_cache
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


class Bags(NamedTuple):
    """The bags of several texts, sorted by feature and then by text."""

    features: NDArray[np.uint32]
    counts: NDArray[np.uint16]
    texts: NDArray[np.int32]  # the index of each entry's text


_Word = tuple[int, int, bytes]  # its hash, its stem's or -1, and its pieces' as uint32
_START, _END = (crc32(b"^"), -1, b""), (crc32(b"$"), -1, b"")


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
    features, counts, _ = bags([text])
    if identity is None:
        return Bag(features, counts)
    own = np.uint32(identity & _HASH_MASK | IDENTITY << KIND_SHIFT)
    return Bag(np.append(features, own), np.append(counts, np.uint16(1)))


def bags(texts: Sequence[str]) -> Bags:
    """Hashing a batch together saves most of numpy's time for each call."""
    words: list[_Word] = []
    sizes = []
    for text in texts:
        found = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
        words += [_START, *map(_word, found), _END]
        sizes.append(len(found) + 2)
    hashes, stems, pieces = zip(*words, strict=True)
    whole, owner = np.array(hashes, np.uint32), np.arange(len(texts), dtype=np.uint32).repeat(sizes)
    piece_counts = np.fromiter(map(len, pieces), np.intp, len(pieces)) // 4
    real, adjacent = piece_counts > 0, owner[:-1] == owner[1:]
    parts = [
        (PIECES, np.frombuffer(b"".join(pieces), np.uint32), owner.repeat(piece_counts)),
        (WORDS, whole[real], owner[real]),
        (WORDS, (whole[:-1] * np.uint32(_MIXER) + whole[1:])[adjacent], owner[1:][adjacent]),
        (NEIGHBOURS, *_neighbours(np.array(stems), owner)),
    ]
    features = np.concatenate([values & _HASH_MASK | kind << KIND_SHIFT for kind, values, _ in parts])
    pairs = features.astype(np.uint64) << 32 | np.concatenate([owners for _, _, owners in parts])
    pairs, counts = np.unique(pairs, return_counts=True)
    capped = np.minimum(counts, 2**16 - 1).astype(np.uint16)
    return Bags((pairs >> 32).astype(np.uint32), capped, pairs.astype(np.int32))


def _neighbours(stems: NDArray[np.int64], owner: NDArray[np.uint32]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The sum of each two stems that are within reach in one text, and that text."""
    stems, owner = stems[stems >= 0], owner[stems >= 0]
    later = np.arange(len(stems))[:, None] + np.arange(1, _REACH + 1)
    first, gap = np.nonzero((later < len(stems)) & (owner.take(later, mode="clip") == owner[:, None]))
    return (stems[first] + stems[first + gap + 1]).astype(np.uint32), owner[first]


def _stem(word: str) -> str:
    """A number stands for its order of magnitude, so that "rows 4200" resembles "rows 7100"."""
    return f"#{len(word)}" if word.isdigit() else word[:4]


def _word(word: str) -> _Word:
    return _common_word(word) if len(word) <= 16 else _hash_word(word)


def _hash_word(word: str) -> _Word:
    stem = crc32(_stem(word).encode()) if len(word) > 1 or word.isalnum() else -1
    return crc32(word.encode()), stem, array("I", _pieces(word)).tobytes()


def _pieces(word: str) -> list[int]:
    """Runs of bytes that hold two to five characters. Outside ASCII one character can be a word, so it counts too."""
    padded = f" {word} "
    sizes = range(2 if word.isascii() else 1, 6)
    return [crc32(padded[at : at + size].encode()) for size in sizes for at in range(len(padded) - size + 1)]


_common_word = lru_cache(maxsize=32_768)(_hash_word)
