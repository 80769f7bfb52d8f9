"""HTTP callers on raw sockets. An ordinary client would take more of the machine than the server does."""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import cast

import httptools
import uvloop

KEY = "the-key-of-the-benchmark"


@dataclass
class Load:
    seconds: float
    latencies: list[float] = field(default_factory=list)  # of the calls that were answered
    refused: int = 0

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds


def request(path: str, body: object) -> bytes:
    text = json.dumps(body).encode()
    headers = f"Host: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Type: application/json"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(text)}\r\n\r\n".encode() + text


def call(port: int, requests: Sequence[bytes], callers: int, seconds: float, every: float = 0) -> Load:
    """Each caller sends its next request as soon as it has an answer, or else `every` so many seconds."""
    return uvloop.run(_call(port, cycle(requests), callers, seconds, every))


async def _call(port: int, requests: Iterator[bytes], callers: int, seconds: float, every: float) -> Load:
    loop, load = asyncio.get_running_loop(), Load(seconds)
    connections = [
        (await loop.create_connection(lambda: _Caller(requests, load, every), "127.0.0.1", port))[1]
        for _ in range(callers)
    ]
    started = time.perf_counter()
    for number, caller in enumerate(connections):
        caller.start(started + every * number / callers, started + seconds)
    await asyncio.gather(*(caller.closed for caller in connections))
    load.seconds = time.perf_counter() - started
    return load


class _Caller(asyncio.Protocol):
    def __init__(self, requests: Iterator[bytes], load: Load, every: float) -> None:
        self._requests, self._load, self._every = requests, load, every
        self._parser = httptools.HttpResponseParser(self)
        self._loop = asyncio.get_running_loop()
        self.closed = self._loop.create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set_result(None)

    def start(self, due: float, end: float) -> None:
        self._due, self._end = due, end
        self._send_when_due()

    def _send_when_due(self) -> None:
        if self._due >= self._end:
            self._transport.close()
        elif (early := self._due - time.perf_counter()) > 0:
            self._loop.call_later(early, self._send_when_due)
        else:
            self._transport.write(next(self._requests))

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        # From when the call was due, so that a stall also counts against the calls that it held back.
        now = time.perf_counter()
        if self._parser.get_status_code() == 200:
            self._load.latencies.append(now - self._due)
        else:
            self._load.refused += 1
        self._due = self._due + self._every if self._every else now
        self._send_when_due()
