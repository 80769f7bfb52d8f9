import pytest
from hypothesis import given
from hypothesis import strategies as st
from tenacity import wait_none

from decisionlab.backends.remote import client
from decisionlab.backends.remote.completion import parse_completion
from decisionlab.backends.remote.labels import Listing, read_answer
from decisionlab.decisions import Limits, acts, parse_questions
from support.asking import ask, card, flags, probabilities, trusting_lab
from support.mock_http import Reply, mock_server
from support.providers import (
    completion,
    gemini_error,
    gemini_limit,
    list_server,
    openai_error,
    openrouter_error,
    through_openrouter,
)

TEAM = {"type": "choice", "instructions": "Who?", "criteria": {"sales": "Prices", "bug": "A fault", "legal": None}}
NOUL = {"type": "noul", "instructions": "Angry?"}
NINE = {"type": "choice", "criteria": [f"team {number}" for number in range(9)]}
THINKING = ({"A": 0.99}, " fault", "</think>", "\n\n")
THOUGHT = {"reasoning_content": "A fault"}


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
        (TEAM, completion("B. bug", {"B": 0.5, "A": 0.25, "C": 0.25}, ".", " bug", ""), [0.25, 0.5, 0.25]),
        (TEAM, completion("B", {"▁B": 0.5, "▁A": 0.25, "▁C": 0.25}, "<|im_end|>"), [0.25, 0.5, 0.25]),
        (
            TEAM,
            completion("B", *THINKING, {"B": 0.5, "A": 0.25, "C": 0.25}, "<|im_end|>", message=THOUGHT),
            [0.25, 0.5, 0.25],
        ),
        (TEAM, completion("A fault</think>\n\nB", *THINKING, {"B": 0.5, "A": 0.25, "C": 0.25}), [0.25, 0.5, 0.25]),
        (NOUL, completion("No", {"No": 0.6, "B": 0.1, "A": 0.2, "yes": 0.1}), [0.3, 0.7]),
    ],
    ids=[
        "spellings add up",
        "after decoration",
        "only the written token is known",
        "with its own line, from llama.cpp",
        "vLLM's end of turn",
        "SGLang's reasoning",
        "reasoning in the text",
        "by name",
    ],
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
        completion("A refund is wanted, so B", {"A": 0.96}, " refund is wanted, so", " B"),
        completion("B", {"A": 0.99}, " fault, so", " B", message=THOUGHT),
        completion("B", {"B": 0.05, "A": 0.95}),
        completion([{"type": "thinking", "thinking": []}, {"type": "text", "text": "B"}]),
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
        (completion(None, message={"refusal": "I'm sorry."}), 'names no option: "I\'m sorry."'),
        (completion(None, finish="content_filter"), "content filter"),
        (completion("", {"A": 0.99}, finish="length", message=THOUGHT), "body = { max_tokens = 4000 }"),
        (completion("<think>B or", "<think>", {"B": 0.9}, " or", finish="length"), "used up its output tokens"),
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


@pytest.mark.parametrize("rest", [" cannot help with that", "'m sorry", "’d need more", " think so"])
def test_a_sentence_that_starts_with_a_label_is_not_that_option(server, rest):
    assert "names no option" in answer(server, completion(f"I{rest}", {"I": 0.99}, rest), NINE)["error"]


@given(
    st.sampled_from("ABI"),
    st.sampled_from([" ", ", ", ". ", ": ", "\n", ") ", "'"]),
    st.from_regex("[a-su-z]+", fullmatch=True),
    st.sampled_from(["stop", "length"]),
)
def test_a_label_that_other_words_follow_is_never_scored(label, between, words, finish):
    reply = completion(label + between + words, {label: 0.99}, between, words, finish=finish)
    _, raised = read_answer(parse_completion(reply.body), Listing.of(parse_questions({"q": NINE}, Limits())["q"]))
    assert [flag["kind"] for flag in raised] == ["no_confidence"]


