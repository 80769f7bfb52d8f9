"""Runs of every kind: what each is about, who is working on it, and how it ended."""

import json
import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from ..decisions import Case, Json, write_json
from ..errors import Busy, NotFound, quoted
from ..settings import Settings
from .answers import RunAnswers
from .database import FORMAT, Database
from .datasets import Snapshot, StoredDataset, add_dataset

SHARED_BYTES = 256 * 2**20
LABELLING = "labelling"  # stored as a run is, and listed apart
_ERASED = "erased"  # a record's key
_COLUMNS = "id, kind, title, created, done, headline, about, models, versions"
_PACKAGES = ("decisionlab", "torch", "transformers", "laya")

RunStatus = Literal["running", "stopped", "done"]


@dataclass(frozen=True)
class StoredModel:
    """What a run remembers of a model."""

    name: str
    family: str
    remote: bool
    device: str
    identity: dict[str, str]  # that its answers belong to


@dataclass(frozen=True)
class Run:
    id: str
    kind: str
    title: str
    created: str
    status: RunStatus
    headline: str
    about: dict[str, Json]  # its settings, which each kind of run reads into a type of its own
    models: dict[str, StoredModel]  # by key
    versions: dict[str, str | int]  # of the format and the packages, when it began


class Store:
    """The runs on this computer. Any number of threads and processes may use them at once."""

    id_bytes = 5
    reuses_predictions = True
    in_memory = False

    def __init__(self, path: Path | None) -> None:
        self._db = Database(path)

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def together(self) -> AbstractContextManager[object]:
        """Make several changes as one."""
        return self._db.writing()

    # Runs

    def begin(self, kind: str, title: str, about: Mapping[str, Json], models: Mapping[str, StoredModel]) -> Run:
        run_id, created = secrets.token_hex(self.id_bytes), datetime.now(UTC).isoformat(timespec="seconds")
        values = run_id, kind, title, created, write_json(about), _models_json(models), write_json(_versions())
        with self._db.writing() as db:
            db.execute(
                "INSERT INTO runs (id, kind, title, created, about, models, versions) VALUES (?,?,?,?,?,?,?)", values
            )
        return self.get(run_id)

    def set_about(self, run_id: str, about: Mapping[str, Json]) -> None:
        self._set(run_id, {"about": write_json(about)})

    def set_models(self, run_id: str, models: Mapping[str, StoredModel]) -> None:
        self._set(run_id, {"models": _models_json(models)})

    def finish(self, run_id: str, headline: str, result: Json = None) -> None:
        self._set(run_id, {"done": True, "headline": headline, "result": write_json(result)})

    def reopen(self, run_id: str) -> None:
        self._set(run_id, {"done": False, "headline": ""})

    def get(self, run_id: str) -> Run:
        return self._run(self._row(run_id, _COLUMNS))

    def result(self, run_id: str) -> Json:
        return json.loads(self._row(run_id, "result")[0])

    def answers(self, run_id: str) -> RunAnswers:
        return RunAnswers(self._db, self._number(run_id))

    def cases(self, run_id: str) -> Snapshot:
        """The run's dataset, with its labels as they were when the run began."""
        return Snapshot(self._db, *self._row(run_id, "number, dataset, last_label"))

    def dataset(self, run_id: str) -> StoredDataset:
        return StoredDataset(self._db, self._row(run_id, "dataset")[0])

    def about(self, run_id: str) -> dict[str, Json]:
        return dict(json.loads(self._row(run_id, "about")[0]))

    def use_dataset(self, run_id: str, dataset: StoredDataset) -> None:
        self._set(run_id, {"dataset": dataset.number, "last_label": dataset.last_label()})

    def delete(self, run_id: str) -> None:
        with self.working_on(run_id), self._db.writing() as db:
            db.execute("DELETE FROM runs WHERE id = ?", [run_id])
            self.drop_unused()
        self._db.shrink()
        self._drop_lock(run_id)

    def _row(self, run_id: str, columns: str) -> Any:
        for row in self._db.rows(f"SELECT {columns} FROM runs WHERE id = ?", [run_id if run_id.isalnum() else ""]):
            return row
        raise NotFound(f"There is no run {quoted(run_id)}.")

    def _number(self, run_id: str) -> int:
        return int(self._row(run_id, "number")[0])

    def _run(self, row: Any) -> Run:
        run_id, kind, title, created, done, headline, *documents = row
        about, cards, versions = map(json.loads, documents)
        status: RunStatus = "done" if done else "running" if self._is_claimed(run_id) else "stopped"
        models = {key: StoredModel(**card) for key, card in cards.items()}
        return Run(run_id, kind, title, created, status, headline, about, models, versions)

    def _set(self, run_id: str, fields: Mapping[str, object]) -> None:
        with self._db.writing() as db:
            for name, value in fields.items():
                db.execute(f"UPDATE runs SET {name} = ? WHERE number = ?", [value, self._number(run_id)])

    # Datasets

    def add_dataset(
        self,
        name: str,
        cases: Sequence[Case],
        columns: Sequence[str] = (),
        cells: Sequence[Sequence[Json]] | None = None,
        own: bool = False,
    ) -> StoredDataset:
        """It goes with its last run. Stored rows are used again, unless the caller needs its `own` to add labels."""
        return add_dataset(self._db, name, cases, columns, cells, own)

    def erase_states(self, run_ids: Iterable[str], case_ids: Sequence[str]) -> bool:
        """From the datasets of these runs or jobs. False if another process kept the write-ahead log from emptying."""
        with self.together():
            for run_id in run_ids:
                if self.dataset(run_id).erase_states(case_ids):
                    self.keep(run_id, _ERASED, {0: True})
        return self._db.shrink()

    def is_erased(self, run_id: str) -> bool:
        """Whether some of its rows have lost their states."""
        return bool(self.record(run_id, _ERASED, 0))

    def drop_unused(self) -> None:
        """Remove the datasets and predictions that no run refers to."""
        with self._db.writing() as db:
            db.execute("DELETE FROM datasets WHERE NOT EXISTS (SELECT 1 FROM runs WHERE dataset = datasets.number)")
            db.execute(
                "DELETE FROM predictions WHERE NOT EXISTS "
                "(SELECT 1 FROM run_answers WHERE prediction = predictions.number)"
            )

    # Records: what a run keeps as it goes, other than answers to cases

    def keep(self, run_id: str, key: str, records: Mapping[int, Json]) -> None:
        with self._db.writing() as db:
            run = self._number(run_id)
            rows = ((run, key, number, write_json(record)) for number, record in records.items())
            db.executemany("INSERT OR REPLACE INTO records VALUES (?,?,?,?)", rows)

    def kept(self, run_id: str, key: str) -> dict[int, Json]:
        query = "SELECT number, record FROM records WHERE run = ? AND key = ? ORDER BY number"
        return {number: json.loads(record) for number, record in self._db.rows(query, [self._number(run_id), key])}

    def record(self, run_id: str, key: str, number: int) -> Json:
        """One of those that are kept, or None."""
        query = "SELECT record FROM records WHERE run = ? AND key = ? AND number = ?"
        return json.loads(self._db.value(query, [self._number(run_id), key, number]) or "null")

    def forget(self, run_id: str, key: str) -> None:
        with self._db.writing() as db:
            db.execute("DELETE FROM records WHERE run = ? AND key = ?", [self._number(run_id), key])

    # Who is working on a run

    @contextmanager
    def working_on(self, run_id: str) -> Iterator[None]:
        """Be the only one to change a run. The system frees the claim when its process dies."""
        self._number(run_id)
        with ExitStack() as claim:
            with self._db.explaining():
                try:
                    claim.enter_context(self._claim(run_id, seconds=0.5))  # outlasts another's glance at the status
                except Timeout:
                    raise in_progress(run_id) from None
            yield

    def _is_claimed(self, run_id: str) -> bool:
        try:
            with self._claim(run_id, seconds=0.02):
                return False
        except OSError as error:
            return isinstance(error, Timeout)

    def _claim(self, run_id: str, seconds: float) -> AbstractContextManager[object]:
        return FileLock(self._lock_file(run_id)).acquire(seconds, poll_interval=0.01)

    def _lock_file(self, run_id: str) -> Path:
        return Path(self._db.path or "").with_name("locks") / run_id

    def _drop_lock(self, run_id: str) -> None:
        with suppress(OSError):
            self._lock_file(run_id).unlink()

    def list(self, labelling: bool = False) -> list[Run]:
        """The runs, or else the labelling jobs, newest first."""
        query = f"SELECT {_COLUMNS} FROM runs WHERE (kind = ?) = ? ORDER BY number DESC"
        return [self._run(row) for row in self._db.rows(query, [LABELLING, labelling])]


