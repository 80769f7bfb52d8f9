"""Which models a lab has, which of them a visitor may see, and loading them."""

import copy
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Literal, Self, TypeVar

from ..decisions import Json, Question
from ..decisions.keys import int8_key, parent_key
from ..errors import InputError, ModelError, unknown
from ..settings import Settings, split_commas
from .base import Backend, Facts, Source
from .handle import FAILED_FOR_VISITORS, ModelHandle
from .loading.discovery import discover
from .loading.pins import Pin
from .loading.variants import has_int8, int8_sources
from .pools import ThreadPools, stopped_on_exit

T = TypeVar("T")
Models = str | Iterable[str] | None
"""Model keys, as a list or with commas. None or empty means all local ones but int8, and those in LOAD_ORDER."""


@dataclass(frozen=True)
class ModelCard:
    """What a model is, and how far it has loaded. `facts` has the rest, once it is ready."""

    name: str
    family: str
    origin: str
    remote: bool
    status: Literal["loading", "ready", "error"]
    step: str = ""  # of its load, as is the next
    progress: float | None = None
    wait_seconds: int = 0  # for a server's rate limit
    error: str = ""
    remedy: str = ""
    skipped: bool = False  # its status is "error" only because nobody has tried to load it


class _Models:
    """The handles by key, shared by a lab and its copy for visitors. The dict is replaced, never changed."""

    def __init__(self) -> None:
        self.handles: dict[str, ModelHandle] = {}
        self.pinned: dict[str, tuple[Pin, ModelHandle]] = {}  # policies' own, which no list of models shows
        self.discovering = threading.Lock()


