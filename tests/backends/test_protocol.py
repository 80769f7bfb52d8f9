import pytest
from hypothesis import given
from hypothesis import strategies as st

from decisionlab.backends.protocol import read_reply
from decisionlab.decisions import Limits, normalise, parse_decision
from decisionlab.errors import ModelError

SCORE = parse_decision("", {"q": {"type": "score", "criteria": ["low", "high"]}}, Limits())
NOUL = parse_decision("", {"q": {"type": "noul", "instructions": "So?"}}, Limits())


def read(decision, answer, **usage):
    return read_reply(decision, {"answers": {"q": answer}, "usage": usage})["q"]


@pytest.mark.parametrize("probs", [{"0": 0.2, "1": 0.8}, {1: 0.8, 0: 0.2}, {"high": 0.8, "low": 0.2}])
@pytest.mark.parametrize("field", ["probs", "probabilities"])
def test_levels_by_index_or_text(field, probs):
    assert read(SCORE, {field: probs}).probs == [0.2, 0.8]


def test_levels_that_look_like_indexes():
    decision = parse_decision("", {"q": {"type": "score", "criteria": [1, 2]}}, Limits())
    assert read(decision, {"probs": {"1": 0.2, "2": 0.8}}).probs == [0.2, 0.8]
    assert read(decision, {"probs": {"1": 0.2, "0": 0.8}}).probs == [0.8, 0.2]


@pytest.mark.parametrize(
    ("decision", "answer", "fault"),
    [
        (SCORE, None, "is missing"),
        (SCORE, {"score": 1}, "has no probabilities"),
        (SCORE, {"probs": {"low": 0.5, "huge": 0.5}}, "unknown option 'huge'"),
        (SCORE, {"probs": {"0": 1}}, "leaves out the option '1'"),
        (SCORE, {"probs": {"0": 0.3, "1": 0}}, "add up to 0.3"),
        (SCORE, {"probs": {"0": 20, "1": 80}}, "gives 20 as a probability"),
        (NOUL, {"noul": True}, "gives True"),
        (NOUL, {"p_true": float("nan")}, "gives nan"),
        (NOUL, {"answer": "yes"}, "neither p_true nor noul"),
    ],
)
def test_anything_else_fails_by_name(decision, answer, fault):
    with pytest.raises(ModelError, match=f"Its answer to 'q' .*{fault}"):
        read(decision, answer)


def test_cuts_that_a_server_reports_become_flags():
    assert not read(NOUL, {"noul": 1}, truncated=True, truncated_questions=["other"]).flags
    reported = read(NOUL, {"noul": 1}, truncated=True, options={"q": {"distinct": 1}})
    assert [flag["kind"] for flag in reported.flags] == ["state", "options"]
    untrained = {"kind": "untrained", "message": "New to it."}
    assert read(NOUL, {"noul": 1, "x_flags": [untrained]}).flags == [untrained]


NAMES = st.sampled_from(["probs", "noul", "0", "1", "low", "high", "x_flags", "kind", "truncated", "state_tokens"])
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)


@given(st.sampled_from([SCORE, NOUL]), ANY_JSON, ANY_JSON)
def test_any_reply_is_an_answer_or_a_sentence(decision, answer, usage):
    try:
        reading = read_reply(decision, {"answers": {"q": answer}, "usage": usage})["q"]
    except ModelError as error:
        assert str(error).startswith("Its answer to 'q'")
    else:
        assert sum(normalise(decision.questions["q"], reading)["probs"].values()) == pytest.approx(1, abs=1e-5)
