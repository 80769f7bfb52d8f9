"""From a path to bytes, and from bytes to text or JSON. Every file that the lab reads comes through here."""

from pathlib import Path

from charset_normalizer import from_bytes

from ..decisions import Json, read_json
from ..errors import InputError, TooLarge

MAX_BYTES = 512 * 2**20  # of a file, and of what it unpacks to

# Among all code pages, a short Western file is often taken for another one, and its accents change unseen.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def too_large(name: str, what: str = f"holds more than {MAX_BYTES >> 20} MB of data") -> TooLarge:
    return TooLarge(f"{name} {what}, which is past the limit. Save the rows and columns you need as a new file.")


def read_file(path: str | Path) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = b"".join(file.read(2**20) for _ in range((MAX_BYTES >> 20) + 1))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise too_large(str(path))
    return data


def read_text(data: bytes, name: str) -> str:
    match = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8.")
    return str(match)


def read_document(data: bytes, name: str) -> Json:
    if not (text := read_text(data, name)).strip():
        raise InputError(f"{name} is empty.")
    return read_json(text, name)
