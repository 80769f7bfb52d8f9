"""Several models over many decisions, in batches that are sized by time.

The models on this machine take turns, the one furthest behind first, so they all reach the same cases. A batch is
short enough for a single decision from elsewhere to slip in after it.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial

from ..backends.remote.usage import OnWait, waiting_out_limits
from ..decisions import Decision, Result
from ..lab import REMOTE_CALLS_AT_ONCE
from ..stopping import Stop, check_stop
from .jobs import Progress
from .model_set import ModelSet, RunModel

BATCH_SECONDS = 0.7
MAX_BATCH = 1024
MAX_REMOTE_BATCH = 32  # a cancel loses a batch, and its answers were paid for
GIVE_UP_AFTER = 32  # failures in a row from a server, each of which may have cost a time-out


@dataclass(frozen=True)
class Turn:
    """One model's results for one batch."""

    key: str
    numbers: list[int]
    results: list[Result]
    alone: bool  # a batch of one, to time a single decision
    seconds: float


class _Backlog:
    def __init__(self, model: RunModel, numbers: Sequence[int], alone: int) -> None:
        self.model = model
        self.waiting = deque(numbers)
        self.unanswered = len(numbers)
        self._alone = alone
        self._smallest = REMOTE_CALLS_AT_ONCE if model.remote else 1
        self._largest = MAX_REMOTE_BATCH if model.remote else MAX_BATCH
        self._size = self._smallest
        self._failures: list[str] = []

    def take(self) -> tuple[list[int], bool]:
        alone = self._alone > 0 and not self.given_up
        self._alone -= alone
        size = 1 if alone else MAX_BATCH if self.given_up else self._size
        return [self.waiting.popleft() for _ in range(min(size, len(self.waiting)))], alone

    def learn(self, turn: Turn) -> None:
        self.unanswered -= len(turn.numbers)
        fits = int(BATCH_SECONDS * len(turn.numbers) / max(turn.seconds, 1e-6))
        self._size = max(self._smallest, min(fits, 4 * len(turn.numbers), self._largest))
        if self.model.remote and not self.given_up:
            errors = [result["error"] for result in turn.results if "error" in result]
            self._failures = self._failures + errors if len(errors) == len(turn.results) else []

    @property
    def given_up(self) -> str | None:
        if len(self._failures) < GIVE_UP_AFTER:
            return None
        return f"Not asked, after {len(self._failures)} failures in a row. The last: {self._failures[-1]}"


def take_turns(
    model_set: ModelSet,
    decisions: Sequence[Decision],
    todo: Mapping[str, Sequence[int]],
    progress: Progress,
    alone: int = 0,
) -> Generator[Turn, None, None]:
    """Ask each model the decisions whose numbers `todo` gives it, its first `alone` one at a time."""
    backlogs = {key: _Backlog(model_set.models[key], numbers, alone) for key, numbers in todo.items()}
    flying: dict[Future[Turn], _Backlog] = {}
    waits: deque[str] = deque(maxlen=1)
    with _threads(sum(backlog.model.width for backlog in backlogs.values()) or 1, waits.append) as submit:
        while behind := max((backlog.unanswered for backlog in backlogs.values()), default=0):
            done, waiting = len(decisions) - behind, f". {waits.pop()}" if waits else ""
            progress(f"{done:,} of {len(decisions):,} decisions{waiting}", done, len(decisions))
            check_stop()
            while backlog := _next_up(list(backlogs.values()), list(flying.values())):
                flying[submit(partial(_turn, model_set, decisions, backlog, *backlog.take()))] = backlog
            # Without a time-out, Windows would hold Ctrl-C back.
            for future in wait(flying, 0.25, FIRST_COMPLETED).done:
                flying.pop(future).learn(future.result())
                yield future.result()


def ask_all(model_set: ModelSet, decisions: Sequence[Decision], progress: Progress) -> dict[str, list[Result]]:
    """Every model's result for every decision, for a study that stores nothing on the way."""
    results = {key: [Result() for _ in decisions] for key in model_set.models}
    with closing(take_turns(model_set, decisions, dict.fromkeys(results, range(len(decisions))), progress)) as turns:
        for turn in turns:
            for number, result in zip(turn.numbers, turn.results, strict=True):
                results[turn.key][number] = result
    return results


def _next_up(backlogs: list[_Backlog], busy: list[_Backlog]) -> _Backlog | None:
    lanes = [backlog.model.lane for backlog in busy]
    free = (one for one in backlogs if one.waiting and lanes.count(one.model.lane) < one.model.width)
    return max(free, key=lambda backlog: len(backlog.waiting), default=None)


def _turn(
    model_set: ModelSet, decisions: Sequence[Decision], backlog: _Backlog, numbers: list[int], alone: bool
) -> Turn:
    model, started = backlog.model, time.perf_counter()
    if reason := backlog.given_up:
        return Turn(model.key, numbers, [{"error": reason} for _ in numbers], alone, 0)
    results = model_set.ask(model.key, [decisions[number] for number in numbers])
    # A model's own time leaves out its wait for the device. A server's calls overlap, so the clock counts there.
    own = 0 if model.remote else sum(result.get("ms", 0) for result in results) / 1000
    return Turn(model.key, numbers, results, alone, own or time.perf_counter() - started)


@contextmanager
def _threads(count: int, on_wait: OnWait) -> Iterator[Callable[[Callable[[], Turn]], Future[Turn]]]:
    """Threads whose work ends with the caller's reasons to stop, and also when the runner leaves early."""
    pool, stop = ThreadPoolExecutor(count, "batch"), Stop()
    with stop.watching(), waiting_out_limits(on_wait):
        context = copy_context()
    try:
        yield lambda work: pool.submit(context.copy().run, work)
    finally:
        stop.request()
        pool.shutdown(wait=False)
