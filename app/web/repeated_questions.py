"""A client of /v1 sends the same questions with every call. They are most of its body, and are parsed once."""

import json
import re
import secrets
from collections import deque
from contextlib import suppress

from ..decisions import Json, Limits, Question, parse_questions, read_json
from ..errors import InputError

_FIELD = re.compile(rb'"questions"\s*:\s*')
_REMEMBERED = 32


class RepeatedQuestions:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._known: deque[tuple[bytes, dict[str, Question]]] = deque(maxlen=_REMEMBERED)
        self._mark = secrets.token_hex(8)

    def split(self, text: bytes) -> tuple[Json, dict[str, Question]] | None:
        """A body's other fields, and its questions. None for any body that is invalid, or not plainly laid out."""
        if found := _FIELD.search(text):
            start = found.end()
            with suppress(InputError, ValueError, RecursionError):
                written, questions = self._starting_at(text, start)
                # The mark in their place shows that these were the body's own questions, not part of its state.
                body = read_json(b'%b"%b"%b' % (text[:start], self._mark.encode(), text[start + len(written) :]), "")
                if isinstance(body, dict) and body.get("questions") == self._mark:
                    return body, questions
        return None

    def _starting_at(self, text: bytes, start: int) -> tuple[bytes, dict[str, Question]]:
        for known in self._known:
            if text.startswith(known[0], start):
                return known
        rest = text[start:].decode()
        written = rest[: json.JSONDecoder().raw_decode(rest)[1]].encode()
        [fields] = read_json(b"[%b]" % written, "")  # as deeply nested as in the body
        self._known.appendleft(known := (written, parse_questions(fields, self._limits)))
        return known
