"""uvicorn's HTTP protocol, with one system call for a reply instead of one for its head and one for its body."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MOST_HELD_BYTES = 16_384  # larger writes go out at once, so that flow control sees them


class JoinedWritesProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _JoinedWrites(transport)))


class _JoinedWrites:
    """A transport that holds small writes until the end of this turn of the event loop."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._soon = asyncio.get_running_loop().call_soon
        self._held = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._held:
            self._soon(self._flush)
        self._held += data
        if len(self._held) > _MOST_HELD_BYTES:
            self._flush()

    def _flush(self) -> None:
        data, self._held = self._held, b""
        if data and not self.is_closing():
            self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        """Whatever else is done to the transport, such as closing it, comes after what was written."""
        self._flush()
        return getattr(self._transport, name)
