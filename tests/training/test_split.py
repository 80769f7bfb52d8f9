"""Which rows are held back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decisionlab.decisions import state_hash
from decisionlab.studies.training.examples import prepare
from decisionlab.studies.training.split import split_rows
from support.helpdesk import TEAM, tickets
from support.training import cases_of


def cases(rows):
    return cases_of((text, {"team": TEAM}, {"team": team}) for text, team in rows)


REPEATED = cases((one, team) for text, team in tickets(60) for one in (f"{text} 7", f" {text.upper()} 7", f"{text} 9"))


@given(seed=st.integers(0, 2**32 - 1))
def test_texts_that_differ_in_case_or_numbers_share_a_side_and_a_fold(seed):
    prepared = prepare(REPEATED, split_rows(REPEATED, seed, hold_back=12), seed)
    data = prepared.data
    learnt = np.array([state_hash(case.decision.state) in data.trained_on for case in REPEATED]).reshape(-1, 3)
    assert (prepared.held_back, learnt.all(1).sum(), learnt.any(1).sum()) == (36, 48, 48)
    assert len({(text.lower().strip()[:-2], fold) for text, fold in zip(data.states, data.folds, strict=True)}) == 48


@pytest.mark.parametrize(
    ("rows", "options", "held"),
    [
        (30, {}, 0),
        (30, {"must_hold": True}, 6),
        (60, {}, 12),
        (260, {}, 162),
        (3000, {}, 650),
        (3000, {"max_error": 0.025}, 1300),
        (3000, {"hold_back": 0}, 0),
    ],
)
def test_as_many_are_held_back_as_a_certificate_needs_and_learning_can_spare(rows, options, held):
    assert len(split_rows(cases(tickets(rows)), 0, **options).held) == held


def test_a_skewed_file_holds_back_enough_of_its_rare_rows():
    rows = [(text, "account" if number % 14 else "billing") for number, (text, _) in enumerate(tickets(3000))]
    split = split_rows(cases(rows), 0)
    assert sum(split.is_held(row) for row in range(0, 3000, 14)) >= 86


def test_a_common_text_with_mixed_labels_is_always_judged():
    rows = cases([("help", "billing")] * 85 + [("help", "account")] * 15 + [("hi", "account")] * 100 + tickets(200))
    splits = [split_rows(rows, seed, hold_back=50) for seed in range(12)]
    assert all(split.is_held(0) for split in splits)
    assert not all(split.is_held(100) for split in splits)


def test_states_that_are_only_numbers_are_still_split():
    assert len(split_rows(cases(({"amount": number}, "billing") for number in range(260)), 0).held) == 162
