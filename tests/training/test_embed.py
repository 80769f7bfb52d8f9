"""What an `embed` model learns, and what it defers."""

import json
import random
import shutil

import numpy as np
import pytest

from decisionlab import Lab
from decisionlab.backends.families.embed import fit_head, fitting, load_encoder, targets_of, trained_model
from decisionlab.decisions import RUN_LIMITS, Decision, Reading, normalise, parse_questions, state_hash
from decisionlab.settings import Settings
from decisionlab.studies.training.folders import free_folder, save_model
from support.helpdesk import DESCRIBED, FILLER, TEAM, tickets
from support.training import ask, trained_backend

ANGRY = {"type": "noul", "instructions": "The customer is angry."}
URGENT = {"type": "noul", "instructions": "A gold customer asks about a delivery."}
SIZE = {"type": "score", "instructions": "How large is the order?", "criteria": ["small", "medium", "large"]}
QUESTION = parse_questions({"team": TEAM}, RUN_LIMITS)["team"]
STRANGER = "violin river eggs goal"


@pytest.fixture(scope="module")
def encoder(encoder_folder):
    return load_encoder(str(encoder_folder), Settings())


def fitted(encoder, rows, question=QUESTION, **options):
    texts, teams = zip(*rows, strict=True)
    return fit_head(encoder, question, encoder.embed(texts), targets_of(question, teams), **options)


def judged(encoder, head, rows):
    """Accuracy, mean confidence, and the share that is flagged."""
    found = head.predict(encoder.embed([text for text, _ in rows]))
    right = [head.question.keys[best] == team for best, (_, team) in zip(found.probs.argmax(1), rows, strict=True)]
    return np.mean(right), found.probs.max(1).mean(), np.mean(list(map(bool, found.flags)))


def kinds(answer):
    return [flag["kind"] for flag in answer["flags"]]


def orders(count, seed):
    dice, questions = random.Random(seed), {"team": TEAM, "angry": ANGRY, "urgent": URGENT, "size": SIZE}
    for text, team in tickets(count, seed):
        angry, size, tier = dice.random() < 0.5, dice.randrange(3), dice.choice(["gold", "free"])
        items, serial = dice.randrange(10**size * 20, 10**size * 80), f"{dice.getrandbits(24):x}z"
        state = {"id": serial, "text": text + " outrageous" * angry, "items": items, "customer": {"tier": tier}}
        urgent = json.dumps(tier == "gold" and team == "delivery")
        yield state, questions, {"team": team, "angry": json.dumps(angry), "urgent": urgent, "size": str(size)}


@pytest.fixture(scope="module")
def model(encoder_folder):
    return trained_backend(orders(150, seed=0), encoder=str(encoder_folder))


@pytest.mark.parametrize("name", ["team", "angry", "urgent", "size"])
def test_it_learns_each_type_of_question_from_the_fields_that_bear_on_it(model, name):
    answers = [(ask(model, state, questions[name]), labels[name]) for state, questions, labels in orders(60, seed=1)]
    assert np.mean([answer["choice"] == label for answer, label in answers]) >= 0.95
    assert np.mean([bool(answer["flags"]) for answer, _ in answers]) <= 0.15


def test_a_strange_text_a_new_value_and_a_missing_field_are_unfamiliar(model):
    state = next(orders(1, seed=2))[0]
    assert kinds(ask(model, state, URGENT)) == []
    assert kinds(ask(model, state | {"text": STRANGER}, TEAM)) == ["unfamiliar"]
    assert kinds(ask(model, state | {"customer": {"tier": "violin"}}, URGENT)) == ["unfamiliar"]
    assert kinds(ask(model, state["text"], SIZE)) == ["unfamiliar"]


def test_a_trained_question_survives_case_order_and_fewer_options_and_no_other_change(model):
    state = next(state for state, _, labels in orders(9, seed=2) if labels["team"] == "billing")
    whole = ask(model, state, TEAM)["probs"]
    fewer = ask(
        model, state, TEAM | {"instructions": "WHICH team  fits this text?", "criteria": ["Billing", "account"]}
    )
    assert fewer["flags"] == []
    assert fewer["probs"]["Billing"] == pytest.approx(whole["billing"] / (1 - whole["delivery"]), abs=1e-5)
    assert kinds(ask(model, state, TEAM | {"criteria": ["account", "delivery"]})) == ["unfamiliar"]
    assert "'legal'" in ask(model, state, TEAM | {"criteria": ["billing", "legal"]})["flags"][0]["message"]
    assert kinds(ask(model, state, TEAM | {"instructions": "Who must not get it?"})) == ["untrained"]
    assert set(model.questions) == {"team", "angry", "urgent", "size"}


