"""One remote server: its address and key, and calls to it that end in a reply or in one clear sentence."""

import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import httpx
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from ...decisions import Json
from ...errors import ModelError
from ...settings import is_loopback
from ...stopping import check_stop
from .rate_limit import POLL_SECONDS, RateLimit, pause
from .refusals import Refused, refusal
from .usage import current_usage, wait_listener

MAX_REPLY_BYTES = 4 * 2**20
TRIES_IN_A_STUDY = 20  # of one call that meets a rate limit
BACKOFF = wait_exponential(multiplier=0.5, max=4) + wait_random(0, 0.1)
_DISTINCTIVE_KEY = 12  # a shorter key, such as "local", may be an honest part of an answer


class Unreachable(ModelError):
    """No connection, or one that broke."""


class _Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes


class Endpoint:
    """The key goes to this address only: redirects are not followed, and echoes of the key are blanked."""

    def __init__(self, url: str, key: str | None, timeout: float, retries: int) -> None:
        self._url, self._key, self._timeout, self._retries = httpx.URL(url), key or "", timeout, retries
        self.rate_limit = RateLimit(self._url.netloc.decode())
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client = httpx.Client(
            headers=headers | {"Accept-Encoding": "identity"},
            trust_env=not is_loopback(self._url.host),  # a proxy cannot reach this machine's loopback
        )

    def post(self, body: Json) -> dict[str, Json]:
        """A try that timed out is not repeated: the server may have answered it, and charged for that."""
        tries = stop_after_attempt(self._retries + 1)
        after_faults = Retrying(pause, tries, BACKOFF, retry_if_exception(_is_fault), reraise=True)
        # The rate limit does the waiting for these.
        limited_tries = stop_after_attempt(TRIES_IN_A_STUDY) if wait_listener() else tries
        after_limits = Retrying(stop=limited_tries, retry=retry_if_exception(_is_limit), reraise=True)
        return after_limits(after_faults, self._post_once, body, time.monotonic())

    def _post_once(self, body: Json, asked_at: float) -> dict[str, Json]:
        self.rate_limit.wait(asked_at)
        status, headers, content = self._send(body)
        reply = self._parse(content)
        if refused := refusal(status, headers, reply, self._key):
            if refused.cause == "limit":
                self.rate_limit.refused(refused)
            raise refused
        self.rate_limit.answered()
        if not isinstance(reply, dict):
            raise ModelError("The server's reply is not a JSON object.", "Check its address and its type.")
        return reply

    def _send(self, body: Json) -> _Reply:
        check_stop()
        current_usage().calls += 1
        timeout = self._timeout
        call = _in_background(partial(self._exchange, body, timeout))
        if not _wait(call, timeout) or isinstance(call.exception(), httpx.TimeoutException):
            raise ModelError(f"The server gave no answer within {timeout:g} s.", "Raise its timeout in models.toml.")
        try:
            return call.result()
        except httpx.ConnectError as error:
            raise Unreachable(f"Cannot connect to the server: {error}.", "Check its address, and start it.") from None
        except httpx.HTTPError:
            raise Unreachable("The server broke off its reply.", "Check the server's log.") from None

    def _exchange(self, body: Json, timeout: float) -> _Reply:
        deadline, content = time.monotonic() + timeout, bytearray()
        with self._client.stream("POST", self._url, json=body, timeout=timeout) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise ModelError(f"The server's reply is larger than {MAX_REPLY_BYTES >> 20} MB.")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("")
            return _Reply(response.status_code, response.headers, bytes(content))

    def _parse(self, content: bytes) -> Json:
        if len(self._key) >= _DISTINCTIVE_KEY:
            content = content.replace(self._key.encode(), b"[key]")
        with suppress(ValueError, RecursionError):
            # Written out and read again, so that half characters cannot reach a page or the store.
            return json.loads(json.dumps(json.loads(content), ensure_ascii=False).encode(errors="replace"))
        return None


def _is_fault(error: BaseException) -> bool:
    return isinstance(error, Unreachable) or (isinstance(error, Refused) and error.cause == "fault")


def _is_limit(error: BaseException) -> bool:
    return isinstance(error, Refused) and error.cause == "limit"


def _in_background(work: Callable[[], _Reply]) -> Future[_Reply]:
    """On a thread that can be left behind, so that a silent server holds up neither a cancel nor Ctrl-C."""
    call: Future[_Reply] = Future()

    def run() -> None:
        try:
            call.set_result(work())
        except Exception as error:
            call.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return call


def _wait(call: Future[_Reply], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0 and not wait([call], min(left, POLL_SECONDS)).done:
        check_stop()
    return call.done()
