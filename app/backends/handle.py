"""One model in the lab: its source, how far it has loaded, and the card that says so."""

import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

from ..decisions import Decision, Json, Option, Question
from ..errors import ModelError, explain
from ..stopping import check_stop
from .base import Backend, Source

if TYPE_CHECKING:
    from .remote.base import Remote

_YES_OR_NO = Question("noul", "The parcel is late.", (Option("true"), Option("false")))
_WARM_UP = Decision("The parcel was due on Monday and has still not arrived.", {"late": _YES_OR_NO})


@dataclass
class _Loading:
    on_device: Callable[..., Any]
    connect: bool = False
    step: str = "Waiting for its turn"
    share: float | None = None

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

    @property
    def status(self) -> Literal["loading", "ready", "error"]:
        return "loading" if self._loading else "ready" if self._backend and not self._failure else "error"

    @property
    def untried(self) -> bool:
        return self.status == "error" and self._failure is None

    @property
    def backend(self) -> Backend:
        """The loaded model, or an error that says why there is none."""
        if (backend := self._backend) and not self._failure:
            return backend
        raise self._why_not()

    @property
    def _remote(self) -> "Remote | None":
        return cast("Remote | None", self._backend) if self.source.remote else None

    def _why_not(self) -> ModelError:
        if self._loading:
            return ModelError("It is still loading.", "Try again when its card says ready.")
        if self._failure:
            return ModelError(str(self._failure), self._failure.remedy)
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
        if self._warm_up and not self.source.remote:
            loading.report("Warming up")
            self._on_device(lambda: backend.predict([_WARM_UP]))
        self._load_seconds = time.perf_counter() - started
        return backend

    def card(self) -> dict[str, Json]:
        source = self.source
        card = {name: getattr(source, name) for name in ("name", "family", "origin", "note", "remote")}
        if remote := self._remote:
            card |= {"connected": remote.connected, "wait_seconds": round(remote.wait_seconds)}
        if loading := self._loading:
            return card | {"status": "loading", "step": loading.step, "progress": loading.share}
        if (backend := self._backend) and not self._failure:
            return card | {"status": "ready", "load_seconds": round(self._load_seconds, 2), **asdict(backend.facts)}
        why = self._why_not()
        return card | {"status": "error", "error": str(why), "remedy": why.remedy, "skipped": self.untried}
