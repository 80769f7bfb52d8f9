"""The lab on a ZeroGPU Space, where a GPU is lent one call at a time to a forked worker. Import this before torch."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import Context
from typing import TypeVar

import spaces

from ..decisions import Decision, Result
from ..errors import Stopped, explain
from ..lab import Lab
from ..settings import Settings
from ..stopping import check_stop

T = TypeVar("T")
Batches = Sequence[tuple[str, Sequence[Decision]]]


class ZeroGpuLab(Lab):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._turn = threading.Lock()  # taken in the parent only: one held at the fork stays held in the worker

        @spaces.GPU(duration=_seconds_needed)  # type: ignore[untyped-decorator]
        def on_gpu(batches: Batches) -> Iterator[list[Result]]:
            for key, decisions in batches:
                # A worker outlives the request that forked it, so it must not keep that request's time limit.
                yield Context().run(self._answer, key, decisions)

        self._on_gpu = on_gpu

    def on_device(self, work: Callable[[], T]) -> T:
        """Models load on the thread that imported `spaces`."""
        return work()

    def _ask_local(self, key: str, decisions: Sequence[Decision]) -> list[Result]:
        [results] = self._in_one_call([(key, decisions)])
        check_stop()
        return results

    def _each_local(self, keys: Sequence[str], decisions: Sequence[Decision]) -> Iterator[tuple[str, int, Result]]:
        places = [(key, index) for index in range(len(decisions)) for key in keys]
        answers = self._in_one_call([(key, [decisions[index]]) for key, index in places])
        for (key, index), [result] in zip(places, answers, strict=True):
            yield key, index, result

    def _in_one_call(self, batches: Batches) -> Iterator[list[Result]]:
        """Results for every batch, in order. Models that did not load cost no quota."""
        ready = {key for key, _ in batches if self._handle(key).status == "ready"}
        answers = self._or_errors([batch for batch in batches if batch[0] in ready])
        for key, decisions in batches:
            yield next(answers) if key in ready else Context().run(self._answer, key, decisions)
        next(answers, None)  # lets the call end, which gives the GPU back

    def _or_errors(self, batches: Batches) -> Iterator[list[Result]]:
        answered = 0
        try:
            with self._turn:
                check_stop()
                for results in self._on_gpu(batches) if batches else ():
                    answered += 1
                    yield results
                    check_stop()
        except Exception as error:  # a spent quota, for one
            message = (
                str(error) if isinstance(error, Stopped) else f"ZeroGPU: {getattr(error, 'message', explain(error))}"
            )
            for _, decisions in batches[answered:]:
                yield [{"error": message} for _ in decisions]


def _seconds_needed(batches: Batches) -> int:
    """A call is refused when it asks for more than the visitor has left, so ask for little."""
    questions = [question for _, decisions in batches for one in decisions for question in one.questions.values()]
    return min(60, 8 + round(sum(0.04 + 0.002 * len(question.options) for question in questions)))
