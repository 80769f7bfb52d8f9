"""The file inside a compressed one."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import PurePath, PurePosixPath
from typing import IO, NamedTuple

from ..errors import InputError, quoted, unknown
from .files import MAX_BYTES, too_large
from .names import listed

_STREAMS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_OFFICE_PARTS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml"}  # these zip archives are documents
_NOT_DATA = re.compile(
    r"(^|/)(\.|__MACOSX|readme|licen[sc]e)|\.(md|pdf|png|jpe?g|iwa|plist|py|ipynb)$|/$", re.IGNORECASE
)
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class Unpacked(NamedTuple):
    data: bytes
    suffix: str  # of the inner file's name, in lower case
    member: str = ""  # of a zip archive


def unpack(data: bytes, name: str, member: str = "") -> Unpacked:
    """A file that is not compressed comes back as it is."""
    try:
        if data.startswith(b"PK\x03\x04"):
            return _from_zip(data, name, member)
        for signature, opener in _STREAMS.items():
            if re.match(signature, data):
                inner = re.sub(r"\.(gz|gzip|bz2|xz)$", "", name.lower())
                return Unpacked(_capped(opener(io.BytesIO(data)), name), PurePath(inner).suffix)
    except _DAMAGE:
        raise InputError(f"{name} is damaged or has a password. Download or save it again, without one.") from None
    return Unpacked(data, PurePath(name).suffix.lower())


def _from_zip(data: bytes, name: str, member: str) -> Unpacked:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if _OFFICE_PARTS.intersection(archive.namelist()):
        if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
            raise _too_much(name)
        return Unpacked(data, PurePath(name).suffix.lower())
    files = [path for path in archive.namelist() if not _NOT_DATA.search(path)]
    chosen = [path for path in files if not member or member in (path, PurePosixPath(path).name)]
    if not files:
        raise InputError(f"{name} is a zip archive with no table in it. Export the table as CSV or .xlsx.")
    if not chosen:
        raise InputError(f"{name}: {unknown('file', member, files)}", ("sheet",))
    if len(chosen) > 1:
        message = f"{name} holds several files: {listed(map(quoted, chosen), 12)}. Choose one (--sheet NAME)."
        raise InputError(message, ("sheet",))
    file = archive.getinfo(chosen[0])
    if file.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile unpacks others with no cap
        raise InputError(f"{name} uses a kind of zip compression that the lab does not read. Unpack it first.")
    if file.file_size > MAX_BYTES:
        raise _too_much(name)
    return Unpacked(_capped(archive.open(file), name), PurePath(file.filename).suffix.lower(), file.filename)


def _capped(stream: IO[bytes] | io.BufferedIOBase, name: str) -> bytes:
    data = bytearray()
    while chunk := stream.read(2**20):
        data += chunk
        if len(data) > MAX_BYTES:
            raise _too_much(name)
    return bytes(data)


def _too_much(name: str) -> InputError:
    return too_large(name, f"unpacks to more than {MAX_BYTES >> 20} MB")