def test_an_encoder_alone_answers_by_the_options_and_flags_what_it_cannot_judge(encoder_folder):
    lab = Lab(models_dir=shutil.copytree(encoder_folder, "own/plain").removesuffix("/plain"))
    questions = {"team": DESCRIBED, "angry": ANGRY, "size": SIZE, "codes": TEAM | {"criteria": ["0", "label_1"]}}
    answers = lab.decide("my parcel tracking", questions, "plain")["results"]["plain"]["answers"]
    assert answers["team"]["choice"] == "delivery"
    assert list(map(kinds, answers.values())) == [[], ["untrained"], ["untrained"], ["untrained"]]


def test_one_example_a_label_adds_to_the_descriptions_and_unlabelled_texts_do_too(encoder):
    halves = {team: " ".join(words.split()[:2]) for team, words in DESCRIBED["criteria"].items()}
    question, fresh = parse_questions({"q": TEAM | {"criteria": halves}}, RUN_LIMITS)["q"], tickets(200, seed=1)
    by_names = judged(encoder, fit_head(encoder, question).head, fresh)[0]
    examples = [(" ".join(words.split()[2:]), team) for team, words in DESCRIBED["criteria"].items()]
    assert judged(encoder, fitted(encoder, examples, question).head, fresh)[0] > by_names + 0.05
    unlabelled = encoder.embed([text for text, _ in tickets(200)])
    assert judged(encoder, fit_head(encoder, question, unlabelled=unlabelled).head, fresh)[0] > by_names + 0.05


def test_confidence_follows_the_noise_in_the_labels(encoder):
    assert judged(encoder, fitted(encoder, tickets(100)).head, tickets(100, seed=1))[1] > 0.95
    dice = random.Random(0)
    rows = [(text, team if dice.random() < 0.7 else dice.choice(QUESTION.keys)) for text, team in tickets(900)]
    accuracy, confidence, _ = judged(encoder, fitted(encoder, rows[:400]).head, rows[400:])
    assert confidence == pytest.approx(accuracy, abs=0.06)


def test_rows_that_are_out_of_scope_teach_it_to_defer_their_like(encoder):
    dice = random.Random(0)
    near = [(" ".join(["refund", "violin", *dice.sample(FILLER, 4)]), None) for _ in range(60)]
    without, given = (fitted(encoder, tickets(100) + near[:count]).head for count in (0, 30))
    assert judged(encoder, without, near[30:])[2] < 0.7 < 0.9 < judged(encoder, given, near[30:])[2]
    assert judged(encoder, given, tickets(100, seed=1))[2] <= 0.2


def test_many_rows_merge_into_a_bounded_head_that_keeps_a_rare_label(encoder, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_CENTRES", 60)
    rows = [(text, team) for number, (text, team) in enumerate(tickets(600)) if team != "account" or number < 45]
    head = fitted(encoder, rows).head
    assert len(head.ridge.centres) <= 60
    assert judged(encoder, head, tickets(100, seed=1))[0] >= 0.95


@pytest.mark.parametrize("rows", [[("refund", "billing")], [("refund", "billing"), ("refund", None)] * 30])
def test_degenerate_examples_still_give_probabilities(encoder, rows):
    probs = fitted(encoder, rows).head.predict(encoder.embed(["refund", ""])).probs
    assert probs.sum(1) == pytest.approx([1, 1])


@pytest.fixture
def saved(encoder_folder, tmp_path):
    lab, rows = Lab(), tickets(40)
    encoder = load_encoder(str(shutil.copytree(encoder_folder, tmp_path / "encoder")), lab.settings)
    head, folder = fitted(encoder, rows).head, free_folder(lab, "Embed")
    model = trained_model(encoder, {"team": head}, frozenset(state_hash(text) for text, _ in rows))
    assert save_model(lab, model, folder) == "embed_2"
    return encoder, head, folder


def test_a_saved_head_gives_the_lab_the_answers_that_it_gave_from_vectors(saved):
    (encoder, head, _), lab = saved, Lab()
    texts = [STRANGER, *(text for text, _ in tickets(20, seed=1))]
    served = lab.ask(*lab.require("embed_2"), [Decision(text, {"team": QUESTION}) for text in texts])
    found = head.predict(encoder.embed(texts))
    direct = [normalise(QUESTION, reading) for reading in map(Reading, found.probs.tolist(), found.flags)]
    assert [result["answers"]["team"] for result in served] == direct
    assert (kinds(direct[0]), len(lab.trained_on("embed_2"))) == (["unfamiliar"], 40)


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("encoder/1_Pooling/config.json", b"mean", b"max", "has changed since the model was trained"),
        ("data/models/embed_2/config.json", b'/encoder"', b'/gone"', "There is no folder"),
        ("data/models/embed_2/config.json", b'"version": 1', b'"version": 2', "reads version 1"),
        ("data/models/embed_2/model.safetensors", b"0.centres", b"0.another", "damaged"),
    ],
)
def test_a_model_that_cannot_run_as_it_was_trained_says_why(saved, tmp_path, file, old, new, named):
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes().replace(old, new, 1))
    lab = Lab()
    assert lab.load("embed_2") == []
    assert named in lab.status()["models"]["embed_2"]["error"]
