import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decisionlab import Lab
from decisionlab.backends.families.arthur.features import MAX_STATE_BYTES
from decisionlab.backends.families.arthur.network import TIERS
from decisionlab.decisions import acts, state_hash
from support.helpdesk import FILLER, TEAM, tickets
from support.training import ask, trained_backend

FIXTURE = Path(__file__).parents[1] / "fixtures/arthur-v1"
ANGRY = {"type": "noul", "instructions": "The customer is angry."}
POLITE = {"type": "noul", "instructions": "The customer is calm."}
SIZE = {"type": "score", "instructions": "How large is the order?", "criteria": ["small", "medium", "large"]}


def trained(rows):
    return trained_backend(rows, tier="tiny")


def orders(count, seed):
    dice, questions = random.Random(seed), {"team": TEAM, "angry": ANGRY, "calm": POLITE, "size": SIZE}
    for text, team in tickets(count, seed):
        angry, size = dice.random() < 0.5, dice.randrange(3)
        state = {
            "text": text + (" outrageous" if angry else ""),
            "items": dice.randrange(10**size * 10, 10**size * 100),
        }
        yield (
            state,
            questions,
            {"team": team, "angry": json.dumps(angry), "calm": json.dumps(not angry), "size": str(size)},
        )


@pytest.fixture(scope="module")
def model():
    return trained(orders(150, seed=0))


def test_one_model_learns_choices_nouls_and_scores(model):
    for name in ("team", "angry", "calm", "size"):
        fresh = orders(40, seed=1)
        right = [ask(model, state, questions[name])["choice"] == labels[name] for state, questions, labels in fresh]
        assert np.mean(right) >= 0.9, name


@pytest.mark.parametrize(
    ("billing", "delivery", "filler", "space"),
    [
        ("退款 发票 扣费", "包裹 快递 物流", "你好 请问 我的 今天 还是 谢谢 问题", ""),
        ("возврат счёт оплата", "посылка курьер доставка", "привет мой сегодня снова вопрос спасибо где", " "),
        ("भुगतान बिल वापसी", "पार्सल डाकिया वितरण", "नमस्ते मेरा आज फिर सवाल धन्यवाद कहाँ", " "),
    ],
)
def test_it_learns_other_scripts(billing, delivery, filler, space):
    dice, words = random.Random(0), {"billing": billing.split(), "delivery": delivery.split()}
    teams = dice.choices(list(words), k=90)
    texts = [space.join(dice.sample([dice.choice(words[team]), *dice.sample(filler.split(), 4)], 5)) for team in teams]
    rows = list(zip(texts, teams, strict=True))
    model = trained((text, {"team": TEAM}, {"team": team}) for text, team in rows[:60])
    assert np.mean([ask(model, text, TEAM)["choice"] == team for text, team in rows[60:]]) >= 0.9


def test_confidence_follows_the_noise_in_the_labels(model):
    assert np.mean([ask(model, state, TEAM)["top_prob"] for state, _, _ in orders(40, seed=1)]) > 0.95
    dice = random.Random(0)
    rows = [(text, team if dice.random() < 0.7 else dice.choice(list(TEAM["criteria"]))) for text, team in tickets(900)]
    noisy = trained((text, {"team": TEAM}, {"team": team}) for text, team in rows[:400])
    answers = [(ask(noisy, text, TEAM), team) for text, team in rows[400:]]
    accuracy = np.mean([answer["choice"] == team for answer, team in answers])
    assert np.mean([answer["top_prob"] for answer, _ in answers]) == pytest.approx(accuracy, abs=0.1)


@given(order=st.permutations(list(TEAM["criteria"])), state=st.text() | st.sampled_from(FILLER))
def test_the_order_of_options_never_matters(model, order, state):
    assert ask(model, state, TEAM | {"criteria": order})["probs"] == pytest.approx(ask(model, state, TEAM)["probs"])


