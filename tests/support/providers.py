"""Scripted remote models. The shapes follow each provider's documentation, or replies that its users have published."""

import json
import math
import re
import threading
import time
from collections import deque
from pathlib import Path

from support.keyword_modeling import decide
from support.mock_http import Reply

_HABITS = {"sharpness": 5, "noise": 0, "seed": 0, "delay": 0, "throws_on": "", "window": 0}


def list_server(url, kind="systemone", extra="", key="far"):
    with Path("models.toml").open("a", encoding="utf-8") as file:
        file.write(f'[{key}]\ntype = "{kind}"\nurl = "{url}"\n{extra}\n')


def jev(request, model="jev-1.13"):
    """TypeSafe's hosted model: it answers under its dated name, and rounds to two decimals."""

    def shaped(kind, answer):
        if kind == "noul":
            return {"type": kind, "noul": round(answer["p_true"], 2)}
        return {"type": kind, "probabilities": {key: round(p, 2) for key, p in answer["probs"].items()}}

    questions = request.body["questions"]
    answers = decide(_HABITS, None, request.body["state"], questions)["answers"]
    answers = {name: shaped(questions[name]["type"], answer) for name, answer in answers.items()}
    return Reply({"model": model, "answers": answers, "usage": {"input_tokens": 88, "output_tokens": 3}})


def completion(text, *steps, finish="stop", message=None, prompt_tokens=9, **fields):
    """A step is a token, or the probabilities of its likeliest tokens with the one that was written first."""
    steps = [{step: 1} if isinstance(step, str) else step for step in steps]
    tops = [[{"token": token, "logprob": math.log(p)} for token, p in step.items()] for step in steps]
    logprobs = {"content": [top[0] | {"top_logprobs": top} for top in tops]} if steps else None
    choice = {"message": {"content": text, **(message or {})}, "logprobs": logprobs, "finish_reason": finish}
    return Reply({"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 1}, **fields})


def openai(request, model="gpt-4o-mini-2024-07-18"):
    """A chat model that picks the option sharing most words with the text."""
    text, _, asked = request.body["messages"][-1]["content"].rpartition("\nQuestion: ")
    options = dict(re.findall(r"^(\w+)\. (.*)$", asked, re.MULTILINE))
    criteria = {f"option{label}": line for label, line in options.items()}
    question = {"type": "choice", "instructions": "", "criteria": criteria}
    probs = decide(_HABITS, None, text, {"q": question})["answers"]["q"]["probs"]
    top = dict(sorted(zip(options, probs.values(), strict=True), key=lambda pair: -pair[1])[:20])
    return completion(next(iter(top)), top, model=model)


def openai_error(status, message, code=None):
    return Reply({"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}, status)


def openrouter_error(code, message, status=None, **metadata):
    return Reply({"error": {"code": code, "message": message, "metadata": metadata}}, status or code)


def through_openrouter(reply):
    """A provider's error, as OpenRouter passes it on."""
    return openrouter_error(reply.status, "Provider returned error", raw=json.dumps(reply.body), provider_name="Azure")


def gemini_error(code, status, message, **details):
    """Its OpenAI-compatible route wraps the error in a list."""
    listed = [{"@type": f"type.googleapis.com/google.rpc.{kind}", **fields} for kind, fields in details.items()]
    return Reply([{"error": {"code": code, "message": message, "status": status, "details": listed}}], code)


def gemini_limit(seconds, per="Minute"):
    quota = {"violations": [{"quotaId": f"GenerateRequestsPer{per}PerProjectPerModel-FreeTier"}]}
    retry = {"retryDelay": f"{seconds:.3f}s"}
    return gemini_error(429, "RESOURCE_EXHAUSTED", "You exceeded your quota.", QuotaFailure=quota, RetryInfo=retry)


class RateLimited:
    """Lets `calls` through in any `seconds`. `refuse` takes the seconds until the next may come."""

    def __init__(self, respond, calls, seconds, refuse=gemini_limit):
        self.respond, self.seconds, self.refuse = respond, seconds, refuse
        self.answered, self.refused = [], 0
        self._recent, self._lock = deque(maxlen=calls), threading.Lock()

    def __call__(self, request):
        with self._lock:
            now = time.monotonic()
            if len(self._recent) == self._recent.maxlen and (left := self._recent[0] + self.seconds - now) > 0:
                self.refused += 1
                return self.refuse(left)
            self._recent.append(now)
            self.answered.append(json.dumps(request.body))
        return self.respond(request)
