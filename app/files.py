"""The one way to write a file: whole, or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import InputError, LabError


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A reader sees the old file or the new one, never a part, also after a crash."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # a private file stays private
            shutil.copymode(path, draft)
        draft.replace(path)


def check_savable(path: Path) -> None:
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"{path} is not a file in a folder that exists.", ("out",))


@contextmanager
def save_file(path: Path) -> Iterator[BinaryIO]:
    """`atomic_write` for a path that the user gave, with failures in the user's words."""
    check_savable(path)
    try:
        with atomic_write(path) as file:
            yield file
    except OSError as error:
        raise LabError(f"{path} could not be written: {error.strerror}.") from None