@pytest.mark.parametrize(
    ("question", "named"),
    [
        (TEAM | {"instructions": "Which team must not get this?"}, "these instructions"),
        (TEAM | {"criteria": [*TEAM["criteria"], "legal"]}, "'legal'"),
        (TEAM | {"criteria": TEAM["criteria"] | {"billing": "Lost parcels"}}, "'billing'"),
        (SIZE | {"criteria": SIZE["criteria"][::-1]}, "'0'"),
        (ANGRY | {"labels": {"true": "calm", "false": "angry"}}, "'true'"),
        ({"type": "choice", "instructions": ANGRY["instructions"], "criteria": ["true", "false"]}, "of this type"),
    ],
)
def test_a_question_that_it_was_not_trained_for_is_deferred(model, question, named):
    answer = ask(model, "refund my invoice", question)
    [flag] = answer["flags"]
    assert flag["kind"] == "untrained"
    assert named in flag["message"]
    assert not acts(answer, 0)


def test_letter_case_spacing_and_fewer_options_are_still_the_trained_question(model):
    question = TEAM | {"instructions": "WHICH team  fits this text?", "criteria": ["Billing", "account"]}
    answer = ask(model, "refund my invoice", question)
    assert (answer["choice"], answer["flags"]) == ("Billing", [])


def test_a_question_with_too_few_examples_stays_untrained():
    rows = [(text, {"team": TEAM, "angry": ANGRY}, {"team": team}) for text, team in tickets(30)]
    for _, _, references in rows[:5]:
        references["angry"] = "true"
    assert ask(trained(rows), "refund", ANGRY)["flags"][0]["kind"] == "untrained"


def test_a_state_that_was_cut_is_flagged(model):
    assert "state" not in [flag["kind"] for flag in ask(model, "x" * MAX_STATE_BYTES, TEAM)["flags"]]
    flag = ask(model, "x" + "é" * MAX_STATE_BYTES, TEAM)["flags"][0]
    assert flag == {"kind": "state", "message": "Read only the first 16,384 of the state's 32,769 bytes."}


def test_no_tier_exceeds_twelve_million_parameters():
    assert max(rows * width for rows, width in TIERS.values()) <= 12_000_000


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(FIXTURE, tmp_path / "models/stored"))


def test_a_checkpoint_of_layout_1_gives_the_answers_that_it_always_gave(stored):
    lab = Lab()
    for state, probs in json.loads((stored / "expected.json").read_text(encoding="utf-8")):
        answer = lab.decide(state, {"team": TEAM}, "stored")["results"]["stored"]["answers"]["team"]
        assert answer["probs"] == pytest.approx(probs, abs=1e-5)
        assert [flag["kind"] for flag in answer["flags"]] == ([] if state else ["empty_state"])
    assert state_hash("my parcel is late") in lab.trained_on("stored")
    assert lab.facts("stored").revision == "55d12363138119b3"


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("config.json", b'"version": 1', b'"version": 2', "reads decisionlab-hashed-ngrams version 1"),
        ("config.json", b"decisionlab-hashed-ngrams", b"bytes", "'bytes'"),
        ("config.json", b'"temperature": ', b'"temperature": -', "damaged"),
        ("model.safetensors", b'"table"', b'"other"', "damaged"),
        ("model.safetensors", b"{", b"", "damaged"),
    ],
)
def test_a_checkpoint_that_cannot_run_says_why(stored, file, old, new, named):
    (stored / file).write_bytes((stored / file).read_bytes().replace(old, new, 1))
    lab = Lab()
    assert lab.load("stored") == []
    assert named in lab.status()["models"]["stored"]["error"]


def test_a_stranger_is_deferred_and_ordinary_states_seldom_are(model):
    assert [flag["kind"] for flag in ask(model, "The violin needs a new string", TEAM)["flags"]] == ["unfamiliar"]
    assert np.mean([bool(ask(model, state, TEAM)["flags"]) for state, _, _ in orders(60, seed=1)]) <= 0.1
