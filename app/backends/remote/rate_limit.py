"""One server's rate limit, shared by all the calls to it: they pause together, and then start further apart."""

import logging
import math
import threading
import time

from ...errors import ModelError
from ...stopping import check_stop
from .refusals import Refused
from .usage import current_usage, wait_listener

DECISION_WAIT_SECONDS = 30  # for one call outside a study
STUDY_WAIT_SECONDS = 300  # without any answer from the server
FIRST_PAUSE_SECONDS = 0.5  # where the server names none; it doubles
LONGEST_PAUSE_SECONDS = 30
POLL_SECONDS = 0.1


class RateLimit:
    def __init__(self, host: str) -> None:
        self._host = host
        self._lock = threading.Lock()
        self._refusal: Refused | None = None
        self._paused_until = self._next_start = -math.inf
        self._gap = 0.0  # between the starts of two calls
        self._pauses = 0  # since the last answer
        self._refusing_since = 0.0

    @property
    def wait_seconds(self) -> float:
        return max(0.0, self._paused_until - time.monotonic())

    def wait(self, asked_at: float) -> None:
        """Return when a call may start. Raise the server's refusal at once if that is too far off."""
        on_wait = wait_listener()
        while left := self._seconds_to_start():
            if on_wait:
                too_long = self._pauses and self._paused_until > self._refusing_since + STUDY_WAIT_SECONDS
            else:
                too_long = time.monotonic() + left > asked_at + DECISION_WAIT_SECONDS
            if too_long and self._refusal:
                raise ModelError(str(self._refusal), self._refusal.remedy)
            if on_wait:
                on_wait(f"Waiting {math.ceil(left)} s for the rate limit of {self._host}")
            pause(min(left, POLL_SECONDS))

    def _seconds_to_start(self) -> float:
        """0 takes the turn."""
        with self._lock:
            now = time.monotonic()
            if (left := max(self._paused_until, self._next_start) - now) > 0:
                return left
            self._next_start = now + self._gap
            return 0

    def refused(self, refusal: Refused) -> None:
        with self._lock:
            now = time.monotonic()
            if self._refusal is None:
                logging.getLogger(__name__).warning("%s is limiting the rate, so calls to it slow down.", self._host)
            if now > self._paused_until + 2 * LONGEST_PAUSE_SECONDS:  # nobody was waiting, so this is a new limit
                self._pauses = 0
            if not self._pauses:
                self._refusing_since = now
            seconds = min(refusal.retry_after or 0, 86_400)
            if now >= self._paused_until:  # else the call was already on its way
                if self._pauses or not seconds:  # the server names no wait, or the one that it named was too short
                    seconds = max(seconds, min(FIRST_PAUSE_SECONDS * 2 ** min(self._pauses, 10), LONGEST_PAUSE_SECONDS))
                self._pauses += 1
                self._gap = min(max(1.5 * self._gap, min(seconds, 2) / 8), LONGEST_PAUSE_SECONDS)
            self._refusal, self._paused_until = refusal, max(self._paused_until, now + seconds)

    def answered(self) -> None:
        with self._lock:
            self._gap = 0.95 * self._gap if self._gap > 0.001 else 0
            if time.monotonic() >= self._paused_until:
                self._pauses = 0


def pause(seconds: float) -> None:
    """A sleep that a cancel ends, and that does not count as the model's time."""
    current_usage().waited_seconds += seconds
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, POLL_SECONDS))
        check_stop()
