"""The answers of an `apply` so far, on disk, so that memory holds one batch of them and a second try carries on."""

import hashlib
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic_core import from_json, to_json

from ...decisions import Json
from ...errors import Busy, LabError
from ...serving import PolicyStore

JOURNAL_DAYS = 30


class Journal:
    """The new cells, as a line of JSON for each batch. It holds none of the file's text."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("a+b")
        self.rows = whole = 0
        with suppress(ValueError):
            for batch in self.batches():
                self.rows, whole = self.rows + len(batch), self._file.tell()
        self._file.truncate(whole)  # of a line that a kill cut short

    def batches(self) -> Iterator[list[list[Json]]]:
        self._file.seek(0)
        while (line := self._file.readline()).endswith(b"\n"):
            yield from_json(line)

    def add(self, batch: list[list[Json]]) -> None:
        self._file.write(to_json(batch) + b"\n")
        self._file.flush()
        self.rows += len(batch)

    def close(self) -> None:
        self._file.close()

    def discard(self) -> None:
        self.close()
        self._path.unlink(missing_ok=True)


@contextmanager
def open_journal(policies: PolicyStore, name: str, work: Json) -> Iterator[Journal]:
    """`work` is all that the answers depend on. Where the policies are read-only, the journal is a temporary one."""
    try:
        with ExitStack() as stack:
            home = stack.enter_context(tempfile.TemporaryDirectory()) if policies.read_only else policies.folder(name)
            (folder := Path(home, "applying")).mkdir(parents=True, exist_ok=True)
            _delete_old(folder)
            path = folder / f"{hashlib.sha256(to_json(work)).hexdigest()[:32]}.jsonl"
            stack.enter_context(FileLock(path.with_suffix(".lock"), timeout=0))
            yield stack.enter_context(closing(Journal(path)))
    except Timeout:
        raise Busy(f"{name} is being applied to this file already.") from None
    except OSError as error:
        raise LabError(f"The answers so far cannot be kept in {policies.folder(name)}: {error.strerror}.") from None


def _delete_old(folder: Path) -> None:
    for old in folder.iterdir():
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - JOURNAL_DAYS * 86_400:
                old.unlink()
