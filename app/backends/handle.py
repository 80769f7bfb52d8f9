"""One model in the lab: its source, how far it has loaded, and the card that says so."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from ..decisions import Decision, Json, Option, Question
from ..errors import ModelError, explain
from ..stopping import check_stop
from .base import Backend, Facts, Source
from .scheduling import ModelLock

if TYPE_CHECKING:
    from .remote.base import Remote

_YES_OR_NO = Question("noul", "The parcel is late.", (Option("true"), Option("false")))
_WARM_UP = Decision("The parcel was due on Monday and has still not arrived.", {"late": _YES_OR_NO})
_COPYING_SECONDS = 1.0  # a folder that changed this lately may still be filling
_CARD_FOR_VISITORS = (
    *("name", "family", "note", "remote", "status", "step", "progress", "skipped", "load_seconds"),
    *("revision", "device", "engine", "precision", "confidence", "parameters", "drift", "parent"),
)
FAILED_FOR_VISITORS = "It did not load. The lab's owner can see why."


@dataclass
class _Loading:
    _on_device: Callable[..., Any]
    connect: bool = False
    step: str = "Waiting for its turn"
    share: float | None = None
    used_device: bool = False

    def on_device(self, work: Callable[[], Any]) -> Any:
        self.used_device = True
        return self._on_device(work)

    def report(self, step: str, share: float | None = None) -> None:
        self.step, self.share = step, share


class ModelHandle:
    def __init__(self, source: Source, on_device: Callable[..., Any], warm_up: bool) -> None:
        self.source = self._latest = source
        self._on_device = on_device
        self._warm_up = warm_up
        self._one_load = threading.Lock()
        self._loading: _Loading | None = None
        self._backend: Backend | None = None
        self._failure: ModelError | None = None
        self._load_seconds = 0.0
        self._files: dict[str, tuple[int, float]] = {}  # of its folder, when it was last loaded
        self.trained: bool | None = None  # whether it was trained on a user's rows; None until it has loaded
        self.lock = ModelLock()

    @property
    def status(self) -> Literal["loading", "ready", "error"]:
        return "loading" if self._loading else "ready" if self._backend and not self._failure else "error"

    @property
    def untried(self) -> bool:
        return self.status == "error" and self._failure is None

    @property
    def outdated(self) -> bool:
        """Whether its folder calls for another load: a failed model's files changed, or a working one lost some."""
        if not self.source.folder or self._loading or self.untried:
            return False
        files = _files_in(self.source.folder)
        if any(0 <= time.time() - changed < _COPYING_SECONDS for _, changed in files.values()):
            return False
        return files != self._files if self._failure else not files.keys() >= self._files.keys()

    @property
    def backend(self) -> Backend:
        """The loaded model, or an error that says why there is none."""
        if (backend := self._backend) and not self._failure:
            return backend
        raise self._why_not()

    @property
    def ready_facts(self) -> Facts | None:
        backend, remote = self._backend, self._remote
        return backend.facts if backend and self.status == "ready" and (not remote or remote.connected) else None

    @property
    def _remote(self) -> "Remote | None":
        return cast("Remote | None", self._backend) if self.source.remote else None

    def _why_not(self) -> ModelError:
        if self._loading:
            return ModelError("It is still loading.", "Try again when its card says ready.")
        if self._failure:
            return ModelError(str(self._failure), self._failure.remedy)
        if self.source.parent:
            return ModelError("It is not loaded yet.", "Load it now, or name it in LOAD_ORDER.")
        return ModelError("It is not loaded, because LOAD_ORDER leaves it out.", "Load it now, or add it there.")

    def offer(self, source: Source) -> None:
        """Take the model's latest description. One that is answering keeps its own until it is loaded again."""
        self._latest = source
        if self.status == "error":
            self.source = source

    def queue(self, connect: bool = False) -> None:
        """Mark the model as due to be loaded, or loaded again. Loading calls no server, unless it is to `connect`."""
        self._loading = self._loading or _Loading(self._on_device, connect)

    def load(self) -> None:
        """Do the load that is due, or wait for whoever is doing it."""
        with self._one_load:
            if loading := self._loading:
                self._backend = self._failure = None
                self.source = self._latest
                self._files = _files_in(self.source.folder) if self.source.folder else {}
                try:
                    self._backend = self._load(loading)
                    if loading.connect:
                        self._greet()
                except Exception as error:
                    remedy = error.remedy if isinstance(error, ModelError) else ""
                    self._failure = ModelError(explain(error), remedy or "Check the model's files, then retry.")
                finally:
                    self._loading = None

    def connect(self) -> None:
        """Greet a remote model that has not answered yet. One that failed is tried again: servers come back."""
        if not (remote := self._remote) or remote.connected:
            return
        while not self._one_load.acquire(timeout=0.1):
            check_stop()
        try:
            self._greet()
        finally:
            self._one_load.release()

    def _greet(self) -> None:
        if (remote := self._remote) and not remote.connected:
            try:
                remote.greet()
                self._failure = None
            except ModelError as error:
                self._failure = error

    def _load(self, loading: _Loading) -> Backend:
        started = time.perf_counter()
        loading.report("Loading")
        backend = self.source.load(loading)
        self.trained = bool(backend.trained_on)
        if self._warm_up and not self.source.remote:
            loading.report("Warming up")
            warm_up = partial(backend.predict, [_WARM_UP])
            loading.on_device(warm_up) if loading.used_device else warm_up()
        self._load_seconds = time.perf_counter() - started
        return backend

    def card(self) -> dict[str, Json]:
        source = self.source
        card = {name: getattr(source, name) for name in ("name", "family", "origin", "note", "remote")}
        if source.parent:
            card["parent"] = source.parent
        if remote := self._remote:
            card |= {"connected": remote.connected, "wait_seconds": round(remote.wait_seconds)}
        if loading := self._loading:
            return card | {"status": "loading", "step": loading.step, "progress": loading.share}
        if (backend := self._backend) and not self._failure:
            return card | {"status": "ready", "load_seconds": round(self._load_seconds, 2), **asdict(backend.facts)}
        why = self._why_not()
        return card | {"status": "error", "error": str(why), "remedy": why.remedy, "skipped": self.untried}

    def card_for_visitors(self) -> dict[str, Json]:
        """The card without the fields that can hold a path or a file's name."""
        full = self.card()
        card = {"origin": ""} | {name: full[name] for name in _CARD_FOR_VISITORS if name in full}
        if full["status"] == "error":
            card |= {"error": full["error"] if self.untried else FAILED_FOR_VISITORS, "remedy": ""}
        return card


def _files_in(folder: Path) -> dict[str, tuple[int, float]]:
    """Size and time of change by path, two levels deep. Names that start with . or _ are other tools' files."""
    files = {}
    with suppress(OSError):
        for path in (*folder.glob("[!._]*"), *folder.glob("[!._]*/[!._]*")):
            with suppress(OSError):
                if path.is_file():
                    status = path.stat()
                    files[str(path)] = status.st_size, max(status.st_mtime, status.st_ctime)
    return files
