import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from decisionlab.decisions import Limits, parse_decision, read_json, state_from_text, state_hash, to_json
from decisionlab.errors import InputError

NOUL = {"type": "noul", "instructions": "It rains"}


def choice(criteria, **fields):
    return {"type": "choice", "criteria": criteria, **fields}


def parse(question):
    return parse_decision("a state", {"q": question}, Limits()).questions["q"]


@pytest.mark.parametrize(
    ("question", "keys"),
    [
        (choice({"10": None, "2": {"when": "rarely"}, "b": "text"}), ("10", "2", "b")),
        (choice(["b", 1, "a"]), ("b", "1", "a")),
        ({"type": " Score", "criteria": ["low", {"name": "high"}, 3]}, ("0", "1", "2")),
        ({"type": "noul", "criteria": {"False": "dry", "TRUE": "wet"}}, ("true", "false")),
        (NOUL | {"labels": {"false": "dry", "true": "wet"}, "x_other_tool": 1}, ("true", "false")),
    ],
)
def test_options_keep_their_order_and_survive_the_wire(question, keys):
    parsed = parse(question)
    assert parsed.keys == keys
    assert parse(parsed.wire()) == parsed


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("text", "must be an object"),
        ({}, "needs a type"),
        ({"type": "choise"}, "Did you mean 'choice'"),
        ({"type": "noul", "instruction": "It rains"}, "Did you mean 'instructions'"),
        ({"type": "noul"}, "needs instructions"),
        (NOUL | {"instructions": 7}, "must be text"),
        (NOUL | {"criteria": {"maybe": "x"}}, "keys true and false"),
        (NOUL | {"criteria": {"true": "x", "True": "y"}}, "'true' is repeated"),
        (NOUL | {"labels": {"true": "x"}}, "both true and false"),
        (NOUL | {"labels": {"true": "x", "false": "x"}}, "'x' is repeated"),
        (choice(["a"]), "at least two options"),
        (choice(["a", " "]), "label is empty"),
        (choice(["1", 1]), "'1' is repeated"),
        (choice(["a", "b"], labels={}), "Only a yes-or-no question"),
        (choice([1, 1.0]), "labels 1 and 1.0 are the same value"),
        (choice([2, 1, True]), "labels 1 and true are the same value"),
        (choice([False, -0.0]), "are the same value"),
        ({"type": "score", "criteria": ["low", None]}, "none empty"),
        ({"type": "score", "criteria": ["low", "low"]}, "'low' is repeated"),
    ],
)
def test_a_bad_question_is_refused_by_name(question, message):
    with pytest.raises(InputError, match=f"Question 'q': .*{message}") as refusal:
        parse(question)
    assert refusal.value.place[:2] == ("questions", "q")


@pytest.mark.parametrize(
    ("limit", "questions"),
    [
        (20, lambda n: {f"q{i}": NOUL for i in range(n)}),
        (40, lambda n: {"q": choice(list(range(n)))}),
        (2000, lambda n: {"q": NOUL | {"instructions": "x" * n}}),
        (500, lambda n: {"q": choice({"a": "x" * n, "b": None})}),
        (500, lambda n: {"q": choice(["x" * n, "b"])}),
    ],
)
def test_each_limit_is_exact_and_named(limit, questions):
    assert parse_decision("", questions(limit), Limits()).questions
    with pytest.raises(InputError, match=f"{limit + 1} .*the limit is {limit}"):
        parse_decision("", questions(limit + 1), Limits())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1, "a": 2}', "'a' is repeated"),
        ("[NaN]", "not a finite number"),
        ("[1e999]", "not a finite number"),
        ('["\\ud800"]', "not valid Unicode"),
        (b'["\xff"]', "not valid Unicode"),
        ("[" * 33 + "]" * 33, "more than 32 deep"),
        ("[" * 100_000, "more than 32 deep"),
        ("9" * 5000, "not valid JSON"),
        ('{"a": }', "line 1 column 7"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_strict_json_is_refused(text, message):
    with pytest.raises(InputError, match=f"The body .*{message}"):
        read_json(text, "The body")


def test_options_are_counted_before_they_are_compared():
    with pytest.raises(InputError, match="has 50 options; the limit is 40"):
        parse(choice(["same"] * 50))


def test_the_deepest_allowed_nesting_and_paired_surrogates_are_read():
    assert read_json("[" * 32 + "]" * 31 + ",[]]", "")
    assert read_json('"\\ud83d\\ude00"', "") == "😀"


def test_python_values_meet_the_same_rules():
    assert to_json({1: ("a",)}, "") == {"1": ["a"]}
    for value in (float("nan"), {1: 1, "1": 2}, object()):
        with pytest.raises(InputError, match="The state"):
            to_json(value, "The state")


def test_a_typed_state_is_json_only_when_it_is_an_object_or_list():
    texts = ['{"a": 1}', "[1]", "42", "[urgent] help"]
    assert list(map(state_from_text, texts)) == [{"a": 1}, [1], "42", "[urgent] help"]


def test_the_state_hash_ignores_case_and_spacing_and_never_changes():
    assert state_hash("Where is  my CARD?\n") == state_hash("where is my card?") == 5290009810477340671


WORDS = st.sampled_from(["type", "criteria", "labels", "instructions", "choice", "score", "noul", "true", "false"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS | st.text(max_size=2), inner, max_size=3),
    max_leaves=6,
)
QUESTIONS = st.fixed_dictionaries(
    {"type": st.sampled_from(["choice", "score", "noul"])},
    optional={"criteria": JSON | st.lists(WORDS, min_size=2, unique=True), "instructions": JSON, "labels": JSON},
)


@given(JSON, QUESTIONS | JSON)
def test_any_json_is_refused_or_parses_to_something_that_survives_the_wire(state, question):
    try:
        body = read_json(json.dumps([state, {"q": question}]), "The body")
        decision = parse_decision(*body, Limits())
    except InputError:
        return
    assert parse_decision(**decision.wire(), limits=Limits()) == decision