@pytest.mark.parametrize(
    ("body", "sent"), [("", 2048), ("max_tokens = 16000", 16000), ("max_completion_tokens = 300", 300)]
)
def test_the_users_limit_on_output_is_kept_under_openais_name_for_it(server, body, sent):
    refusal = (
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    )
    server.respond = lambda request: openai_error(400, refusal) if "max_tokens" in request.body else completion("B")
    list_server(server.url, "chat", f"body = {{ {body} }}")
    assert "answers" in ask(trusting_lab(), "far")
    assert server.requests[-1].body["max_completion_tokens"] == sent


def test_openais_models_work_through_openrouter(server):
    def respond(request):
        if request.body["max_tokens"] < 16:
            return through_openrouter(openai_error(400, "Invalid 'max_output_tokens': integer below minimum value."))
        if "temperature" in request.body:
            return through_openrouter(openai_error(400, "Unsupported value: 'temperature' does not support 0."))
        return completion("B")

    assert "answers" in answer(server, respond)


def test_a_rows_refusal_does_not_change_how_later_rows_are_asked(server):
    list_server(server.url, "chat")
    lab = trusting_lab()
    lab.require("far")
    server.respond = lambda request: openai_error(400, f"Too long: {request.body}"[:100])
    assert "Too long" in ask(lab, "far")["error"]
    ask(lab, "far")
    assert len(server.requests) == 3 and server.requests[-1].body["logprobs"]


@pytest.mark.parametrize(
    ("reply", "calls", "cause"),
    [
        (through_openrouter(openai_error(400, "The context is too long.")), 1, "(HTTP 400). The context is too long."),
        (openrouter_error(502, "The provider is down", status=200), 3, "failed (HTTP 502). The provider is down."),
        (Reply({"choices": [{"finish_reason": "error", "error": {"code": 502, "message": "Lost"}}]}), 3, "502). Lost."),
        (openrouter_error(403, "Your input was flagged", reasons=["violence"]), 1, "403). Your input was flagged."),
        (openrouter_error(402, "Insufficient credits"), 1, "credit or quota is spent (HTTP 402)"),
        (openai_error(429, "You exceeded your quota.", "insufficient_quota"), 1, "credit or quota is spent"),
        (openai_error(429, "Request too large for gpt-4o on tokens per min"), 1, "Request too large"),
        (openai_error(404, "The model `small` does not exist."), 1, "does not exist"),
        (gemini_limit(45, per="Day"), 1, "credit or quota is spent"),
        (gemini_error(400, "INVALID_ARGUMENT", "Bad.", ErrorInfo={"reason": "API_KEY_INVALID"}), 1, "refused the key"),
        (Reply({"object": "error", "message": "No chat template.", "code": 400}, 400), 1, "No chat template."),
        (completion(None, finish="length"), 1, "used up its output tokens"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_server_that_cannot_answer_gets_an_error_card_with_the_cause(server, monkeypatch, reply, calls, cause):
    monkeypatch.setattr(client, "BACKOFF", wait_none())
    server.respond = lambda _: reply
    shown = card(trusting_lab(api_base_url=server.url, model_name="small"), "chat")
    assert (shown["status"], len(server.requests)) == ("error", calls)
    assert cause in shown["error"]


@pytest.mark.parametrize(
    ("words", "read", "fingerprint", "cut"),
    [
        (6000, 4096, None, True),
        (3900, 4096, "fp_ollama", True),
        (2100, 2050, "fp_ollama", True),
        (3900, 4096, None, False),
        (3900, 3990, "fp_ollama", False),
        (3900, 0, "fp_ollama", False),
    ],
)
def test_a_prompt_that_the_server_cut_is_deferred(server, words, read, fingerprint, cut):
    server.respond = lambda _: completion("B", {"B": 0.99}, prompt_tokens=read, system_fingerprint=fingerprint)
    result = ask(trusting_lab(api_base_url=server.url), "chat", "word " * words, {"q": TEAM})
    assert list(flags(result, "q")) == ["state"] * cut
