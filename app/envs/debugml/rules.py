"""Repair what is broken, touch nothing else, and stop."""

from random import Random
from types import MappingProxyType
from typing import Literal, get_args

from ..contract import Action, Effect, Grade, Observation, Options, Rules, Task
from .pipeline import BEST, GOOD_SPLIT, MAX_FEATURES, Config, ModelType, Pipeline, draw_broken

Change = Literal["add_scaling", "fix_split", "add_feature", "remove_feature", "stop"]
MAX_STEPS = 15
HIGH_ACCURACY = 0.9
LEAST_AT_STAKE = 0.05  # the scale on which a loss is judged where there is little or nothing to gain
_STARTS = {
    "fix_basics": Config(False, 5, 0.9),
    "optimize_features": Config(True, 6, GOOD_SPLIT),
    "stability_optimization": BEST,
}
_MEANINGS: dict[Change, str] = {
    "add_scaling": "the inputs are not scaled",
    "fix_split": "the test set is larger than 20% of the data",
    "add_feature": "the model has fewer than 3 features",
    "remove_feature": "the model has more than 5 features",
    "stop": "the inputs are scaled, the test set is 20% and there are 3 to 5 features",
}


class PipelineAction(Action):
    action_type: Change

    @property
    def label(self) -> str:
        return self.action_type.replace("_", " ")

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.action_type]


ACTIONS = {change: PipelineAction(action_type=change) for change in get_args(Change)}


class PipelineObservation(Observation):
    accuracy: float
    precision: float
    recall: float
    scaling: bool
    feature_count: int
    test_split: float
    model_type: ModelType


def _naive(seen: PipelineObservation) -> PipelineAction:
    """Turns on scaling, whatever is wrong, and stops."""
    return ACTIONS["stop" if seen.last_action else "add_scaling"]


def _changed(config: Config, change: Change) -> Config:
    count = config.feature_count + (change == "add_feature") - (change == "remove_feature")
    return Config(
        scaling=config.scaling or change == "add_scaling",
        feature_count=min(max(count, 1), MAX_FEATURES),
        test_split=GOOD_SPLIT if change == "fix_split" else config.test_split,
    )


class DebugML(Rules[PipelineAction, PipelineObservation]):
    title = "Debug a pipeline"
    description = "Repair a misconfigured ML pipeline in as few steps as it takes, and stop when it is sound."
    question = "What should the engineer do next?"
    tasks = MappingProxyType(
        {
            "fix_basics": Task("Scaling is off, and nearly all the data is held out.", MAX_STEPS),
            "optimize_features": Task("One feature too many: reach 3 to 5.", MAX_STEPS),
            "full_pipeline_optimization": Task("Anything may be wrong. Fix all of it.", MAX_STEPS),
            "stability_optimization": Task("Nothing is wrong. Leave it alone.", MAX_STEPS),
        }
    )
    action_type = PipelineAction
    observation_type = PipelineObservation
    scripts = MappingProxyType({"naive": _naive})

    def __init__(self, task: str, rng: Random, options: Options) -> None:
        self.pipeline = Pipeline(rng)
        self.path = [_STARTS.get(task) or draw_broken(rng)]  # the configuration at the start and after every change
        self.previous: Change | None = None

    def apply(self, action: PipelineAction, steps_left: int) -> Effect:
        if action.action_type == "stop":
            return Effect(0, done=True)
        before, after = self.path[-1], _changed(self.path[-1], action.action_type)
        repeated = action.action_type == self.previous or after in self.path
        # The bonus is paid once; on every step it would pay a policy to dawdle.
        peak = max(map(self.pipeline.accuracy, self.path))
        bonus = 0.05 * (peak < HIGH_ACCURACY <= self.pipeline.accuracy(after))
        self.previous = action.action_type
        self.path.append(after)
        if after == before:
            return Effect(-0.01, error="That changed nothing.")
        return Effect(self.pipeline.raw_score(after) - self.pipeline.raw_score(before) - 0.02 * repeated + bonus)

    def observe(self) -> PipelineObservation:
        config = self.path[-1]
        shown = {**self.pipeline.metrics(config), **config._asdict(), "model_type": self.pipeline.model_type}
        return PipelineObservation.model_validate(shown)

    def grade(self) -> Grade:
        """Half for the goal and half for nearing the best accuracy, less the steps that the best play does without."""
        start, end = self.path[0], self.path[-1]
        first, last, best = map(self.pipeline.raw_score, (start, end, BEST))
        extra_steps = max(0, len(self.path) - 1 - start.repairs)
        goal = extra_steps == 0 if start.healthy else end.healthy
        nearness = max(0.0, 1 - (best - last) / max(best - first, LEAST_AT_STAKE * start.healthy, 1e-4))
        score = max(0.0, (goal + nearness) / 2 - extra_steps * (0.015 if start.healthy else 0.01))
        parts = {"goal": float(goal), "accuracy": round(nearness, 4), "extra_steps": extra_steps}
        return Grade(score=round(score, 4), success=goal, parts=parts)

    def right_actions(self) -> list[PipelineAction]:
        config = self.path[-1]
        repairs = [action for change, action in ACTIONS.items() if _changed(config, change).repairs < config.repairs]
        # Features first, but never twice running while another repair waits: a repeat costs reward.
        repairs.sort(key=lambda action: (action.action_type == self.previous, "feature" not in action.action_type))
        return repairs + [ACTIONS["stop"]] * config.healthy

    @staticmethod
    def legal_actions(seen: PipelineObservation) -> list[PipelineAction]:
        return list(ACTIONS.values())

    @staticmethod
    def describe(seen: PipelineObservation) -> str:
        features = f"{seen.feature_count} feature{'s' * (seen.feature_count > 1)}"
        return (
            f"The {seen.model_type} model has accuracy {seen.accuracy:.2f}, precision {seen.precision:.2f} "
            f"and recall {seen.recall:.2f}.\nThe inputs are {'scaled' if seen.scaling else 'not scaled'}. "
            f"The test set is {seen.test_split:.0%} of the data. The model has {features}."
        )
