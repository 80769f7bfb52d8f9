import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from transformers import pipeline

from decisionlab.backends.families import wording
from decisionlab.backends.families.statements import as_statement
from decisionlab.decisions import Limits, parse_questions
from support.asking import QUESTIONS, STATE, ask, card, flags, probabilities, trusting_lab
from support.checkpoints import tiny_nli


def parsed(question):
    return parse_questions({"q": question}, Limits())["q"]


@pytest.mark.parametrize(
    ("question", "log_odds", "probs"),
    [
        (
            {"type": "choice", "instructions": "Why?", "criteria": {"card_arrival": None, "fee": "A charge"}},
            {"Why? card arrival": math.log(3), "Why? A charge": 0},
            [0.75, 0.25],
        ),
        ({"type": "choice", "criteria": {"a": "Team", "b": "Team"}}, {"a: Team": 0, "b: Team": 0}, [0.5, 0.5]),
        ({"type": "score", "criteria": ["It can wait", "It cannot"]}, {"It can wait": 0, "It cannot": 99}, [0, 1]),
        ({"type": "score", "criteria": [1, 2, 3]}, {"1": 0, "2": 99, "3": 0}, [0.1875, 0.625, 0.1875]),
        ({"type": "noul", "instructions": "Is it late?"}, {"It is late.": math.log(4)}, [0.8, 0.2]),
        ({"type": "noul", "criteria": {"false": "On time"}}, {"On time": math.log(4)}, [0.2, 0.8]),
        (
            {"type": "noul", "instructions": "Late", "criteria": {"true": "Overdue", "false": "On time"}},
            {"Late": -1, "Overdue": 3, "On time": 2},
            [0.5, 0.5],
        ),
    ],
)
def test_wording(question, log_odds, probs):
    assert wording.hypotheses(parsed(question)) == list(log_odds)
    assert wording.probabilities(parsed(question), list(log_odds.values())) == pytest.approx(probs, abs=1e-9)


@pytest.mark.parametrize("labels", [("contradiction", "ENTAILMENT", "neutral"), ("not_entailment", "entailment")])
def test_each_pair_is_read_as_transformers_reads_it(tmp_path, labels):
    classify = pipeline("text-classification", str(tiny_nli(tmp_path / "models" / "mine", labels=labels)), top_k=None)

    def scores(name):
        pairs = [{"text": STATE, "text_pair": text} for text in wording.hypotheses(parsed(QUESTIONS[name]))]
        return [{row["label"].lower(): row["score"] for row in rows} for rows in classify(pairs)]

    odds, [angry] = [each["entailment"] / (1 - each["entailment"]) for each in scores("team")], scores("angry")
    answers = ask(trusting_lab(), "mine")["answers"]
    assert list(answers["team"]["probs"].values()) == pytest.approx([each / sum(odds) for each in odds], abs=1e-4)
    assert answers["angry"]["p_true"] == pytest.approx(angry["entailment"] / (1 - angry.get("neutral", 0)), abs=1e-4)


def test_option_order_changes_nothing(tiny_lab):
    def probs(labels):
        return ask(tiny_lab, "tiny_nli", questions={"q": {"type": "choice", "criteria": labels}})["answers"]["q"][
            "probs"
        ]

    assert probs(["sales", "bug", "legal"]) == pytest.approx(probs(["legal", "bug", "sales"]), abs=1e-5)


def test_a_list_keeps_its_end_and_a_text_its_start(tiny_lab):
    lines = [f"Line {number} is routine." for number in range(200)]

    def read(state):
        return probabilities(ask(tiny_lab, "tiny_nli", state))

    assert read(["Fire!", *lines]) == read(lines) != read([*lines, "Fire!"])
    text = " ".join(lines)
    assert read(f"{text} Fire!") == read(text) != read(f"Fire! {text}")
    assert "the last" in flags(ask(tiny_lab, "tiny_nli", lines), "team")["state"]


def test_a_checkpoint_without_its_classifier_is_refused(copy):
    path = copy("tiny_nli") / "model.safetensors"
    save_file({name: value.clone() for name, value in load_file(path).items() if "classifier" not in name}, path)
    assert "lack classifier" in card(trusting_lab(), "copy")["error"]


def test_a_checkpoint_without_its_tokenizer_is_refused(copy):
    for file in copy("tiny_nli").glob("tokenizer*"):
        file.unlink()
    assert "tokenizer" in card(trusting_lab(), "copy")["error"]


def test_code_named_by_a_config_is_not_run(copy, tmp_path):
    config = copy("tiny_nli") / "config.json"
    own_code = {"model_type": "odd", "auto_map": {"AutoConfig": "odd.Odd"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | own_code))
    config.with_name("odd.py").write_text("open('ran', 'w')")
    assert card(trusting_lab(), "copy")["status"] == "error"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("question", "statement"),
    [
        ("Is the parcel late?", "The parcel is late."),
        ("is this spam?", "This is spam."),
        ("Is this a first order?", "This is a first order."),
        ("Was there an outage?", "There was an outage."),
        ("Is the affected server in production?", "The affected server is in production."),
        ("Are more than 20 people waiting?", "More than 20 people are waiting."),
        ("Has the supplier's reply been checked?", "The supplier's reply has been checked."),
        ("Should the agent stop?", "The agent should stop."),
        ("Can the last step be undone?", "The last step can be undone."),
        ("Do the totals match?", "The totals match."),
        ("Returns close after 30 days. Is it too late?", "Returns close after 30 days. It is too late."),
        ("The parcel is late", "The parcel is late"),
        ("Spam?", "Spam?"),
        ("Ist das Paket verspätet?", "Ist das Paket verspätet?"),
    ],
)
def test_questions_become_statements(question, statement):
    assert as_statement(question) == statement


@given(st.lists(st.sampled_from(["is", "has", "can", "this", "the", "be", "not", "late", "9", " ", "\n"]), max_size=6))
def test_no_word_is_lost(words):
    question = " ".join(words) + "?"
    assert sorted(as_statement(question)[:-1].lower().split()) == sorted(question[:-1].split())


@pytest.mark.network
def test_a_real_model_answers_plain_questions():
    result = ask(trusting_lab(), "nli_xsmall", "The export button crashes the app. I am furious about it!")
    assert [result["answers"][name]["choice"] for name in ("team", "angry")] == ["bug", "true"]
