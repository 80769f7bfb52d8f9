"""From a path to bytes, and from bytes to text or JSON. Every file that the lab reads comes through here."""

import math
import re
from pathlib import Path

from charset_normalizer import from_bytes

from ..decisions import Json, read_json
from ..errors import InputError, TooLarge

MAX_BYTES = 512 * 2**20  # of a file, and of what it unpacks to

# In order of preference. Offered every code page, the library often takes a short Western file for another one.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{5}")  # decodes as Windows-1252 too, but no Western word looks like it
_FENCE = re.compile(r"```\w*[ \t]*(?=\n)")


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
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or (match.encoding == "cp1252" and _OTHER_SCRIPT.search(data)):
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8.")
    return str(match)


def read_lines(data: bytes, name: str) -> str:
    """Text with one kind of line end, and without the Markdown fence that comes along when it is copied from a page."""
    text = read_text(data, name).replace("\r\n", "\n").replace("\r", "\n")
    return text[fence.end() :].rstrip().removesuffix("```") if (fence := _FENCE.match(text)) else text


def read_document(data: bytes, name: str) -> Json:
    if not (text := read_lines(data, name)).strip():
        raise InputError(f"{name} is empty.")
    return read_json(text, name)
