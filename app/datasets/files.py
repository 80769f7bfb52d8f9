"""From a path to bytes, and from bytes to text or JSON. Every file that the lab reads comes through here."""

import codecs
import io
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import chardet

from ..decisions import Json, read_json
from ..errors import InputError, TooLarge, quoted

MAX_BYTES = 512 * 2**20  # of a file, and of what it unpacks to
SAVE_AS_CSV = "Put the texts and the labels in two columns of a spreadsheet, and save that as CSV or .xlsx."

# What programs still write. Offered more, the library takes short files for rare code pages.
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp874 "
    "cp932 cp949 gb18030 big5 euc-jp koi8-r iso8859-2"
)
_FENCE = re.compile(r"```\w*[ \t]*(?=[\r\n])")


class Decoded(NamedTuple):
    text: str
    notes: list[str]


def too_large(name: str, what: str = f"holds more than {MAX_BYTES >> 20} MB of data") -> TooLarge:
    return TooLarge(f"{name} {what}, which is past the limit. Save the rows and columns you need as a new file.")


def read_file(path: str | PathLike[str]) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = b"".join(file.read(2**20) for _ in range((MAX_BYTES >> 20) + 1))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise too_large(str(path))
    return data


def decode(data: bytes, name: str, encoding: str = "") -> Decoded:
    """The text, with a note on any encoding but UTF-8, and on bytes that are no character in the given one."""
    chosen = encoding or _detect(data, name)
    try:
        text = data.decode(chosen, errors="replace").removeprefix("\N{BYTE ORDER MARK}")
        is_utf_8 = text.encode() == data.removeprefix(codecs.BOM_UTF8)
    except (LookupError, ValueError):
        raise InputError(f"{quoted(chosen)} is not an encoding. Try utf-8 or cp1252.", ("encoding",)) from None
    if is_utf_8:
        return Decoded(text, [])
    if (bad := text.find("\N{REPLACEMENT CHARACTER}")) >= 0:
        if not encoding:
            raise InputError(f"{name} is neither text nor a table that the lab reads. {SAVE_AS_CSV}")
        line = text.count("\n", 0, bad) + 1
        return Decoded(text, [f"Read as {chosen}. Bytes that are no character became �, first in line {line:,}."])
    otherwise = "" if encoding else " If letters look wrong, choose another encoding (--encoding)."
    return Decoded(text, [f"Read as {chosen}.{otherwise}"])


def _detect(data: bytes, name: str) -> str:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split())
    kind = re.sub(r".*[/.](x-)?", "", found["mime_type"] or "")
    if found["encoding"] is None and kind != "octet-stream":  # which is also what colour codes make of a text
        raise InputError(f"{name} is a file of the type {quoted(kind)}, which the lab does not read. {SAVE_AS_CSV}")
    return found["encoding"] or "utf-8"


def read_text(data: bytes, name: str) -> str:
    return decode(data, name).text


def lines_of(text: str) -> Iterator[str]:
    return (line.rstrip("\n") for line in io.StringIO(text, newline=None))


def unfenced(text: str) -> str:
    """Without the Markdown fence that comes along when a text is copied from a page."""
    return text[fence.end() :].rstrip().removesuffix("```") if (fence := _FENCE.match(text)) else text


def read_document(data: bytes, name: str) -> Json:
    if not (text := unfenced(read_text(data, name))).strip():
        raise InputError(f"{name} is empty.")
    return read_json(text, name)
