"""The contract between the lab and a model family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Protocol, TypeVar

from ..decisions import Decision, Question, Reading

T = TypeVar("T")


@dataclass(frozen=True)
class Facts:
    """How a loaded model describes itself."""

    revision: str  # changes whenever the checkpoint does
    device: str  # the one that really runs
    engine: str
    precision: str
    confidence: str  # how its makers define confidence, in a few words
    prompt: str = ""  # names whatever else shapes its answers, such as the wording of hypotheses
    parameters: int | None = None
    drift: float | None = None  # the largest change in a probability that lower precision caused in the check
    engine_note: str = ""  # why this engine and precision
    thread_safe: bool = False  # a small torch model whose `predict` may run on several threads at once
    former_revisions: tuple[str, ...] = ()  # what version 1 called these same files

    @property
    def identity(self) -> dict[str, str]:
        """What must be unchanged for a stored answer, or a certified bound, to still hold."""
        return {"revision": self.revision, "engine": self.engine, "precision": self.precision, "prompt": self.prompt}

    def matches(self, identity: Mapping[str, str]) -> bool:
        """Whether a stored identity is this model's, under its revision or a former one."""
        return any(identity == self.identity | {"revision": one} for one in (self.revision, *self.former_revisions))


class Backend(ABC):
    facts: Facts
    trained_on: frozenset[int] = frozenset()  # `row_marks` of the rows that it must not be judged on
    questions: Mapping[str, Question] = MappingProxyType({})  # those that it was trained for, by name

    @abstractmethod
    def predict(self, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        """A reading for every question of every decision. Long work calls `check_stop()` between its steps."""


class Loading(Protocol):
    """How a model that is loading reports its progress and takes the device lock."""

    def report(self, step: str, share: float | None = None) -> None:
        """Show what is happening, and the share of it that is done."""

    def on_device(self, work: Callable[[], T]) -> T:
        """Do heavy work under the device lock. Downloads stay outside it."""


@dataclass(frozen=True)
class Unwatched:
    """A `Loading` for work outside the lab."""

    show: Callable[[str], None] = lambda step: None

    def report(self, step: str, share: float | None = None) -> None:
        self.show(step)

    def on_device(self, work: Callable[[], T]) -> T:
        return work()


@dataclass(frozen=True)
class Source:
    """A model that the lab knows of, whether or not it will load."""

    key: str
    name: str
    family: str
    origin: str  # a Hub repo, a folder's name or a server's address
    load: Callable[[Loading], Backend]
    note: str = ""
    remote: bool = False  # data leaves this machine; asked one decision a call, concurrently, outside the lock
    folder: Path | None = None  # where a model under MODELS_DIR or the trained folder lives
    parent: str = ""  # for a model in int8, the key of the one that it is made from
