"""Models behind a server. The lab asks them one decision a call, from several threads at once."""

import hashlib
import threading
import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from ...decisions import Decision, Json, Option, Question, Reading, write_json
from ...errors import ModelError
from ..base import Backend, Facts
from ..loading.entries import Server
from ..protocol import posed, read_reply, token_count
from .client import Endpoint
from .usage import current_usage, wait_listener, waiting_out_limits

GREET_AGAIN_SECONDS = 2  # after a failure, so that callers who queued behind it share it
GREETING = Decision("Hello.", {"hello": Question("noul", "Is this a greeting?", (Option("true"), Option("false")))})


class Remote(Backend):
    """Making one sends nothing. Its `facts` are settled once it is `connected`."""

    confidence: ClassVar[str]
    wording: ClassVar[str] = ""

    def __init__(self, server: Server, key: str | None) -> None:
        self._server = server
        self._endpoint = Endpoint(server.endpoint, key, server.timeout, server.retries)
        extra = hashlib.sha256(write_json(server.body).encode()).hexdigest()[:12] if server.body else ""
        prompt = f"{self.wording} {extra}".strip()
        self.facts = Facts(self._revision({}), "remote", "remote", "unknown", self.confidence, prompt)
        self.connected = False
        self._renaming = threading.Lock()
        self._failed: tuple[float, ModelError] | None = None

    @abstractmethod
    def _answer(self, decision: Decision) -> dict[str, Reading]: ...

    def predict(self, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        return [self._answer(decision) for decision in decisions]

    @property
    def wait_seconds(self) -> float:
        return self._endpoint.rate_limit.wait_seconds

    def greet(self) -> None:
        """One small question shows a wrong address or key, and which model answers to an alias."""
        if self._failed and time.monotonic() < self._failed[0] + GREET_AGAIN_SECONDS:
            raise ModelError(str(self._failed[1]), self._failed[1].remedy)
        try:
            with waiting_out_limits(wait_listener() or (lambda _: None)):  # the card shows the wait
                self._greet()
        except ModelError as error:
            self._failed = time.monotonic(), error
            raise
        self.connected = True

    def _greet(self) -> None:
        self._answer(GREETING)

    def _post(self, body: dict[str, Json]) -> dict[str, Json]:
        reply = self._endpoint.post(({"model": self._server.model} if self._server.model else {}) | body)
        usage, counted = reply.get("usage"), current_usage()
        counted.input_tokens += token_count(usage, "input_tokens") or token_count(usage, "prompt_tokens")
        counted.output_tokens += token_count(usage, "output_tokens") or token_count(usage, "completion_tokens")
        with self._renaming:
            if isinstance(reply.get("model"), str) and (revision := self._revision(reply)) != self.facts.revision:
                self.facts = replace(self.facts, revision=revision)
        return reply

    def _revision(self, reply: dict[str, Json]) -> str:
        """An alias such as jev-latest moves, and stored answers must not outlive the model that gave them."""
        name = self._server.model
        if not self._server.router:
            if (served := reply.get("model", name)) != name:
                name += f" as {served[:100]}"
            if isinstance(weights := reply.get("x_revision"), str):  # another lab's
                name += f" ({weights[:64]})"
        return f"{name} at {self._server.origin}"


class SystemOne(Remote):
    confidence = "The server's own, which is ignored"

    def _answer(self, decision: Decision) -> dict[str, Reading]:
        questions = {name: posed(question) for name, question in decision.questions.items()}
        return read_reply(decision, self._post(self._server.body | {"state": decision.state, "questions": questions}))
