"""Which encoder suits some states."""

import re
from collections.abc import Sequence

from ....decisions import Json, as_text
from ...loading.checkpoint import ENGLISH_ENCODER, MULTILINGUAL_ENCODER

_SAMPLE = 500
_FOREIGN_SHARE = 0.1
_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH = re.compile(r"the|and|of|to|is|my|you|it|for|have|not|with|this|that|what|how|can|be|are|why|please|from")
# Short, common words that English lacks, from the large languages that are written in Latin letters.
_FOREIGN = re.compile(
    r"der|das|und|ich|nicht|ist|ein|eine|meine?|wie|bitte|habe|le|la|les|je|est|une?|pas|mon|des|pour|vous|el|los|que|"
    r"por|para|una|mi|del|como|uma|meu|minha|il|di|che|non|mio|sono|het|een|ik|niet|mijn|och|jag|inte|jeg|ikke|nie|"
    r"jest|bir|saya|yang|tidak"
)


def choose_encoder(states: Sequence[Json]) -> str:
    """The multilingual encoder when a tenth of the states or more are not English; else the small English one."""
    sample = states[:: len(states) // _SAMPLE + 1]
    foreign = sum(_is_foreign(as_text(state)[:2000]) for state in sample)
    return MULTILINGUAL_ENCODER if foreign and foreign >= _FOREIGN_SHARE * len(sample) else ENGLISH_ENCODER


def _is_foreign(text: str) -> bool:
    words = _WORD.findall(text)
    english = sum(bool(_ENGLISH.fullmatch(word.lower())) for word in words)
    # A capitalised word with an accent may be only a name.
    foreign = sum(bool(_FOREIGN.fullmatch(word.lower())) or not (word.isascii() or word.istitle()) for word in words)
    return foreign > english
