"""Which columns are chosen, when the user is asked, and what the state then is."""

import json
import random
from datetime import UTC, datetime

import pytest

from decisionlab.datasets import ImportOptions, import_options, load_cases, preview
from decisionlab.datasets.dates import read_times
from decisionlab.errors import InputError
from support.files import as_csv, as_lines

CELLS = {
    "prose": lambda n: f"The parcel with the number {n} has not come",
    "reply": lambda n: f"We are sorry about order {n}, and have asked the delivery team to look into it today",
    "words": lambda n: ["red", "green", "blue"][n % 3],
    "other": lambda n: ["north", "south"][n // 2 % 2],
    "codes": lambda n: n % 3,
    "flag": lambda n: n // 3 % 2,
    "id": lambda n: f"T-{n}",
    "date": lambda n: f"2026-03-0{1 + n % 3}",
    "rare": lambda n: {0: "red", 1: "blue", 2: "red"}.get(n, ""),
    "empty": lambda n: "",
}


def table(columns):
    """From "name:kind, name:kind"."""
    names, kinds = zip(*(column.split(":") for column in columns.split(", ")), strict=True)
    return as_csv([names, *([CELLS[kind](n) for kind in kinds] for n in range(90))])


def read(columns, **options):
    return load_cases(table(columns), "f.csv", ImportOptions(**options))


@pytest.mark.parametrize(
    ("columns", "text", "labels"),
    [
        ("id:id, state:other, complaint:prose, product:words", "complaint", "product"),
        ("domain:other, text:prose, intent:words", "text", "intent"),
        ("Nr:id, Land:other, Anliegen:prose, Abteilung:words", "Anliegen", "Abteilung"),
        ("label:codes, body:prose, label_text:words", "body", "label_text"),
        ("label:words, category:other, text:prose", "text", "label"),
        ("text:prose, predicted_label:other, trueLabel:words, annotator:other", "text", "trueLabel"),
        ("text:prose, shop_sentiment:words, shop_sentiment_gold:rare", "text", "shop_sentiment"),
        ("text:prose, label:rare, product:other", "text", "label"),
        ("Summary:prose, Status:other, Updated:date, Kind:words", "Summary", "Kind"),
        ("instruction:prose, response:reply, intent:words", "instruction", "intent"),
        ("premise:prose, hypothesis:reply, gold_label:words", "premise,hypothesis", "gold_label"),
        ("Ticket Subject:prose, Ticket Description:reply, Queue:words", "Ticket Subject,Ticket Description", "Queue"),
        ("review:prose, helpful_votes:codes, expected_days:codes, llm_label:other, label:words", "review", "label"),
        ("review:prose, helpful_votes:codes, ai_label:other, sentiment:words", "review", "sentiment"),
        ("title:prose, text:reply, subject:words", "title,text", "subject"),
    ],
)
def test_columns_are_chosen_on_evidence_in_any_order(columns, text, labels):
    for seed in range(3):
        source = read(", ".join(random.Random(seed).sample(parts := columns.split(", "), len(parts)))).source
        assert (",".join(source.text_columns), ",".join(source.label_columns)) == (text, labels)


@pytest.mark.parametrize(
    ("columns", "part", "candidates"),
    [
        ("text:prose, team:words, urgency:other", "label_column", ["team", "urgency"]),
        ("text:prose, colour:words, region:other", "label_column", ["colour", "region"]),
        ("text:prose, status:words, created:date", "label_column", ["status"]),
        ("text:prose, label:empty, product:words", "label_column", ["label", "product"]),
        ("id:id, text:prose, is_retweet:flag, author:other, time:date", "label_column", ["is_retweet", "author"]),
        ("code:id, size:codes, colour:other, label:words", "text_column", ["code", "size", "colour"]),
        ("first:prose, second:reply, label:words", "text_column", ["first", "second"]),
    ],
)
def test_the_user_is_asked_where_the_evidence_is_close(columns, part, candidates):
    shown = preview(table(columns), "f.csv")
    assert (shown.unclear, [name for each in shown.candidates for name in each.columns]) == (part, candidates)
    with pytest.raises(InputError, match=f"--{part.replace('_', '-')} {candidates[0]}"):
        read(columns)


def test_several_columns_make_an_object_and_a_question_each():
    columns = "Subject:prose, tier:other, notes:reply, team:words, urgent:flag"
    data = read(columns, text_column="subject, tier", label_column=["team", "urgent"])
    assert data.cases[0].decision.state == {"subject": CELLS["prose"](0), "tier": "north"}
    assert data.cases[0].references == {"team": "red", "urgent": "false"}
    assert "do not read the text in 'notes'" in " ".join(data.notes)


def test_a_file_with_no_labels_is_read_as_states_alone():
    case = read("text:prose, product:words", questions_optional=True).cases[0]
    assert (case.decision.state, case.decision.questions) == (CELLS["prose"](0), {})


def test_a_policy_s_fields_name_the_text_columns():
    options = {"label_column": "none", "questions_optional": True}
    assert read("Tier:other, x:prose", fields=["tier"], **options).cases[0].decision.state == {"tier": "north"}
    renamed = read("plan:other, x:prose", fields=["tier"], text_column="plan", **options)
    assert renamed.cases[0].decision.state == {"tier": "north"}
    nested = load_cases(as_lines([{"state": {"a": "x", "b": 2}}] * 2), "f", ImportOptions(fields=["b", "a"], **options))
    assert nested.cases[0].decision.state == {"b": 2, "a": "x"}
    with pytest.raises(InputError, match="Unknown column 'tier'"):
        read("plan:other, x:prose", fields=["tier"], **options)


def answers(records, **options):
    cases = load_cases(as_lines(records), "f.jsonl", ImportOptions(**options)).cases
    return [(case.decision.state, dict(case.references)) for case in cases]


def test_the_label_of_several_people_is_their_majority_and_never_a_suggestion():
    votes = [["a", "a", "b"], ["a", "b"], ["b"]]
    records = [
        {
            "fields": {"text": f"Text {n}"},
            "suggestions": {"topic": {"value": "ab"[n % 2]}},
            "responses": {"topic": [{"value": vote, "user_id": f"u{at}"} for at, vote in enumerate(row)]},
        }
        for n, row in enumerate(votes)
    ]
    assert answers(records) == [("Text 0", {"topic": "a"}), ("Text 1", {}), ("Text 2", {"topic": "b"})]


def test_what_a_labelling_tool_keeps_beside_the_answer_is_not_the_label():
    def task(n):
        result = {"from_name": "topic", "origin": ["manual", "prediction"][n % 2], "value": {"choices": ["abc"[n % 3]]}}
        done = {"result": [result], "ground_truth": False, "task": n % 2}
        return {"data": {"text": f"Text {n}"}, "annotations": [done], "predictions": [done], "total_annotations": n % 2}

    assert answers(map(task, range(9)))[1] == ("Text 1", {"topic": "b"})
    flat = [
        {
            "text": f"Text {n}",
            "topic.responses": ["ab"[n % 2]] * 2,
            "topic.responses.users": ["x", "y"],
            "topic.suggestion": "ba"[n % 2],
        }
        for n in range(4)
    ]
    assert answers(flat)[0] == ("Text 0", {"topic": "a"})


def test_a_conversation_is_read_up_to_its_answer():
    def chat(answer):
        turns = [("human", "Hi"), ("gpt", "Hello"), ("human", f"Order {len(answer)} is late"), ("gpt", answer)]
        return {"conversations": [{"from": who, "value": said} for who, said in turns]}

    state = "user: Hi\nassistant: Hello\nuser: Order 4 is late"
    assert answers([chat("late"), chat("damaged")])[0] == (state, {"label": "late"})
    assert answers([chat("late"), chat("damaged")], label_column="none", questions_optional=True)[0] == (state, {})


def test_an_answer_never_ends_up_inside_the_state():
    records = [{"input": {"body": f"The text of case {n}", "label": "ab"[n % 2]}} for n in range(4)]
    assert answers(records)[0] == ("The text of case 0", {"label": "a"})
    with pytest.raises(InputError, match="Models would read the answer"):
        answers(records, text_column="input", label_column="label")


def test_a_state_that_is_an_object_stays_whole_beside_its_label():
    records = [{"state": {"body": f"Case {n}", "priority": "ab"[n % 2]}, "label": "xyz"[n % 3]} for n in range(9)]
    assert answers(records)[0] == (records[0]["state"], {"label": "x"})


def test_one_label_that_is_accepted_or_rejected_is_yes_or_no():
    records = [{"text": word, "label": "spam", "answer": word} for word in ("accept", "reject", "ignore")]
    assert [references for _, references in answers(records)] == [{"spam": "true"}, {"spam": "false"}, {}]


def test_examples_that_are_listed_under_their_label_are_a_row_each():
    listed = {"intents": [{"tag": tag, "patterns": [f"{tag} one", f"{tag} two"]} for tag in ("greet", "leave")]}
    cases = load_cases(json.dumps(listed).encode(), "f.json").cases
    assert [(case.decision.state, case.references["tag"]) for case in cases][1:3] == [
        ("greet two", "greet"),
        ("leave one", "leave"),
    ]


def test_python_s_keywords_are_checked():
    assert import_options(out_of_scope="other").out_of_scope == ("other",)
    with pytest.raises(InputError, match="Did you mean 'label_column'"):
        import_options(label_colum="x")


MARCH_4 = datetime(2026, 3, 4, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (["2026-03-04"], MARCH_4),
        (["2026-03-04T02:00:00+02:00"], MARCH_4),
        (["04.03.2026 13:00"], MARCH_4 + 13 * 3600),
        (["04/Mar/26 1:00 PM"], MARCH_4 + 13 * 3600),
        (["March 4, 2026"], MARCH_4),
        (["Wed Mar 04 00:00:00 +0000 2026"], MARCH_4),
        ([f"{MARCH_4:.0f}000"], MARCH_4),
        (["04/03/2026", "13/03/2026"], MARCH_4),
        (["3/4/2026", "3/13/2026"], MARCH_4),
        (["04/03/2026", "05/03/2026"], None),
        (["04/03/2026", "13/03/2026", "03/13/2026"], None),
        (["46085.5"], MARCH_4 + 12 * 3600),
        (["soon"], None),
    ],
)
def test_dates_are_read_unless_they_are_ambiguous(texts, first):
    assert read_times(texts)[0] == first


def test_a_case_has_the_time_at_which_it_was_written():
    columns = "text:prose, label:words, updated:date, created_at:date"
    assert (read(columns).source.date_column, read(columns).cases[0].time) == ("created_at", MARCH_4 - 3 * 86400)
    assert read(columns, date_column="none").cases[0].time is None


def test_a_suggested_option_is_safe_to_paste_into_a_shell():
    rows = [[CELLS[kind](n) for kind in ("prose", "words", "other")] for n in range(30)]
    with pytest.raises(InputError, match=r"--label-column '\$\(a\) `b`'"):
        load_cases(as_csv([["text", "$(a) `b`", "region"], *rows]), "file.csv")
