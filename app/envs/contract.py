"""What an environment's author writes: typed actions, observations and options, and the rules of one episode."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Options(Shape):
    """Switches. A field's title and description say what happens when it is moved from its default."""


class Action(Shape):
    @property
    @abstractmethod
    def label(self) -> str:
        """A few words, unique among the legal actions: the option that a model chooses."""

    @property
    def meaning(self) -> str | None:
        """The option's description. It may say when the action is called for, never whether it is now."""
        return None


class Grade(Shape):
    score: float  # from 0 to 1
    success: bool
    parts: dict[str, float]  # what the score is made of


class Observation(Shape):
    """All that a policy may know. The fields here are filled in for every environment."""

    task: str = ""
    steps_left: int = 0
    last_action: str | None = None
    last_error: str | None = None
    reward: float | None = None
    done: bool = False
    grade: Grade | None = None


@dataclass(frozen=True)
class Task:
    summary: str
    max_steps: int


class Effect(NamedTuple):
    reward: float
    done: bool = False
    error: str | None = None  # why the action achieved nothing


A = TypeVar("A", bound=Action)
Seen = TypeVar("Seen", bound=Observation)


class Rules(ABC, Generic[A, Seen]):
    """One episode. The static methods see only the observation, so nothing hidden can reach a policy."""

    title: ClassVar[str]
    description: ClassVar[str]
    question: ClassVar[str]
    tasks: ClassVar[Mapping[str, Task]]
    action_type: type[A]
    observation_type: type[Seen]
    options_type: ClassVar[type[Options]] = Options
    scripts: ClassVar[Mapping[str, Callable[[Any], Action]]]  # policies on the observation; one is "naive"

    @abstractmethod
    def __init__(self, task: str, rng: Random, options: Any) -> None:
        """Draw the episode. `rng` is the only source of chance."""

    @abstractmethod
    def apply(self, action: A, steps_left: int) -> Effect:
        """Take a step, with `steps_left` more allowed after it."""

    @abstractmethod
    def observe(self) -> Seen: ...

    @abstractmethod
    def grade(self) -> Grade:
        """Judge the episode as it stands, once it has ended."""

    @abstractmethod
    def right_actions(self) -> Sequence[A]:
        """Every action that a careful person might take now. The oracle takes the first."""

    @staticmethod
    @abstractmethod
    def legal_actions(seen: Seen) -> Sequence[A]:
        """At least two."""

    @staticmethod
    @abstractmethod
    def describe(seen: Seen) -> str:
        """The state that a model reads."""