class _MemoryStore(Store):
    """A shared lab's runs: never written down or listed, and dropped oldest first to make room."""

    id_bytes = 16
    reuses_predictions = False  # or a visitor could find out what others have asked
    in_memory = True

    def __init__(self, size: int) -> None:
        super().__init__(None)
        self._db.limit_size(size)
        self._size = size
        self._locks: dict[str, threading.Lock] = {}

    def begin(self, kind: str, title: str, about: Mapping[str, Json], models: Mapping[str, StoredModel]) -> Run:
        self._make_room()
        return super().begin(kind, title, about, models)

    def _make_room(self) -> None:
        for run in reversed([*super().list(labelling=True), *super().list()]):  # a person's labels go last
            if self._db.size <= self._size // 2:
                return
            if run.status != "running":
                self.delete(run.id)

    @contextmanager
    def _claim(self, run_id: str, seconds: float) -> Iterator[None]:
        lock = self._locks.setdefault(run_id, threading.Lock())
        if not lock.acquire(timeout=seconds):
            raise Timeout(run_id)
        try:
            yield
        finally:
            lock.release()

    def _drop_lock(self, run_id: str) -> None:
        self._locks.pop(run_id, None)

    def list(self, labelling: bool = False) -> list[Run]:
        return []


def in_progress(run_id: str) -> Busy:
    return Busy(f"Run {run_id} is in progress. Wait for it, or stop it first.")


def database_path(settings: Settings) -> Path:
    return settings.dlab_data / "runs.db"


def open_store(settings: Settings) -> Store:
    return Store(database_path(settings))


def memory_store(size: int = SHARED_BYTES) -> Store:
    return _MemoryStore(size)


def _models_json(models: Mapping[str, StoredModel]) -> str:
    return write_json({key: vars(model) for key, model in models.items()})


@cache
def _versions() -> dict[str, str | int]:
    versions: dict[str, str | int] = {"format": FORMAT}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
