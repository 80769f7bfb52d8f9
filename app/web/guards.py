"""What stands around every route, Gradio's too: who may call, how much they may send, and the browser's rules."""

from ipaddress import ip_address
from socket import gethostname
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ..errors import Forbidden, LabError, TooLarge, quoted
from ..settings import Settings, is_loopback
from .replies import error_reply

PROTOCOL_BODY_BYTES = 2 * 1024 * 1024  # 255 described options do not fit in the usual limit


class Guards:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._headers = _browser_rules(on_space=bool(settings.space_id))
        self._named_hosts = {*settings.dlab_hosts, *settings.space_host}
        machine = gethostname().lower()
        self._machine_names = {machine, f"{machine}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers, path = Headers(scope=scope), scope["path"]
        send = self._with_headers(send, path)
        try:
            self._check_host(headers.get("host", ""))
            self._check_origin(headers, scope.get("method", "GET"))
            if scope["type"] == "http":
                receive = _limited(receive, headers, *self._body_limit(path))
        except LabError as error:
            refusal = error_reply(error, path) if scope["type"] == "http" else WebSocketClose(1008)
            return await refusal(scope, receive, send)
        await self._app(scope, receive, send)

    def _check_host(self, host: str) -> None:
        """DNS rebinding needs a name that its author controls, so only addresses and known names are served."""
        name = _hostname(f"//{host}")
        if self._settings.space_id or is_loopback(name) or name in self._named_hosts:
            return
        if not (self._settings.shared and (_is_address(name) or name in self._machine_names)):
            raise Forbidden(f"The lab does not answer to the name {quoted(name)}. If it should, add it to DLAB_HOSTS.")

    def _check_origin(self, headers: Headers, method: str) -> None:
        if origin := headers.get("origin"):
            # A proxy may rewrite Host, so a page under one of the named hosts is ours as well.
            ours = origin.partition("://")[2].lower() in {headers.get("host", "").lower(), *self._named_hosts}
        else:
            follows_link = method == "GET" and headers.get("sec-fetch-mode") == "navigate"
            ours = follows_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not ours:
            raise Forbidden("A page from another origin cannot call the lab.")

    def _body_limit(self, path: str) -> tuple[int, str]:
        if path.startswith("/api/uploads"):
            return self._settings.max_upload_bytes, "MAX_UPLOAD_BYTES"
        if path.startswith("/v1/") and self._settings.max_body_bytes < PROTOCOL_BODY_BYTES:
            return PROTOCOL_BODY_BYTES, "the limit of /v1"
        return self._settings.max_body_bytes, "MAX_BODY_BYTES"

    def _with_headers(self, send: Send, path: str) -> Send:
        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(self._headers)
                headers["Cache-Control"] = "no-cache" if path.startswith("/static/") else "no-store"
            await send(message)

        return stamped


def _browser_rules(on_space: bool) -> dict[str, str]:
    framers = "https://huggingface.co" if on_space else "'none'"
    policy = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'"
    rules = {
        "Content-Security-Policy": f"{policy}; frame-ancestors {framers}",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "no-referrer",
    }
    return rules if on_space else rules | {"X-Frame-Options": "DENY", "Cross-Origin-Resource-Policy": "same-origin"}


def _limited(receive: Receive, headers: Headers, limit: int, setting: str) -> Receive:
    """Refuse a declared length at once, and count a chunked body as it comes."""
    received = 0

    def check(size: int) -> None:
        if size > limit:
            raise TooLarge(f"The body is larger than {limit:,} bytes ({setting}).")

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(headers.get("content-length", 0)))
    return counting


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
