"""Interleaved timing: contenders take turns, so that a machine that speeds up or slows down treats them alike."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import median


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)  # one for each round
    result: object = None  # of the last call

    @property
    def best(self) -> float:
        return min(self.seconds)

    @property
    def median(self) -> float:
        return median(self.seconds)


def interleave(
    calls: Mapping[str, Callable[[], object]], rounds: int, warm_ups: int = 1, reset: Callable[[], object] | None = None
) -> dict[str, Timing]:
    """Each call once a round, after `warm_ups` rounds that are not timed. Each round starts with the next in line.

    `reset` runs before every call, and is not timed.
    """
    timings = {name: Timing() for name in calls}
    names = list(calls)
    for number in range(-warm_ups, rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            if reset:
                reset()
            started = time.perf_counter()
            timings[name].result = calls[name]()
            if number >= 0:
                timings[name].seconds.append(time.perf_counter() - started)
    return timings
