"""One remote server: its address and key, and calls to it that end in a reply or in one clear sentence."""

import json
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import NamedTuple

import httpx

from ...decisions import Json
from ...errors import ModelError
from ...settings import is_loopback
from ...stopping import check_stop
from .usage import current_usage

MAX_REPLY_BYTES = 4 * 2**20
MAX_WAIT_SECONDS = 30  # between all the tries of one call
FIRST_WAIT_SECONDS = 0.5
_POLL_SECONDS = 0.1
_TRANSIENT = {408, 429, 500, 502, 503, 504, 529}
_DISTINCTIVE_KEY = 12  # a shorter key, such as "local", may be an honest part of an answer


class Unreachable(ModelError):
    """No connection, or one that broke."""


class Refused(ModelError):
    """An HTTP status that is not success. `reason` is in the server's own words."""

    def __init__(self, status: int, reason: str, retry_after: float | None) -> None:
        super().__init__(*_worded(status, reason, retry_after))
        self.status, self.reason, self.retry_after = status, reason, retry_after


class _Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes


class Endpoint:
    """The key goes to this address only: redirects are not followed, and echoes of the key are blanked."""

    def __init__(self, url: str, key: str | None) -> None:
        self._url, self._key = httpx.URL(url), key or ""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client = httpx.Client(
            headers=headers | {"Accept-Encoding": "identity"},
            trust_env=not is_loopback(self._url.host),  # a proxy cannot reach this machine's loopback
        )

    def post(self, body: Json, timeout: float, retries: int) -> Json:
        waited = 0.0
        for attempt in range(retries):
            try:
                return self._post_once(body, timeout)
            except (Unreachable, Refused) as error:
                pause = _pause_after(error, attempt)
                if pause is None or (waited := waited + pause) > MAX_WAIT_SECONDS:
                    raise
            _wait(Future(), pause)
        return self._post_once(body, timeout)

    def _post_once(self, body: Json, timeout: float) -> Json:
        current_usage().calls += 1
        call = _in_background(partial(self._exchange, body, timeout))
        if not _wait(call, timeout) or isinstance(call.exception(), httpx.TimeoutException):
            raise ModelError(f"The server gave no answer within {timeout:g} s.", "Raise its timeout in models.toml.")
        try:
            status, headers, content = call.result()
        except httpx.ConnectError as error:
            raise Unreachable(f"Cannot connect to the server: {error}.", "Check its address, and start it.") from None
        except httpx.HTTPError:
            raise Unreachable("The server broke off its reply.", "Check the server's log.") from None
        reply = self._parse(content)
        if not httpx.codes.is_success(status):
            raise Refused(status, self._blanked(_reason(reply))[:200], _retry_after(headers))
        if not isinstance(reply, dict):
            raise ModelError("The server's reply is not a JSON object.", "Check its address and its type.")
        return reply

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

    def _blanked(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text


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
    while (left := deadline - time.monotonic()) > 0 and not wait([call], min(left, _POLL_SECONDS)).done:
        check_stop()
    return call.done()


def _pause_after(error: Unreachable | Refused, attempt: int) -> float | None:
    """How long to wait before trying again, if that could help."""
    if isinstance(error, Refused):
        if error.status not in _TRANSIENT:
            return None
        if error.retry_after is not None:
            return error.retry_after
    return FIRST_WAIT_SECONDS * 2.0**attempt * random.uniform(0.75, 1)


def _retry_after(headers: httpx.Headers) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _reason(reply: Json) -> str:
    """Servers put it under error, message, detail or msg, nested or in a list."""
    for _ in range(4):
        if isinstance(reply, list) and reply:
            reply = reply[0]
        elif isinstance(reply, dict):
            reply = next((reply[name] for name in ("error", "message", "detail", "msg") if reply.get(name)), None)
    return " ".join(reply.split()) if isinstance(reply, str) else ""


def _worded(status: int, reason: str, retry_after: float | None) -> tuple[str, str]:
    if status in (401, 403):  # the reason may quote part of the key
        return f"The server refused the key, or needs one (HTTP {status}).", "Check the variable that holds its key."
    if 300 <= status < 400:
        return f"The server redirects elsewhere (HTTP {status}), which is not followed.", "Give its final address."
    what = "is limiting the rate" if status == 429 else "failed" if status >= 500 else "refused the request"
    pause = f", and asks for a wait of {retry_after:.0f} s" if retry_after else ""
    remedy = "Retry later." if status in _TRANSIENT else "Check its address, its type and the model's name."
    return f"The server {what} (HTTP {status}){pause}. {reason}".strip(), remedy
