"""The checks around every route, Gradio's too: who may call, how much they may send, and the browser's rules."""

import asyncio
from functools import lru_cache
from ipaddress import ip_address
from socket import gethostname
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ..errors import Forbidden, LabError, Stalled, TooLarge, quoted
from ..settings import Settings, is_loopback
from .access import Access, RawHeaders
from .replies import error_reply

PROTOCOL_BODY_BYTES = 2 * 1024 * 1024  # 255 described options do not fit in the usual limit
UPLOAD_PATHS = ("/api/uploads", "/api/policies/import")
STALL_SECONDS = 20.0
SLOWEST_BYTES_PER_SECOND = 4096


class Guards:
    """ASGI middleware. Every served call passes through it, so it works on raw headers."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._access = Access(settings)
        self._named_hosts = {*settings.dlab_hosts, *settings.space_host}
        self._check_host = lru_cache(64)(self._check_host_once)
        rules = _browser_rules(on_space=bool(settings.space_id))
        self._reply_headers = _raw(rules | {"Cache-Control": "no-store"})
        self._static_headers = _raw(rules | {"Cache-Control": "no-cache"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers, path = dict(scope["headers"]), scope["path"]
        send = _with_headers(send, self._static_headers if path.startswith("/static/") else self._reply_headers)
        try:
            self._check_host(headers.get(b"host", b""))
            self._check_origin(headers, scope.get("method", "GET"))
            self._access.admit(scope, headers)
            if scope["type"] == "http":
                receive = _LimitedBody(receive, int(headers.get(b"content-length", 0)), *self._body_limit(path))
        except LabError as error:
            refusal = error_reply(error, path) if scope["type"] == "http" else WebSocketClose(1008)
            return await refusal(scope, receive, send)
        await self._app(scope, receive, send)

    def _check_host_once(self, host: bytes) -> None:
        """DNS rebinding needs a name that its author controls, so only addresses and known names are served."""
        name, machine = _hostname(f"//{host.decode('latin-1')}"), gethostname().lower()
        if self._settings.space_id or is_loopback(name) or name in self._named_hosts:
            return
        if is_loopback(self._settings.dlab_bind) or not (_is_address(name) or name in (machine, f"{machine}.local")):
            raise Forbidden(f"The lab does not answer to the name {quoted(name)}. Its owner can add it (DLAB_HOSTS).")

    def _check_origin(self, headers: RawHeaders, method: str) -> None:
        if origin := headers.get(b"origin"):
            # A proxy may rewrite Host, so a page under one of the named hosts is ours as well.
            source = origin.partition(b"://")[2].lower()
            ours = source == headers.get(b"host", b"").lower() or source.decode("latin-1") in self._named_hosts
        else:
            follows_link = method == "GET" and headers.get(b"sec-fetch-mode") == b"navigate"
            ours = follows_link or headers.get(b"sec-fetch-site", b"none") in (b"none", b"same-origin")
        if not ours:
            raise Forbidden("A page from another origin cannot call the lab.")

    def _body_limit(self, path: str) -> tuple[int, str]:
        if path.startswith(UPLOAD_PATHS):
            return self._settings.max_upload_bytes, "MAX_UPLOAD_BYTES"
        if path.startswith("/v1/") and self._settings.max_body_bytes < PROTOCOL_BODY_BYTES:
            return PROTOCOL_BODY_BYTES, "the limit of /v1"
        return self._settings.max_body_bytes, "MAX_BODY_BYTES"


class _LimitedBody:
    """An ASGI `receive` that refuses a body that is too large, has stalled or only trickles."""

    def __init__(self, receive: Receive, declared: int, limit: int, setting: str) -> None:
        self._receive, self._limit, self._setting = receive, limit, setting
        self._size = 0
        self._patience: float | None = STALL_SECONDS  # None once the body is complete
        self._check(declared)

    async def __call__(self) -> Message:
        if self._patience is None:
            return await self._receive()
        loop = asyncio.get_running_loop()
        started = loop.time()
        try:
            async with asyncio.timeout(None) as limit:
                # Most bodies are here already, and then no timer is made.
                arming = loop.call_soon(limit.reschedule, started + self._patience)
                try:
                    message = await self._receive()
                finally:
                    arming.cancel()
        except TimeoutError:
            raise Stalled("The data stopped arriving. Check the connection, and send it again.") from None
        size = len(message.get("body", b""))
        self._size += size
        self._check(self._size)
        earned = size / SLOWEST_BYTES_PER_SECOND - (loop.time() - started)
        self._patience = min(STALL_SECONDS, self._patience + earned) if message.get("more_body") else None
        return message

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise TooLarge(f"That is larger than {self._limit:,} bytes, which is the limit ({self._setting}).")


def _browser_rules(on_space: bool) -> dict[str, str]:
    framers = "https://huggingface.co" if on_space else "'none'"
    policy = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'"
    rules = {
        "Content-Security-Policy": f"{policy}; frame-ancestors {framers}",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "no-referrer",
    }
    return rules if on_space else rules | {"X-Frame-Options": "DENY", "Cross-Origin-Resource-Policy": "same-origin"}


def _raw(headers: dict[str, str]) -> RawHeaders:
    return {name.lower().encode(): value.encode() for name, value in headers.items()}


def _with_headers(send: Send, headers: RawHeaders) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*(own for own in message["headers"] if own[0] not in headers), *headers.items()]
        await send(message)

    return send_with_headers


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
