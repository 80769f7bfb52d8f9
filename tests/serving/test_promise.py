"""Situations that tempt a bound to be wrong, each from a file to a served answer."""

import csv
import io
import json
import random
from datetime import date, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import decisionlab
from decisionlab.analysis import Answers, Step
from decisionlab.analysis.gate import gate
from decisionlab.cli import app
from decisionlab.decisions import RUN_LIMITS, Decision, parse_decision, state_hash
from decisionlab.errors import InputError
from decisionlab.serving import Policy, PolicyStore, follow
from decisionlab.serving.answering import drive
from decisionlab.serving.walking import walk
from decisionlab.store import open_store
from decisionlab.studies.runs.export import export
from decisionlab.studies.runs.report import gate_at_threshold
from decisionlab.studies.runs.stored import load_sample
from support.scripted import question, row, scripted_lab, sure_rows, write_rows
from support.server import client

YES_NO = ("yes", "no")


@pytest.fixture
def lab(monkeypatch):
    return scripted_lab(monkeypatch)


def judged(lab, rows, **options):
    return decisionlab.run(write_rows(rows), lab=lab, **options)


def write_table(path, rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(one.values() for one in rows)])
    return path


def served(lab, report):
    decisionlab.deploy(report["run_id"], "desk", replace=True)
    http = client(lab)

    def ask(state, questions=None):
        body = {"model": "desk", "state": state, "questions": questions or {"q": question("q")}}
        reply = http.post("/v1/systemone", json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()["answers"]

    return ask


def test_one_repeated_mistake_refuses_the_run_and_is_named(lab):
    report = judged(lab, [*sure_rows(600), *[row("hi all=yes:0.99", q="no")] * 130])
    [part] = report["verdict"]["parts"]
    assert not report["verdict"]["qualifies"]
    assert part["deciding_texts"] == [{"text": "hi all=yes:0.99", "question": "q", "rows": 130, "labels": {"no": 130}}]
    assert "One repeated text decides this" in report["verdict"]["next_step"]
    with open_store(lab.settings) as store:
        assert "hi all" not in "".join(export(store, report["run_id"], "html"))


def test_a_common_text_that_was_trained_on_is_deferred_if_the_model_gets_it_wrong(lab, monkeypatch):
    common = {"wrong all=yes:0.99": ["no"] * 2, "mixed all=yes:0.99": ["yes", "no"], "right all=yes:0.99": ["yes"] * 2}
    monkeypatch.setattr(lab, "trained_on", lambda key: frozenset(map(state_hash, common)))
    report = judged(lab, [*sure_rows(100), *(row(text, q=label) for text in common for label in common[text] * 20)])
    ask = served(lab, report)
    assert report["data"]["left_out"] == 120
    actions = ["defer", "defer", "act"]
    assert [ask(f" {text}")["q"]["x_action"] for text in common] == actions
    assert [one.action for one in decisionlab.policy("desk", lab=lab).decide_many([*common])] == actions


def test_copies_of_easy_texts_are_no_evidence(lab):
    assert not judged(lab, sure_rows(30) * 20)["verdict"]["qualifies"]
    hard = [row(f"hard {n} all=yes:0.95", q="no") for n in range(20)]
    assert not judged(lab, [*sure_rows(100) * 30, *hard])["verdict"]["qualifies"]


def test_conflicting_labels_are_refused_in_any_order(lab):
    right = sure_rows(200)
    wrong = [row(one["state"], q=YES_NO[one["expected"]["q"] == "yes"]) for one in right]
    orders = right + wrong, wrong + right, random.Random(0).sample(right + wrong, 400)
    first, *others = (judged(lab, rows)["verdict"] for rows in orders)
    assert others == [first, first]
    assert (first["qualifies"], first["parts"][0]["conflicts"]) == (False, 200)
    assert first["parts"][0]["conflicting_texts"][0]["labels"] == {"no": 1, "yes": 1}


def test_a_sample_is_drawn_whatever_the_order_of_the_rows(lab):
    rows = [*sure_rows(150), *(row(f"odd {n} all=yes:0.7", q="no") for n in range(50))]
    assert judged(lab, rows, limit=120)["verdict"] == judged(lab, rows[::-1], limit=120)["verdict"]


def test_a_few_cases_of_many_questions_count_with_all_their_answers(lab):
    easy = [row(f"easy {n} all={YES_NO[n % 2]}:0.95", **{f"e{n % 2}": YES_NO[n % 2]}) for n in range(400)]
    hard = [row(f"hard {n} all=yes:0.95", **{f"h{k}": "no" if k < 5 else "yes" for k in range(20)}) for n in range(20)]
    assert not judged(lab, easy + hard)["verdict"]["qualifies"]
    ask = served(lab, judged(lab, easy))
    assert ask("new all=yes:0.95", {"e0": question("e0")})["e0"]["x_bound"]["scope"] == "pooled"
    both = ask("new all=yes:0.95", {name: question(name) for name in ("e0", "e1")})
    assert [answer["x_action"] for answer in both.values()] == ["defer", "defer"]


def test_a_refused_question_never_borrows_its_twin_s_bound(lab):
    twins = {"good": question("q"), "bad": question("q")}
    rows = [
        {"state": one["state"], "questions": twins, "expected": {"good": right, "bad": YES_NO[right == "yes"]}}
        for one in sure_rows(200)
        for right in [one["expected"]["q"]]
    ]
    report = judged(lab, rows)
    answers = served(lab, report)("new all=yes:0.95", twins | {"renamed": question("q")})
    outcomes = [(answer["x_action"], bool(answer["x_bound"])) for answer in answers.values()]
    assert outcomes == [("act", True), ("defer", False), ("defer", False)]
    assert report["verdict"]["cases_handled"] == 0


def fraud_rows(frauds, missed, honest=1000):
    """It misses the first frauds, less confidently than it clears most honest rows."""
    caught = (row(f"fraud {n} all=yes:0.8", q="yes") for n in range(missed, frauds))
    hidden = (row(f"fraud {n} all=no:0.9", q="yes") for n in range(missed))
    return [*caught, *hidden, *(row(f"fine {n} all=no:{0.99 if n % 5 else 0.9}", q="no") for n in range(honest))]


def test_a_rare_label_is_protected_by_default_with_a_threshold_of_its_own(lab):
    report = judged(lab, fraud_rows(80, 40, honest=1500))
    [part] = report["verdict"]["parts"]
    assert "Of the rows that truly are “yes”, at most 5% are acted on as something else" in report["headline"]
    assert (part["threshold"], part["by_label"], part["protections"][0]["missed"]) == (0.99, {"yes": 0.8}, 0)
    assert report["by_label"][0]["labels"][0]["models"]["scripted"] == {"right": 40, "acted": 40, "missed": 0}
    ask = served(lab, report)
    assert [ask(f"new all={s}")["q"]["x_action"] for s in ("no:0.99", "no:0.9", "yes:0.8")] == ["act", "defer", "act"]


def test_advice_names_the_label_that_needs_rows(lab):
    [part] = judged(lab, fraud_rows(26, 22))["verdict"]["parts"]
    assert (part["model"], part["more_of"], part["more_labels"]) == (None, ["yes"], 46)
    stricter = judged(lab, fraud_rows(80, 0), protect="YES=1%")["verdict"]
    assert (stricter["parts"][0]["by_label"], stricter["parts"][0]["more_labels"]) == ({"no": None}, 288)


def test_what_a_constant_answer_would_match_is_never_recommended(lab):
    always_no = [row(f"row {n} all=no:0.9", q="no" if n % 40 else "yes") for n in range(1000)]
    assert "Always answering “no”" in judged(lab, always_no, protect="none")["verdict"]["next_step"]
    assert judged(lab, fraud_rows(26, 10), protect="none")["verdict"]["coverage"] == 1


@pytest.mark.parametrize(("protect", "words"), [("yess", "Did you mean 'yes'"), ("yes=5", "between 0 and 1")])
def test_a_protection_that_would_protect_nothing_is_refused(lab, protect, words):
    with pytest.raises(InputError, match=words):
        judged(lab, sure_rows(5), protect=protect)


def test_acting_on_a_row_that_no_option_fits_is_a_mistake(lab):
    rows = [*sure_rows(200), *(row(f"other {n} all=yes:0.7", q="other") for n in range(60))]
    report = judged(lab, rows, out_of_scope="other")
    assert (report["verdict"]["threshold"], report["models"]["scripted"]["accuracy"]) == (0.95, 1)
    assert [(label["label"], label["rows"]) for label in report["by_label"][0]["labels"]][-1] == ("other", 60)


def test_a_state_of_another_shape_is_deferred_with_the_reason(lab):
    rows = [one | {"state": {"subject": "Hello", "body": one["state"], "tier": "1"}} for one in sure_rows(100)]
    ask, body = served(lab, judged(lab, [*rows, *sure_rows(1, start=500)])), "new all=yes:0.95"
    assert ask({"tier": 2, "body": f" {body}\r\n", "subject": "Hi"})["q"]["x_action"] == "act"
    for state, reason in (
        (body, "The state is plain text"),
        ([body], "The state is a list"),
        ({"body": body, "tier": "1"}, "lacks the field 'subject'"),
        ({"subject": " ", "body": body, "tier": "1"}, "'subject' is empty"),
        ({"subject": "Hi", "body": body, "tier": "1", "notes": "x"}, "has a field 'notes'"),
    ):
        answer = ask(state)["q"]
        assert (answer["x_action"], answer["x_bound"], reason in answer["x_reason"]) == ("defer", None, True)


TICKETS = [
    {"subject": None if n % 4 else "Hello", "body": one["state"], "tier": n % 3, "vip": n % 5 == 0}
    for n, one in enumerate(sure_rows(100))
]
FORMS = {
    "objects.jsonl": lambda ticket, label: {"state": ticket, "q": label},
    "reversed.jsonl": lambda ticket, label: {"q": label} | dict(reversed(ticket.items())),
    "table.csv": lambda ticket, label: {name.title(): value for name, value in ticket.items()} | {"q": label},
}


@pytest.mark.parametrize("certified", ["objects.jsonl", "table.csv"])
def test_an_object_is_read_as_its_sample_was_in_whatever_form_it_comes(lab, certified):
    for name, form in FORMS.items():
        rows = [form(ticket, YES_NO[n % 2]) for n, ticket in enumerate(TICKETS)]
        write_table(name, rows) if name.endswith("csv") else write_rows(rows, name)
    columns = "subject,body,tier,vip" if certified.endswith("csv") else "state"
    report = decisionlab.run(certified, lab=lab, text_column=columns, questions={"q": question("q")})
    decisionlab.deploy(report["run_id"], "desk")
    policy = PolicyStore(lab.settings).get("desk")
    with open_store(lab.settings) as store:
        sampled = [json.dumps(case.decision.state).lower() for case in store.cases(report["run_id"])]
    with Path("table.csv").open(newline="") as file:
        as_cells = [{name: cell for name, cell in line.items() if name != "q"} for line in csv.DictReader(file)]
    for states in TICKETS, as_cells:
        assert [json.dumps(policy.prepare(state)).lower() for state in states] == sampled
    for name in FORMS:
        gated = CliRunner().invoke(app, ["run", name, "--gate", "--policy", "desk", "--json"])
        assert json.loads(gated.stdout)["gate"]["models"]["desk"]["acted"] == 100
        assert decisionlab.apply("desk", name, "out.csv", lab=lab).acted == 100
    worded = decisionlab.policy("desk", lab=lab).decide(TICKETS[0] | {"tier": "gold"})
    assert worded.action == ("act" if certified.endswith("csv") else "defer")


def test_no_step_of_a_cascade_acts_once_an_earlier_one_has_failed(lab):
    """The second step's threshold holds only for what the first leaves."""
    run_id = judged(lab, sure_rows(100))["run_id"]
    decisionlab.deploy(run_id, "desk")
    with open_store(lab.settings) as store:
        sample = load_sample(store, run_id)
    single = PolicyStore(lab.settings).get("desk")
    steps = [Step(model="down", threshold=0.5), *single.rules[0].steps]
    chain = Policy(
        **single.model_dump(exclude={"rules", "models"}),
        rules=[single.rules[0].model_copy(update={"steps": steps})],
        models=single.models | {"down": {}},
    )
    failure = {"error": "It is down."}
    walks = [walk(chain, Decision("new all=yes:0.99", chain.questions), {})]
    [outcome] = drive(
        walks, lambda key, asked: [failure] if key == "down" else lab.ask(key, asked), {k: k for k in chain.models}
    )
    assert outcome.rulings["q"].why_deferred == "down could not answer, and the bound is for the whole chain."
    answers = {**sample.answers, "down": Answers.of(sample.items, [failure] * 100)}
    assert not chain.actions(sample.items, answers).acted.any()


def test_the_confidence_covers_all_the_questions_together(lab):
    def qualifies(count, questions):
        rows = [row(one["state"], **dict.fromkeys(questions, one["expected"]["q"])) for one in sure_rows(count)]
        return judged(lab, rows)["verdict"]["qualifies"]

    twenty = [f"q{number}" for number in range(20)]
    assert [qualifies(59, "q"), qualifies(116, twenty), qualifies(117, twenty)] == [True, False, True]


def test_the_gate_fails_on_too_few_rows_and_on_missed_rare_labels(lab):
    def reasons(rows, threshold):
        with open_store(lab.settings) as store:
            outcome = gate_at_threshold(store, judged(lab, rows)["run_id"], threshold, 0)
        return " ".join(outcome.models["scripted"].reasons)

    assert "too few to show anything" in reasons([*sure_rows(1) * 80, *sure_rows(99, 1, 0.6)], 0.9)
    assert "misses 40 of the 80 answers (50.0%) that are “yes”" in reasons(fraud_rows(80, 40), 0.5)
    assert reasons(fraud_rows(80, 40), 0.95) == ""


def test_a_date_at_the_end_of_the_calendar_is_still_a_date(lab):
    old = [{"created": "2026-01-01", "text": one["state"], "q": one["expected"]["q"]} for one in sure_rows(100)]
    new = [{"created": "9999-12-31T23:00-05:00", "text": f"late {n} all=yes:0.9", "q": "no"} for n in range(40)]
    verdict = decisionlab.run(write_table("dated.csv", old + new), lab=lab, questions={"q": question("q")})["verdict"]
    assert "since 10000-01-01" in verdict["warnings"][0]


@pytest.mark.parametrize("drifts", [True, False])
def test_newest_rows_that_are_clearly_worse_are_pointed_out(lab, drifts):
    wrong = range(350, 400, 2) if drifts else range(0, 400, 16)
    rows = [
        (date(2026, 1, 1) + timedelta(n), f"text {n} all={YES_NO[n % 2]}:0.9", YES_NO[(n + (n in wrong)) % 2])
        for n in range(400)
    ]
    with Path("dated.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("created", "text", "label"), *rows])
    warnings = decisionlab.run("dated.csv", lab=lab, questions={"label": question("q")})["verdict"]["warnings"]
    assert any("newest rows are clearly worse: since 2026-11-17" in warning for warning in warnings) == drifts


def test_the_verdict_gate_export_and_served_policy_agree_on_every_row(lab):
    qualified = []

    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, 999), st.sampled_from([0.5, 0.15]), st.sampled_from(["a", "ab", "mixed"]), st.booleans())
    def agree(seed, rare, asked, objects):
        dice, rows = random.Random(seed), []
        for number in range(220):
            names = dice.choice(["a", "b", "ab"]) if asked == "mixed" else asked
            truth = {name: YES_NO[dice.random() > rare] for name in names}
            sure = {name: dice.choice([0.6, 0.8, 0.9, 0.99]) for name in names}
            said = {name: truth[name] if dice.random() < sure[name] else dice.choice(YES_NO) for name in names}
            text = f"{number} " + " ".join(f"{name}={said[name]}:{sure[name]}" for name in names)
            one = row({"body": text} if objects and number % 50 else text, **truth)
            rows += [one | {"expected": {}} if number % 30 == 1 else one] * dice.choice([1, 1, 1, 3])
        report = judged(lab, rows, max_error=0.25)
        if not report["verdict"]["qualifies"]:
            return
        qualified.append(decisionlab.deploy(report["run_id"], "desk", replace=True)["version"])
        policy = PolicyStore(lab.settings).get("desk")
        outcomes = follow(lab, policy, [parse_decision(one["state"], one["questions"], RUN_LIMITS) for one in rows])
        live = [
            not outcome.rulings[name].why_deferred
            for one, outcome in zip(rows, outcomes, strict=True)
            for name in one["questions"]
        ]
        with open_store(lab.settings) as store:
            exported = list(csv.DictReader(io.StringIO("".join(export(store, report["run_id"], "csv")))))
            sample = load_sample(store, report["run_id"])
        assert live == [line["action"] == "act" for line in exported]
        assert live == policy.actions(sample.items, sample.answers).acted.tolist()
        counted = sum(acted and line["counted"] == "1" for acted, line in zip(live, exported, strict=True))
        in_verdict = sum(part["models"]["scripted"]["acted"] for part in report["verdict"]["parts"])
        assert counted == in_verdict == gate(sample, policy).acted

    agree()
    assert len(qualified) >= 6
