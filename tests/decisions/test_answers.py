import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from decisionlab.decisions import MEASURES, Decision, Option, Question, Reading, acts, normalise
from decisionlab.decisions.answers import answers_from
from decisionlab.errors import ModelError


def question(kind, *keys):
    return Question(kind, "?", tuple(map(Option, keys)))


def test_eighty_twenty_reads_differently_as_a_choice_and_as_a_noul():
    as_choice = normalise(question("choice", "a", "b"), Reading([0.8, 0.2]))
    as_noul = normalise(question("noul", "true", "false"), Reading([0.2, 0.8]))
    assert [as_choice[measure] for measure in MEASURES] == approx([0.8, 0.278, 0.278], abs=1e-3)
    assert [as_noul[measure] for measure in MEASURES] == approx([0.8, 0.278, 0.8], abs=1e-3)
    assert (as_noul["choice"], as_noul["p_true"]) == ("false", 0.2)


def test_a_score_chooses_its_most_probable_level_and_gives_the_expected_one():
    answer = normalise(question("score", "0", "1", "2"), Reading([0.45, 0.15, 0.4]))
    assert (answer["choice"], answer["expected_level"]) == ("0", 0.95)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=40).filter(any))
def test_rounded_and_zero_probabilities_become_a_distribution(probs):
    answer = normalise(question("choice", *map(str, range(len(probs)))), Reading(probs))
    assert sum(answer["probs"].values()) == approx(1, abs=1e-4)
    assert answer["probs"][answer["choice"]] == answer["top_prob"] == max(answer["probs"].values())
    assert 0 <= answer["entropy_conf"] <= 1


@pytest.mark.parametrize("probs", [[1], [0, 0], [math.nan, 1], [1, math.nan], [math.inf, 1], [-0.1, 1.1]])
def test_what_is_no_distribution_is_the_models_error(probs):
    with pytest.raises(ModelError):
        normalise(question("choice", "a", "b"), Reading(probs))


def test_an_answer_acts_at_the_threshold_unless_it_is_flagged():
    plain, cut, blind = (
        normalise(question("choice", "a", "b"), Reading([0.8, 0.2], [{"kind": kind, "message": ""} for kind in kinds]))
        for kinds in ([], ["state"], ["no_confidence"])
    )
    assert acts(plain, 0.8) and not acts(plain, 0.81)
    assert not acts(cut, 0) and not acts(blind, 0)
    assert (cut["top_prob"], blind["top_prob"]) == (0.8, None)


@pytest.mark.parametrize(
    ("state", "acted_on"),
    [
        ({"subject": "", "body": " ", "files": [], "sender": {"name": None}}, False),
        (["", "\n"], False),
        ({"subject": "", "body": "Late"}, True),
        ({"retries": 0}, True),
        ({"paid": False}, True),
    ],
)
def test_a_state_whose_fields_are_all_blank_is_never_acted_on(state, acted_on):
    [answers] = answers_from([Decision(state, {"q": question("choice", "a", "b")})], [{"q": Reading([1, 0])}])
    assert acts(answers["q"], 0.5) == acted_on