class ModelRegistry:
    """The part of `Lab` that asks no model anything."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._models = _Models()
        self._for_visitors = False
        self._threads = ThreadPools()
        self.refresh()
        self._known(settings.load_order, "model in LOAD_ORDER")

    def status(self) -> dict[str, Json]:
        """A card for every model, as `GET /api/status` gives."""
        cards = {key: self._card(handle) for key, handle in self._handles.items()}
        folder = "" if self._for_visitors else str(self.settings.models_dir)
        env = {"models_dir": folder, "shared": self._for_visitors, "engine": self.settings.engine}
        return {"models": cards, "order": list(cards), "env": env}

    # What visitors may see

    def for_visitors(self) -> Self:
        """The same loaded models, less the private ones. Its cards and errors name no path."""
        lab = copy.copy(self)
        lab._for_visitors = True
        return lab

    def _shows(self, handle: ModelHandle) -> bool:
        if not self._hides_details(handle):
            return True
        # A trained model is named after its owner's file and knows its rows. A broken entry could be anything.
        source = handle.source
        return not (source.remote or source.family == "Unknown" or (source.folder and handle.trained is not False))

    def _hides_details(self, handle: ModelHandle) -> bool:
        return self._for_visitors and ("remote" if handle.source.remote else "models") not in self.settings.dlab_open

    # Which models there are

    @property
    def _handles(self) -> dict[str, ModelHandle]:
        return {key: handle for key, handle in self._models.handles.items() if self._shows(handle)}

    @property
    def order(self) -> list[str]:
        """A model in int8 joins it, after its parent, once it has been named."""
        return list(self._handles)

    @property
    def keys(self) -> list[str]:
        """Every key that may be named."""
        return list(dict.fromkeys([*self.order, *filter(None, map(self._int8_of, self._handles.values()))]))

    def _int8_of(self, handle: ModelHandle) -> str:
        """The key of the int8 that this caller may add to the lab, if any."""
        may_add = not self._for_visitors and not self.settings.spaces_zero_gpu
        return int8_key(handle.source.key) if may_add and has_int8(handle.source) else ""

    def _add_int8(self, key: str) -> None:
        with self._models.discovering:
            if key not in self._models.handles and (source := int8_sources(self.settings).get(key)):
                self._models.handles = _beside_parents(self._models.handles | {key: self._new_handle(source)})

    def _new_handle(self, source: Source) -> ModelHandle:
        return ModelHandle(source, self.on_device, not self.settings.spaces_zero_gpu)

    def refresh(self) -> list[str]:
        """Look for models again, and return the keys of the new ones. A model whose folder has gone is dropped."""
        with self._models.discovering:
            before, handles = self._models.handles, {}
            variants = int8_sources(self.settings) if any(old.source.parent for old in before.values()) else {}
            for source in (*discover(self.settings), *(variants[key] for key in before if key in variants)):
                handle = before.get(source.key) or self._new_handle(source)
                handle.offer(source)
                handles[source.key] = handle
            # A slip in models.toml must not take down the listed models that work.
            listed = {key: old for key, old in before.items() if old.status != "error" and not old.source.folder}
            self._models.handles = _beside_parents(handles | listed)
            for pin in self.pins:
                if pin.folder and not pin.folder.exists() and self._models.pinned[pin.key][1].status == "ready":
                    del self._models.pinned[pin.key]  # its policy has been deleted
            return [key for key in handles if key not in before]

    def load_changed(self) -> None:
        """In the background, load the new models that LOAD_ORDER allows, and again those whose folder has changed."""
        wanted = self.settings.load_order
        new = [key for key in self.refresh() if not wanted or key in wanted]
        if due := new + [key for key, handle in self._handles.items() if handle.outdated]:
            self.schedule(due).start()

    def select(self, models: Models = None) -> list[str]:
        """The named keys, each once. With none named, a remote or int8 model only if LOAD_ORDER names it."""
        return self._known(split_commas(models) or []) or [
            key
            for key, handle in self._handles.items()
            if not (handle.source.remote or handle.source.parent) or key in self.settings.load_order
        ]

    def _known(self, keys: Iterable[str], kind: str = "model") -> list[str]:
        keys = list(dict.fromkeys(keys))
        for key in keys:
            self._handle(key, kind)
        return keys

    def _handle(self, key: str, kind: str = "model") -> ModelHandle:
        if not (handle := self._find(key)):
            raise InputError(unknown(kind, key, self.keys if ":" in key else self.order), ("models",))
        return handle

    def _find(self, key: str) -> ModelHandle | None:
        if key not in self._models.handles and key != parent_key(key) and key in self.keys:
            self._add_int8(key)
        if handle := self._models.handles.get(key):
            return handle if self._shows(handle) else None
        pinned = self._models.pinned.get(key)
        return pinned[1] if pinned and not self._for_visitors else None

    def pin(self, pin: Pin) -> str:
        """Add a policy's own model, not yet loaded, and return its key. One that failed to load gets another try."""
        _, handle = self._models.pinned.get(pin.key, (None, None))
        if not handle or (handle.status == "error" and not handle.untried):
            handle = self._new_handle(pin.source(self.settings))
            self._models.pinned[pin.key] = pin, handle
        return pin.key

    @property
    def pins(self) -> list[Pin]:
        return [pin for pin, _ in list(self._models.pinned.values())]

    def is_remote(self, key: str) -> bool:
        return bool((handle := self._find(key)) and handle.source.remote)

    def describe(self, key: str) -> ModelCard:
        return self._describe(self._handle(key))

    def describe_all(self) -> dict[str, ModelCard]:
        return {key: self._describe(handle) for key, handle in self._handles.items()}

    def _describe(self, handle: ModelHandle) -> ModelCard:
        card = self._card(handle)
        return ModelCard(**{field.name: card[field.name] for field in fields(ModelCard) if field.name in card})

    def _card(self, handle: ModelHandle) -> dict[str, Json]:
        card = handle.card_for_visitors() if self._hides_details(handle) else handle.card()
        return card | {"int8": key} if (key := self._int8_of(handle)) else card

    def _backend(self, handle: ModelHandle) -> Backend:
        if self._hides_details(handle) and handle.status == "error" and not handle.untried:
            raise ModelError(FAILED_FOR_VISITORS)
        if handle.source.parent and handle.untried and not self._for_visitors:  # it is loaded when it is first asked
            self.schedule([handle.source.key]).start()
        return handle.backend

    def facts(self, key: str) -> Facts:
        return self._backend(self._handle(key)).facts

    def ready_facts(self, key: str) -> Facts | None:
        """The facts of a model that can answer at once, else None."""
        return handle.ready_facts if (handle := self._find(key)) else None

    def trained_on(self, key: str) -> frozenset[int]:
        return self._backend(self._handle(key)).trained_on

    def questions(self, key: str) -> Mapping[str, Question]:
        """Those that the model was trained for, by name."""
        return self._backend(self._handle(key)).questions

    # Loading

    def load(self, models: Models = None) -> list[str]:
        """Load the named models, or those in LOAD_ORDER, or all local ones. Returns the keys that are ready."""
        handles = self._models.handles
        named = self.select(models) if models else [key for key in self.settings.load_order if key in handles]
        handles = {key: self._handle(key) for key in named} if models else handles
        usual = [key for key, handle in handles.items() if not handle.source.parent]
        for key in named if models or self.settings.load_order else usual:
            handle = handles[key]
            if handle.untried:
                handle.queue()
            self._threads.run_here(handle.load)
            if key in named and self._shows(handle):
                handle.connect()
        chosen = named if models or self.settings.load_order else self.select()
        return [key for key in chosen if self._shows(handles[key]) and handles[key].status == "ready"]

    def require(self, models: Models = None) -> list[str]:
        """The models for a study, loaded: every one that is named, or else all of `load()` that will load."""
        ready = self.load(models)
        for key in self.select(models) if models else ():
            if key not in ready:
                card = self.describe(key)
                raise ModelError(f"{key} did not load. {card.error}", card.remedy)
        if not ready:
            raise ModelError("No model loaded.", "`decisionlab models` shows why.")
        return ready

    def schedule(self, keys: Iterable[str]) -> threading.Thread:
        """Mark these models as loading. Once started, the thread loads them, or loads them again, one by one.

        A remote model is contacted only if LOAD_ORDER names it or it is loaded again.
        """
        handles = [self._handle(key) for key in keys]
        for handle in handles:
            handle.queue(connect=handle.source.key in self.settings.load_order or not handle.untried)
        return threading.Thread(target=lambda: list(map(ModelHandle.load, handles)), name="loader", daemon=True)

    def on_device(self, work: Callable[[], T]) -> T:
        """Studies and loads take turns on one thread, so that their timings never compete."""
        with stopped_on_exit():
            return self._threads.submit("device", 1, work).result()


def _beside_parents(handles: dict[str, ModelHandle]) -> dict[str, ModelHandle]:
    places = {key: place for place, key in enumerate(handles)}
    return {key: handles[key] for key in sorted(handles, key=lambda key: places.get(parent_key(key), places[key]))}
