"""`reset` and `step` around any rules: validation, the step budget, and the observation as a decision."""

import hashlib
from collections.abc import Mapping
from random import Random
from typing import Any

from ..decisions import Decision, Json, Option, Question
from ..decisions.shapes import parse_as
from ..errors import InputError, quoted, unknown
from .contract import Action, Observation, Rules, Shape

QUESTION = "action"
MAX_SEED = 2**63 - 1


class State(Shape):
    """Where an episode stands. Like the observation, it hides what the policy has yet to find out."""

    env: str
    task: str
    seed: int
    options: dict[str, Json]
    step_count: int
    total_reward: float
    done: bool


class Environment:
    def __init__(self, name: str, rules: type[Rules[Any, Any]], options: Mapping[str, Json] | None = None) -> None:
        self.name = name
        self.rules = rules
        for option in options or ():
            if option not in rules.options_type.model_fields:
                raise InputError(unknown(f"option of {name}", option, rules.options_type.model_fields), (option,))
        self.options = parse_as(rules.options_type, options or {})
        self._episode: Rules[Any, Any] | None = None
        self._seen = Observation()

    def reset(self, task: str | None = None, seed: int = 0) -> Observation:
        """Start an episode of a task, or of the first. The same task and seed give the same episode."""
        task = self.task_named(next(iter(self.rules.tasks)) if task is None else task)
        if type(seed) is not int or not 0 <= seed <= MAX_SEED:
            raise InputError(f"The seed must be a whole number from 0 to {MAX_SEED}, not {quoted(seed)}.", ("seed",))
        self._task, self._seed = task, seed
        self._rewards: list[float] = []
        self._episode = self.rules(task, Random(f"{task}/{seed}"), self.options)
        return self._observe()

    def step(self, action: Action | Mapping[str, Json]) -> Observation:
        episode = self._running()
        if not isinstance(action, self.rules.action_type):
            action = parse_as(self.rules.action_type, action)
        assert isinstance(action, Action)
        steps_left = self._seen.steps_left - 1
        effect = episode.apply(action, steps_left)
        done = effect.done or steps_left == 0
        self._rewards.append(reward := round(effect.reward, 4))
        grade = episode.grade() if done else None
        return self._observe(last_action=action.label, last_error=effect.error, reward=reward, done=done, grade=grade)

    def task_named(self, task: object) -> str:
        if not isinstance(task, str) or task not in self.rules.tasks:
            raise InputError(unknown(f"task of {self.name}", task, self.rules.tasks), ("task",))
        return task

    @property
    def observation(self) -> Observation:
        self._started()
        return self._seen

    @property
    def state(self) -> State:
        return State(
            done=self.observation.done,
            env=self.name,
            task=self._task,
            seed=self._seed,
            options=self.options.model_dump(),
            step_count=len(self._rewards),
            total_reward=round(sum(self._rewards), 4),
        )

    def legal_actions(self) -> dict[str, Action]:
        """By label, in an order that the seed fixes for the whole episode."""
        self._running()
        actions = {action.label: action for action in self.rules.legal_actions(self._seen)}
        return {label: actions[label] for label in sorted(actions, key=self._rank)}

    def right_actions(self) -> list[Action]:
        return list(self._running().right_actions())

    def decision(self) -> Decision:
        """The observation as any model can take it. Only the last step is counted down, so a loop repeats itself."""
        options = tuple(Option(label, action.meaning) for label, action in self.legal_actions().items())
        warning = "\nThis is the last step." if self._seen.steps_left == 1 else ""
        question = Question("choice", self.rules.question, options)
        return Decision(self.rules.describe(self._seen) + warning, {QUESTION: question})

    def _rank(self, label: str) -> bytes:
        return hashlib.blake2b(f"{self._task}/{self._seed}/{label}".encode(), digest_size=8).digest()

    def _observe(self, **outcome: Json) -> Observation:
        steps_left = self.rules.tasks[self._task].max_steps - len(self._rewards)
        common = {"task": self._task, "steps_left": steps_left, **outcome}
        seen: Observation = self._started().observe()
        self._seen = seen.model_copy(update=common)
        return self._seen

    def _started(self) -> Rules[Any, Any]:
        if self._episode is None:
            raise InputError("There is no episode yet. Reset first.")
        return self._episode

    def _running(self) -> Rules[Any, Any]:
        episode = self._started()
        if self._seen.done:
            raise InputError("The episode is over. Reset to start another.")
        return episode
