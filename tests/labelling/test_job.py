"""A job, step by step."""

import pytest

from decisionlab import run
from decisionlab.analysis import Terms
from decisionlab.decisions import RUN_LIMITS, Case, Decision, parse_questions, state_hash
from decisionlab.errors import InputError
from decisionlab.studies.labelling import LabellingJob, Setup, finish, start
from decisionlab.studies.labelling.forms import OptionForm
from decisionlab.studies.labelling.log import Item
from decisionlab.studies.labelling.tasks import models_of, work
from decisionlab.studies.labelling.view import job_view
from decisionlab.studies.runs.report import report
from support.messages import TOPICS, messages, topic_of, write_messages

TEAM = {"team": {"type": "choice", "criteria": list(TOPICS)}}
QUESTIONS = parse_questions(TEAM, RUN_LIMITS)


def cases_of(rows, labelled=lambda text: False):
    return [
        Case(str(n), Decision(text, QUESTIONS), {"team": to} if labelled(text) else {})
        for n, (text, to) in enumerate(rows)
    ]


@pytest.fixture
def begin(lab, store, encoder):
    def begin(cases=None, teach_only=(), **terms):
        setup = Setup(encoder=encoder, terms=Terms(**{"max_error": 0.1} | terms))
        return LabellingJob(lab, store, start(store, "desk", cases or cases_of(messages(400)), setup, teach_only))

    return begin


def give(job, count, answer=topic_of):
    """Returns the rows that were asked about."""
    rows = []
    while len(rows) < count and (work(job) or (item := job.next_item())):
        job.label(item, answer(job.state_of(item)), "person")
        rows.append(item.row)
    return rows


def proving(job):
    give(job, 9)
    job.prove()
    work(job)
    return job


def test_the_first_row_waits_for_no_model_and_later_ones_have_suggestions(begin):
    job = begin()
    assert (job.teacher, job_view(job).next.suggested) == (None, [])
    give(job, 16)
    right = []
    for _ in range(8):
        shown = job_view(job).next
        right.append(shown.suggested == [topic_of(shown.state)])
        give(job, 1)
    assert sum(right) >= 7


def test_a_proof_is_blind_and_each_round_draws_rows_that_nobody_has_seen(begin):
    job = begin()
    taught = give(job, 9)
    job.prove()
    first = give(job, 10)
    left_on_show = job_view(job).next
    assert left_on_show.suggested == []
    risk = job.round.tests["team"].design.risk
    job.teach()
    taught += give(job, 4)
    job.prove()
    second = give(job, 10)
    assert not set(second) & {*taught, *first, left_on_show.row}
    assert not set(taught[:9]) & set(job.pool.held)
    assert risk + job.round.tests["team"].design.risk <= 0.05
    trained_on = models_of(job, job.round, []).models["(taught)"].trained_on
    assert [job.pool.text[row] in trained_on for row in first + second] == [True] * 10 + [False] * 10


def test_a_proof_that_got_no_label_costs_no_risk(begin):
    job = proving(begin())
    before = job.round.tests["team"].design.risk, job.next_item()
    job.teach()
    job.prove()
    work(job)
    assert (job.round.tests["team"].design.risk, job.next_item()) == before


def test_a_restart_and_a_second_tab_lose_and_double_nothing(begin, lab, store):
    job = proving(begin())
    give(job, 60)
    other = LabellingJob(lab, store, job.id)
    assert job_view(other) == job_view(job)
    assert job_view(job).proof.questions[0].coverage > 0
    give(job := proving(begin(max_error=0.02)), 5)
    other, item = LabellingJob(lab, store, job.id), job.next_item()
    for tab in (job, other, job):
        tab.label(item, "login", "person")
    with pytest.raises(InputError, match="'login' already"):
        other.label(item, "billing", "person")
    with pytest.raises(InputError, match="moved on"):
        other.label(Item(job.pool.held[-1], "team"), "billing", "person")
    assert job_view(job).labels_used == job_view(other).labels_used == 15


def test_a_label_shows_in_the_figures_only_once_it_cannot_be_undone(begin):
    job = proving(begin(max_error=0.05))
    give(job, 20)
    figures = []
    for answer in (topic_of, lambda text: None):
        rows = give(job, 3, answer)
        figures.append(job_view(job).proof)
        for row in reversed(rows):
            job.undo(Item(row, "team"), "person")
        assert job.next_item().row == rows[0]
    assert figures[0] == figures[1]
    with pytest.raises(InputError, match="no longer be undone"):
        job.undo(job.log.history[-1], "person")
    give(job, 1)
    finish(job)
    assert job_view(job).last is None


