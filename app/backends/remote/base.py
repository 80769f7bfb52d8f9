"""Models behind a server. The lab asks them one decision a call, from several threads at once."""

import hashlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from ...decisions import Decision, Json, Option, Question, Reading, write_json
from ...errors import ModelError
from ..base import Backend, Facts
from ..loading.entries import Server
from ..protocol import posed, read_reply, token_count
from .client import Endpoint, Refused, Unreachable
from .usage import current_usage

_GREETING = Decision("Hello.", {"hello": Question("noul", "Is this a greeting?", (Option("true"), Option("false")))})
_MISCONFIGURED = {*range(300, 400), 401, 403, 404, 405}


class Remote(Backend):
    confidence: ClassVar[str]
    wording: ClassVar[str] = ""

    def __init__(self, server: Server, key: str | None) -> None:
        self._server = server
        self._endpoint = Endpoint(server.endpoint, key)
        extra = hashlib.sha256(write_json(server.body).encode()).hexdigest()[:12] if server.body else ""
        prompt = f"{self.wording} {extra}".strip()
        self.facts = Facts(self._revision(server.model), "remote", "remote", "unknown", self.confidence, prompt)
        self.connected = False
        self.wait_seconds = 0.0

    @abstractmethod
    def _answer(self, decision: Decision) -> dict[str, Reading]: ...

    def predict(self, decisions: Sequence[Decision]) -> list[dict[str, Reading]]:
        return [self._answer(decision) for decision in decisions]

    def greet(self) -> None:
        """One small question shows a wrong address or key on the card. A server that is only busy may recover."""
        try:
            self._answer(_GREETING)
        except ModelError as error:
            if isinstance(error, Unreachable) or (isinstance(error, Refused) and error.status in _MISCONFIGURED):
                raise
        self.connected = True

    def _post(self, body: dict[str, Json]) -> dict[str, Json]:
        model = {"model": self._server.model} if self._server.model else {}
        reply: dict[str, Json] = self._endpoint.post(model | body, self._server.timeout, self._server.retries)
        # An alias such as jev-latest moves, and stored answers must not outlive the model that gave them.
        if isinstance(served := reply.get("model"), str) and served != self._server.model:
            revision = self._revision(f"{self._server.model} as {served[:100]}")
            if revision != self.facts.revision:
                self.facts = replace(self.facts, revision=revision)
        usage, counted = reply.get("usage"), current_usage()
        counted.input_tokens += token_count(usage, "input_tokens") or token_count(usage, "prompt_tokens")
        counted.output_tokens += token_count(usage, "output_tokens") or token_count(usage, "completion_tokens")
        return reply

    def _revision(self, model: str) -> str:
        return f"{model} at {self._server.origin}"


class SystemOne(Remote):
    confidence = "The server's own, which is ignored"

    def _answer(self, decision: Decision) -> dict[str, Reading]:
        questions = {name: posed(question) for name, question in decision.questions.items()}
        return read_reply(decision, self._post(self._server.body | {"state": decision.state, "questions": questions}))
