"""A pipeline's settings, and its accuracy as a function of them: undoing a change undoes its gain."""

from itertools import accumulate
from random import Random
from typing import Literal, NamedTuple, get_args

ModelType = Literal["linear", "svm", "tree"]
GOOD_SPLIT = 0.2
GOOD_FEATURES = range(3, 6)
MAX_FEATURES = 6
_SCALING_GAINS = {"linear": (0.08, 0.12), "svm": (0.05, 0.10), "tree": (0.0, 0.03)}


class Config(NamedTuple):
    scaling: bool
    feature_count: int
    test_split: float

    @property
    def healthy(self) -> bool:
        return self.scaling and self.test_split == GOOD_SPLIT and self.feature_count in GOOD_FEATURES

    @property
    def repairs(self) -> int:
        """The fewest steps to the best configuration."""
        return (not self.scaling) + (self.test_split != GOOD_SPLIT) + abs(self.feature_count - BEST.feature_count)


BEST = Config(True, GOOD_FEATURES[-1], GOOD_SPLIT)


def draw_broken(rng: Random) -> Config:
    while True:
        config = Config(rng.random() < 0.5, rng.randint(1, MAX_FEATURES), rng.choice((GOOD_SPLIT, 0.5, 0.7, 0.9)))
        if not config.healthy:
            return config


class Pipeline:
    """The gains, drawn once an episode."""

    def __init__(self, rng: Random) -> None:
        self.model_type: ModelType = rng.choice(get_args(ModelType))
        self._ceiling = rng.uniform(0.88, 0.96)
        self._scaling = rng.uniform(*_SCALING_GAINS[self.model_type])
        self._split = rng.uniform(0.05, 0.10)
        added = 0.05, rng.uniform(0.03, 0.08), rng.uniform(0, 0.02), rng.uniform(0, 0.02), -rng.uniform(0.03, 0.07)
        self._features = dict(enumerate(accumulate(added, initial=0.0), 1))

    def accuracy(self, config: Config) -> float:
        features = self._features[BEST.feature_count] - self._features[config.feature_count]
        lost = features + self._scaling * (not config.scaling) + self._split * (config.test_split != GOOD_SPLIT)
        return round(self._ceiling - lost, 4)

    def metrics(self, config: Config) -> dict[str, float]:
        accuracy = self.accuracy(config)
        return {"accuracy": accuracy, "precision": round(accuracy - 0.05, 4), "recall": round(accuracy - 0.03, 4)}

    def raw_score(self, config: Config) -> float:
        metrics = self.metrics(config)
        return 0.5 * metrics["accuracy"] + 0.25 * metrics["precision"] + 0.25 * metrics["recall"]
