"""A chat completion as the lab needs it: the answer's text and tokens, apart from any reasoning."""

import math
import re
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from ...decisions import Json
from ...errors import ModelError
from ..protocol import token_count

_WHITESPACE = str.maketrans("▁ĠĊ", "  \n")  # as some servers leave it in a token
_END_OF_TURN = re.compile(r"(<[^<>]*>)?\s*")


class Token(NamedTuple):
    text: str
    likely: dict[str, float]  # its probability, and those of the tokens that could have stood in its place


@dataclass(frozen=True)
class Completion:
    text: str
    tokens: list[Token]  # that spell `text`; none if the server gave none that do
    finish_reason: Json
    refusal: str
    prompt_tokens: int
    fingerprint: Json


def parse_completion(reply: dict[str, Json]) -> Completion:
    try:
        choice = reply["choices"][0]
        message = choice["message"]
        thought, _, text = _content(message.get("content")).rpartition("</think>")
        text = "" if text.lstrip().startswith("<think>") else text.strip()
        reasoned = bool(thought or message.get("reasoning_content") or message.get("reasoning"))
        tokens = list(map(_token, (choice.get("logprobs") or {}).get("content") or []))
        return Completion(
            text,
            _spelling(text, tokens, reasoned),
            choice.get("finish_reason"),
            str(message.get("refusal") or ""),
            token_count(reply.get("usage"), "prompt_tokens"),
            reply.get("system_fingerprint"),
        )
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        raise ModelError("The server's reply is not a chat completion.", "Check its address and its type.") from None


def _content(content: Json) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return "" if content is None else str(content)


def _token(entry: dict[str, Json]) -> Token:
    entries = [*(entry.get("top_logprobs") or []), entry]
    known = [one for one in entries if one["logprob"] is not None and not math.isnan(one["logprob"])]
    known.sort(key=lambda one: one["logprob"])  # two tokens can have one text; the likelier is kept
    likely = {str(one["token"]).translate(_WHITESPACE): math.exp(min(0, one["logprob"])) for one in known}
    return Token(str(entry["token"]).translate(_WHITESPACE), likely)


def _spelling(text: str, tokens: list[Token], reasoned: bool) -> list[Token]:
    """SGLang, vLLM and llama.cpp list every token that was generated: the reasoning, the answer, the end of turn."""
    while tokens and _END_OF_TURN.fullmatch(tokens[-1].text):
        tokens.pop()
    written = "".join(token.text for token in tokens).rstrip()
    if written.lstrip() == text or (not reasoned and text.startswith(written.lstrip())):
        return tokens
    before = written.removesuffix(text)
    if before == written or not before.rstrip().endswith((">", "]")):  # the mark that closes the reasoning
        return []
    ends = accumulate(len(token.text) for token in tokens)
    return [token for token, end in zip(tokens, ends, strict=True) if end > len(before)]
