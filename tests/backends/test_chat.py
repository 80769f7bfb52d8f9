import math

import pytest

from decisionlab.decisions import acts
from support.asking import ask, flags, probabilities, trusting_lab
from support.mock_http import Reply, mock_server

TEAM = {"type": "choice", "instructions": "Who?", "criteria": {"sales": "Prices", "bug": "A fault", "legal": None}}
NOUL = {"type": "noul", "instructions": "Angry?"}


def completion(text, *steps):
    """Each step is the probabilities of its likeliest tokens, with the one that was written first."""
    tops = [[{"token": token, "logprob": math.log(p)} for token, p in step.items()] for step in steps]
    logprobs = {"content": [top[0] | {"top_logprobs": top} for top in tops]} if steps else None
    return Reply({"choices": [{"message": {"content": text}, "logprobs": logprobs}], "usage": {"prompt_tokens": 9}})


@pytest.fixture
def server():
    with mock_server(lambda _: completion("A")) as mock:
        yield mock


def answer(server, reply, question=TEAM):
    server.respond = reply if callable(reply) else lambda _: reply
    return ask(trusting_lab(api_base_url=f"{server.url}/v1", model_name="small"), "chat", questions={"q": question})


def test_three_variables_set_it_up(server, monkeypatch):
    monkeypatch.setenv("API_KEY", "local")
    assert answer(server, completion("B"))["tokens"] == 9
    request = server.requests[-1]
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", "Bearer local")
    assert (request.body["model"], request.body["logprobs"]) == ("small", True)
    assert "Question: Who?\nA. sales: Prices\nB. bug: A fault\nC. legal\n" in request.body["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        (
            TEAM,
            completion("B.", {"B": 0.5, " B": 0.1, "A": 0.15, "C": 0.05, "The": 0.2}, {".": 1}),
            [0.1875, 0.75, 0.0625],
        ),
        (TEAM, completion("**C", {"**": 0.8, "A": 0.2}, {"C": 0.75, "B": 0.25}), [0.2, 0.2, 0.6]),
        (TEAM, completion("A", {"A": 0.6}), [0.6, 0.2, 0.2]),
        (NOUL, completion("No", {"No": 0.6, "B": 0.1, "A": 0.2, "yes": 0.1}), [0.3, 0.7]),
    ],
    ids=["spellings add up", "after decoration", "only the written token is known", "by name"],
)
def test_probabilities_come_from_the_labels(server, question, reply, expected):
    result = answer(server, reply, question)
    assert probabilities(result) == pytest.approx(expected)
    assert not flags(result, "q")


def test_labels_of_several_tokens(server):
    forty = {"type": "choice", "criteria": [f"dock {number}" for number in range(1, 41)]}
    result = answer(server, completion("27", {"2": 0.8, "1": 0.2}, {"7": 0.75, "8": 0.25}), forty)
    probs = result["answers"]["q"]["probs"]
    assert [probs[f"dock {number}"] for number in (27, 28, 12, 33)] == pytest.approx([0.6, 0.2, 0.02, 0], abs=1e-6)


@pytest.mark.parametrize(
    "reply",
    [
        *map(completion, ["B", "(B) bug", "Bug.", "<think>A or C</think> B", "A fault, so B"]),
        completion("The answer is B", {"The": 0.98, "A": 0.02}),
    ],
)
def test_without_usable_log_probabilities_it_answers_but_is_never_acted_on(server, reply):
    given = answer(server, reply)["answers"]["q"]
    assert (given["choice"], given["top_prob"]) == ("bug", None)
    assert not acts(given, threshold=0)


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (completion("I cannot say."), "Its answer to 'q' names no option: 'I cannot say.'"),
        (completion("A or B"), "names no option"),
        (completion(None), "names no option"),
        (Reply({"choices": []}), "not a chat completion"),
        (Reply({"choices": [{"message": {}, "logprobs": {"content": [{"logprob": "x"}]}}]}), "not a chat completion"),
    ],
)
def test_a_reply_without_an_answer(server, reply, error):
    assert error in answer(server, reply)["error"]


def test_fields_that_a_server_refuses_are_dropped_once(server):
    def choosy(request):
        for field in ("top_logprobs", "logprobs", "temperature", "max_tokens"):
            if field in request.body:
                hint = " Use max_completion_tokens." if field == "max_tokens" else ""
                return Reply({"error": {"message": f"Unsupported parameter: {field}.{hint}"}}, 400)
        return completion("B")

    assert "no_confidence" in flags(answer(server, choosy), "q")
    assert ["Who?" in str(request.body) for request in server.requests] == [False] * 5 + [True]


def test_a_refusal_that_never_ends(server):
    assert (
        "HTTP 400" in answer(server, Reply({"error": "top_logprobs, temperature, max_completion_tokens"}, 400))["error"]
    )
