"""A server's error, in any provider's shape, as one sentence that names the cause, and whether waiting can help."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Literal

from ...decisions import Json
from ...errors import ModelError

Cause = Literal["key", "credit", "limit", "fault", "redirect", "request"]
_FAULTS = {408, 500, 502, 503, 504, 529}
_ABOUT_THE_KEY = re.compile(r"api.?key|authenticat|authoriz|credential|^$", re.IGNORECASE)
# OpenAI's code for no credit, and Gemini's name for a daily quota. Both come as 429, and no wait of ours ends them.
_SPENT = re.compile(r"insufficient_quota|quotaId\W+\w*PerDay")


class Refused(ModelError):
    """An error from the server. `reason` is in its own words."""

    def __init__(self, status: int, reason: str, cause: Cause, retry_after: float | None) -> None:
        super().__init__(*_worded(status, reason, cause, retry_after))
        self.status, self.reason, self.cause, self.retry_after = status, reason, cause, retry_after


def refusal(status: int, headers: Mapping[str, str], reply: Json, key: str) -> Refused | None:
    """None for a reply that holds no error."""
    if 200 <= status < 300:
        if not (reply := _error_inside(reply)):
            return None
        code = reply.get("code")
        status = code if isinstance(code, int) and 400 <= code < 600 else status
    text, reason = json.dumps(reply), _without(key, _reason(reply))
    retry_after = _retry_after(headers, text)
    return Refused(status, reason, _cause(status, reason, text, retry_after), retry_after)


def _error_inside(reply: Json) -> dict[str, Json] | None:
    """OpenRouter has sent its 200 before the model starts, so a later error is in the body, or in the choice."""
    match reply:
        case {"error": dict(error)} | {"choices": [{"error": dict(error)}, *_]} if error:
            return error
        case dict() if not reply.keys() & {"choices", "answers"} and _reason(reply):
            return reply
    return None


def _cause(status: int, reason: str, text: str, retry_after: float | None) -> Cause:
    if status == 401 or (status == 403 and _ABOUT_THE_KEY.search(reason)):
        return "key"
    if status == 400 and re.search(r"API_KEY_INVALID|valid API key|API key not valid", text):  # Gemini
        return "key"
    if (status == 402 and retry_after is None) or (status == 429 and _SPENT.search(text)):
        return "credit"
    if status == 429 and reason.startswith("Request too large"):  # OpenAI: one call exceeds a minute's tokens
        return "request"
    if status == 429 or (status in (402, 503, 529) and retry_after is not None):
        return "limit"
    return "fault" if status in _FAULTS else "redirect" if 300 <= status < 400 else "request"


def _reason(reply: Json, depth: int = 8) -> str:
    """Servers put it under error, message, detail or msg, nested or in a list. OpenRouter wraps its provider's."""
    match reply if depth else None:
        case str():
            with suppress(ValueError, RecursionError):
                return _reason(json.loads(reply), depth - 1) or reply
            return " ".join(reply.split())
        case [first, *_]:
            return _reason(first, depth - 1)
        case {"metadata": {"raw": raw}} if said := _reason(raw, depth - 1):
            return said
        case dict():
            names = ("error", "message", "detail", "msg")
            return _reason(next((reply[name] for name in names if reply.get(name)), None), depth - 1)
    return ""


def _without(key: str, reason: str) -> str:
    """A server may quote the key, or its start. The result is short, and has no half characters."""
    words = ("[key]" if key and key[:10] in word else word for word in reason[:1000].split())
    return " ".join(words)[:300].encode(errors="replace").decode()


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    if delay := re.search(r"retryDelay\W+(\d{1,9}(?:\.\d+)?)s", text):  # Gemini
        return float(delay[1])
    if reset := re.search(r"X-RateLimit-Reset\W+(\d{13})", text):  # OpenRouter, in milliseconds since 1970
        return max(0.0, int(reset[1]) / 1000 - time.time())
    return None


def _worded(status: int, reason: str, cause: Cause, retry_after: float | None) -> tuple[str, str]:
    said = f" {reason.rstrip('.')}." if reason else ""
    match cause:
        case "key":  # the reason may quote any part of the key
            return f"The server refused the key, or needs one (HTTP {status}).", "Check the variable that holds it."
        case "redirect":
            return f"The server redirects elsewhere (HTTP {status}), which is not followed.", "Give its final address."
        case "credit":
            return f"The account's credit or quota is spent (HTTP {status}).{said}", "Add to it, or wait for its reset."
        case "limit":
            pause = f", and asks for a wait of {retry_after:.0f} s" if retry_after else ""
            return f"The server is limiting the rate (HTTP {status}){pause}.{said}", "Retry later."
        case "fault":
            return f"The server failed (HTTP {status}).{said}", "Retry later."
    remedy = "Check its address, its type and the model's name." if status in (404, 405) or not reason else ""
    return f"The server refused the request (HTTP {status}).{said}", remedy
