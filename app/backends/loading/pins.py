"""A model as a policy was certified with it: from the policy's own copy, and on the same engine and precision."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from ...decisions import write_json
from ...decisions.keys import parent_key
from ...errors import ModelError, unknown
from ...settings import Settings
from ..base import Backend, Loading, Source
from .checkpoint import recognise
from .discovery import discover
from .loaders import load_folder

_ENGINE_SETTINGS = {"reference": "reference", "exact": "exact", "fast": "auto", "int8": "auto"}


@dataclass(frozen=True)
class Pin:
    model: str  # its key when it was certified
    identity: Mapping[str, str]
    folder: Path | None = None  # the copy; without one, the files are those of the lab's model of that key

    @cached_property
    def key(self) -> str:
        """What the lab calls it. Policies that were certified with the same model share it."""
        return f"{self.model}@{hashlib.sha256(write_json(dict(self.identity)).encode()).hexdigest()[:12]}"

    def source(self, settings: Settings) -> Source:
        family = "Unknown"
        with suppress(ModelError, OSError):
            family = recognise(self.folder).name if self.folder else family
        return Source(self.key, self.model, family, "", partial(self._load, settings), folder=self.folder)

    def _load(self, settings: Settings, loading: Loading) -> Backend:
        engine = _ENGINE_SETTINGS.get(self.identity.get("engine", ""), settings.engine)
        precision = self.identity.get("precision", "") if engine == "auto" else ""
        settings = settings.model_copy(update={"engine": engine, "precision": precision})
        if self.folder and self.folder.is_dir():  # which a node of a cluster may not see
            return load_folder(self.folder, settings, loading)
        sources = {source.key: source for source in discover(settings) if not source.remote}
        if parent_key(self.model) not in sources:
            raise ModelError(unknown("model", self.model, sources), "Put it back, or deploy the policy again.")
        return sources[parent_key(self.model)].load(loading)
