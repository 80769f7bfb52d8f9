"""A state as models read it, and the hashes that tell which states are the same."""

import hashlib
import re
import unicodedata

from .jsontext import Json, as_text

_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")


def prepare_state(state: Json) -> Json:
    """The one clean-up of a state, for a file's rows and for served calls alike."""
    if isinstance(state, str):
        return unicodedata.normalize("NFC", state).replace("\N{NO-BREAK SPACE}", " ").replace("\r\n", "\n").strip()
    if isinstance(state, dict):
        return {name: prepare_state(value) for name, value in state.items()}
    return list(map(prepare_state, state)) if isinstance(state, list) else state


def state_hash(state: Json) -> int:
    """63 bits that identify a state whatever its letter case and spacing. Checkpoints store these: never change it."""
    words = unicodedata.normalize("NFKC", as_text(state)).casefold().split()
    return int.from_bytes(hashlib.blake2b(" ".join(words).encode(), digest_size=8).digest()) >> 1


def state_hashes(state: Json) -> set[int]:
    """`state_hash`, and for an object one more, which survives saving it in another format or order of fields.

    Checkpoints store these: never change them.
    """
    if not isinstance(state, dict):
        return {state_hash(state)}
    cells = sorted((name.casefold(), " ".join(as_text(value).split())) for name, value in state.items())
    return {state_hash(state), state_hash([[name, text] for name, text in cells if text])}


def template_hash(state: Json) -> int:
    """Like `state_hash`, and also equal for states that differ only in their numbers."""
    return state_hash(_NUMBER.sub("0", as_text(state)))
