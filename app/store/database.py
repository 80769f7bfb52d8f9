"""One SQLite connection that threads take turns on. Its failures come out as one sentence."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from ..errors import LabError, TooLarge
from .migrations import FUNCTIONS, MIGRATIONS

FORMAT = len(MIGRATIONS)
WAIT_SECONDS = 60  # for another process's transaction
_PRAGMAS = "PRAGMA foreign_keys=ON; PRAGMA synchronous=NORMAL; PRAGMA temp_store=MEMORY; PRAGMA secure_delete=FAST"


class Schema(NamedTuple):
    holds: str  # for messages
    migrations: Sequence[str]
    functions: Mapping[str, Callable[[Any], Any]] = {}  # that the migrations call


RUNS = Schema("runs", MIGRATIONS, FUNCTIONS)


class Database:
    def __init__(self, path: Path | None, schema: Schema = RUNS) -> None:
        """Open the file, or with None a database in memory, and bring it to the current format."""
        self.path, self._schema = path, schema
        self._turn = threading.RLock()
        with self.explaining():
            if path:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                path or ":memory:", WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.executescript(_PRAGMAS)
            if self._format() < len(schema.migrations):
                # SQLite does not wait for its turn to switch to WAL.
                with FileLock(path.with_suffix(".lock")) if path else self._turn:
                    self._migrate()

    def _format(self) -> int:
        found: int = self.value("PRAGMA user_version")
        if found > (newest := len(self._schema.migrations)):
            raise LabError(
                f"{self.path} has format {found}, and this version reads up to {newest}. Update DecisionLab."
            )
        return found

    def _migrate(self) -> None:
        self._connection.executescript("PRAGMA auto_vacuum=FULL; PRAGMA journal_mode=WAL")
        with self.writing() as connection:
            for name, function in self._schema.functions.items():
                connection.create_function(name, 1, function)
            for migration in self._schema.migrations[self._format() :]:
                for statement in migration.split(";"):
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version={len(self._schema.migrations)}")

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._turn, self.explaining():
            return self._connection.execute(query, values).fetchall()

    def value(self, query: str, values: Sequence[object] = ()) -> Any:
        """The first column of the first row, or None."""
        return next((row[0] for row in self.rows(query, values)), None)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. Inside another transaction, this is part of it."""
        with self._turn, self.explaining():
            if self._connection.in_transaction:
                yield self._connection
                return
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield self._connection

    @property
    def size(self) -> int:
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return int(pages * self.value("PRAGMA page_size"))

    def limit_size(self, size: int) -> None:
        self.rows(f"PRAGMA max_page_count={size // self.value('PRAGMA page_size')}")

    def shrink(self) -> bool:
        """Give the room of what was deleted back to the disk. False if another process was in the way."""
        return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._turn:
            self._connection.close()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            what = self._schema.holds.capitalize()
            raise LabError(f"{what} cannot be stored at {self.path}: {error.strerror}. DLAB_DATA sets where.") from None
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    def _explained(self, error: sqlite3.DatabaseError) -> LabError:
        code, what = getattr(error, "sqlite_errorcode", 0) & 0xFF, self._schema.holds
        if code == sqlite3.SQLITE_FULL and not self.path:
            return TooLarge("This shared lab has no memory left for that run. Run a sample, or use your own computer.")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return LabError(
                f"The disk that holds {self.path} is full or cannot be written to. "
                f"What was stored is safe: free some space{', then resume the run' if self._schema is RUNS else ''}."
            )
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return LabError(f"{self.path} is damaged, or is not a database of {what}. Move it away to start a new one.")
        return LabError(f"The {what} in {self.path or 'memory'} cannot be used: {error}.")