def test_options_are_added_renamed_and_merged_and_that_ends_a_proof(begin, lab, store):
    job = proving(begin())
    give(job, 45)
    [form] = job_view(job).questions
    billing, shipping, login = (option.labels for option in form.options)
    with pytest.raises(InputError, match="rows have the label 'login'"):
        job.set_questions([form.model_copy(update={"options": form.options[:2]})])
    assert job_view(job).phase == "prove"
    form.options[0].label, form.options[1].label, form.options[2].label = "login", "Orders", "orders "
    form.options.append(OptionForm(label="billing"))
    job.set_questions([form])
    view = job_view(LabellingJob(lab, store, job.id))
    counts = {option.label: option.labels for option in view.questions[0].options}
    assert counts == {"login": billing, "Orders": shipping + login, "billing": 0}
    assert (view.phase, view.proofs, view.certified_earlier, view.last) == ("teach", 1, 0, None)
    with pytest.raises(InputError, match="no proof"):
        finish(job)


def test_an_earlier_proof_stands_when_a_later_one_is_worse(begin, store):
    job = proving(begin())
    give(job, 55)
    first = report(store, finish(job))
    assert finish(job) == first["run_id"]
    job.teach()
    job.prove()
    give(job, 5, lambda text: None)
    second = report(store, finish(job))
    assert (second["proof"]["round"], second["verdict"]) == (1, first["verdict"])


def test_labels_from_the_file_count_only_where_a_proof_draws_them(begin, store):
    """Only the easy rows came with labels. On the others, which look the same, the model is wrong."""
    rows = messages(400)
    job = begin(cases_of(rows, lambda text: state_hash(text) % 4))
    job.prove()
    asked = give(job, 400, lambda text: None)
    assert {state_hash(rows[row][0]) % 4 for row in asked} == {0}
    found = report(store, finish(job))
    assert found["labelled"] > len(asked)
    assert not found["verdict"]["qualifies"]


def test_rows_that_may_only_teach_are_never_drawn(begin):
    rows = cases_of(messages(300), bool)
    job = begin(rows[:100], teach_only=rows[100:])
    assert sorted(job.pool.held) == list(range(100))
    job.prove()
    assert give(job, 1) == []
    assert job.round.coverage > 0.9


def test_a_row_that_was_taught_with_other_fields_is_no_evidence(begin):
    rows = messages(100)
    calls = cases_of([({"tier": "gold", "text": text}, to) for text, to in rows])
    job = begin(calls, cases_of([({"body": text}, to) for text, to in rows[:70]], bool) + cases_of(rows[70:90], bool))
    job.prove()
    work(job)
    evidence = {row for row, (_, distinct) in zip(job.round.rows, job.round.frozen.views, strict=True) if distinct}
    assert evidence == {row for row in job.pool.held if row >= 90} != set()


def test_a_later_run_judges_the_taught_model_on_held_back_rows_alone(begin, lab, store):
    """Teaching takes the hard rows, so those that it passed over would flatter the model."""
    rows = messages(100)
    job = proving(begin(cases_of(rows)))
    give(job, 5)
    [key] = report(store, finish(job))["models"]
    file = write_messages([("Hello", *row) for row in rows], header=["subject", "text", "team"])
    judged = run(file, key, text_column="subject,text", lab=lab)["run_id"]
    assert {case.decision.state["text"] for case in store.cases(judged)} == set(job.pool.states(job.pool.held))


def test_a_repeated_text_with_conflicting_labels_is_not_certified(begin, store):
    """It is taught on, and a third of the traffic. Each copy is asked about afresh."""
    heavy, turns = "billing invoice refund charge", iter(range(10**6))
    job = begin(cases_of(messages(400) + [(heavy, "billing")] * 200))
    assert heavy in [job.pool.cases[row].decision.state for row in give(job, 9)]
    job.prove()
    give(job, 300, lambda text: "login" if text == heavy and next(turns) % 2 else topic_of(text))
    assert not report(store, finish(job))["verdict"]["qualifies"]


def test_rare_labels_are_protected_where_one_dominates(begin, store):
    job = proving(begin(cases_of(messages(700, weights=(17, 2, 1)))))
    give(job, 40)
    assert not report(store, finish(job))["verdict"]["qualifies"]
    give(job, 300)
    [part] = report(store, finish(job))["verdict"]["parts"]
    assert (part["protections"][0]["labels"], part["coverage"] > 0.9) == (["login", "shipping"], True)
