import json

import pytest

from decisionlab.datasets import ImportOptions, load_cases, preview, read_questions, sample
from decisionlab.decisions import RUN_LIMITS, parse_questions
from decisionlab.errors import InputError
from support.files import as_csv, as_lines, as_parquet

WIRE = {
    "team": {"type": "choice", "instructions": "Who?", "criteria": {"sales": "Prices", "bug": "Faults"}},
    "angry": {"type": "noul", "instructions": "The writer is angry"},
    "stars": {"type": "score", "instructions": "How good?", "criteria": ["1", "2", "3"]},
}
QUESTIONS = parse_questions(WIRE, RUN_LIMITS)
EXPECTED = {"team": "bug", "angry": False, "stars": 1}
REFERENCES = {"team": "bug", "angry": "false", "stars": "1"}
STATE = {"message": "It crashes"}


def labelled(column, labels, **options):
    rows = [["text", column], *([f"Message number {index}", label] for index, label in enumerate(labels))]
    cases = load_cases(as_csv(rows), "file.csv", ImportOptions(**options)).cases
    [(name, question)] = cases[0].decision.questions.items()
    return question, [case.references.get(name) for case in cases]


def only(name):
    return {name: QUESTIONS[name]}


@pytest.mark.parametrize(
    ("column", "labels", "kind", "keys"),
    [
        ("is_spam", ["Yes", "no", "", "TRUE"], "noul", ["true", "false", None, "true"]),
        ("urgent", ["1", "0", "1.0"], "noul", ["true", "false", "true"]),
        ("priority", ["High", "low", "Medium"], "score", ["2", "0", "1"]),
        ("stars", ["10", "1", "2"], "score", ["2", "0", "1"]),
        ("label", ["2", "0", "1"], "choice", ["2", "0", "1"]),
        ("label", ["7", "007", "NA", "null"], "choice", ["7", "007", None, None]),
        ("label", ["none", "some", "n/a", "#N/A"], "choice", ["none", "some", None, None]),
        ("label", ["-1", "0", "1"], "choice", ["-1", "0", "1"]),
        ("rating", ["1E+00", "NaN", "2", "#DIV/0!", "3", "None"], "score", ["0", None, "1", None, "2", None]),
        ("stars", [*"123" * 3, "about 2"], "score", [*"012" * 3, None]),
        ("rating", ["1", "1,5", "2", "2,5", "5"], "score", list("01234")),
        ("ok", ["Y", "yes", "TRUE", "no", "N", "maybe"], "choice", ["yes", "yes", "yes", "no", "no", "maybe"]),
        ("label", ["T", "Y", "F", "N", "P"], "choice", ["T", "Y", "F", "N", "P"]),
        ("label", ["C#", "C++", "C", "F#"], "choice", ["C#", "C++", "C", "F#"]),
        ("label", ["Yes", "Yes, fully", "No", "No, hardly"], "choice", ["Yes", "Yes, fully", "No", "No, hardly"]),
        ("label", ["lost card", "Lost_Card", "lost  card", "fee"], "choice", [*["lost card"] * 3, "fee"]),
        ("grade", ["A+", "A-", "A"], "choice", ["A+", "A-", "A"]),
    ],
)
def test_the_question_follows_from_the_labels(column, labels, kind, keys):
    question, references = labelled(column, labels)
    assert (question.type, references) == (kind, keys)


@pytest.mark.parametrize("written", ["{}", "{}.0", "{},0", "{}.00", "{}E+00", "{}.000000e+00"])
def test_ratings_keep_their_level_however_the_numbers_are_written(written):
    cells = [written.format(stars) for stars in range(1, 6)]
    question, references = labelled("rating", cells)
    assert ([text for _, text in question.options], references) == (list("12345"), list("01234"))
    given = parse_questions({"q": {"type": "score", "criteria": [f"{cell} stars" for cell in cells]}}, RUN_LIMITS)
    assert labelled("rating", list("12345"), questions=given)[1] == list("01234")


def test_half_stars_are_levels_and_not_positions():
    halves = parse_questions({"q": {"type": "score", "criteria": [0.5, 1.5, 2.5]}}, RUN_LIMITS)
    assert labelled("rating", ["0.5", "1.5", "2.5"], questions=halves)[1] == list("012")


def test_a_yes_or_no_column_is_asked_in_words():
    assert labelled("is_spam", ["yes", "no"])[0].instructions == "This text is spam"
    assert labelled("Needs a reply?", ["yes", "no"])[0].instructions == "Needs a reply?"


def test_cells_still_match_levels_that_the_user_has_described():
    described = parse_questions({"q": {"type": "score", "criteria": ["1: bad", "2 stars", "3 (good)"]}}, RUN_LIMITS)
    assert labelled("rating", ["1", "3", "2"], questions=described)[1] == ["0", "2", "1"]
    with pytest.raises(InputError, match="row 2, column 'rating': Unknown label '0'"):
        labelled("rating", ["0"], questions=described)


def test_named_columns_win_and_a_known_column_becomes_a_tag():
    data = as_csv([["text", "intent", "domain", "note"], ["a", "x", "Travel", "n1"], ["b", "y", "work", "n2"]])
    assert load_cases(data, "f.csv").cases[0].tags == ("domain: Travel",)
    case = load_cases(data, "f.csv", ImportOptions("NOTE", "domain")).cases[0]
    assert (case.decision.state, case.references, case.tags) == ("n1", {"domain": "Travel"}, ())


def test_several_questions_take_the_columns_named_after_them():
    data = as_csv([["text", "Team", "angry"], ["a", "BUG", "no"], ["b", "", "ja"]])
    cases = load_cases(data, "f.csv", ImportOptions(questions=QUESTIONS)).cases
    assert [case.references for case in cases] == [{"team": "bug", "angry": "false"}, {"angry": "true"}]


def test_rows_without_labels_are_kept():
    data = as_csv([["text", "source", "seen"], ["One", "mail", "yes"], ["Two", "mail", "no"]])
    for name in QUESTIONS:
        cases = load_cases(data, "f.csv", ImportOptions(questions=only(name))).cases
        assert [case.references for case in cases] == [{}, {}]
    assert labelled("label", ["x"], questions=only("team"), label_column="none")[1] == [None]


GOLD = {
    "team": {"probabilities": {"sales": 0.2, "bug": 0.8}},
    "angry": {"label": "false", "probabilities": {"true": 0.4, "false": 0.6}},
    "stars": {"probabilities": {"0": 0.1, "1": 0.6, "2": 0.3}},
}
SHAPES = {
    "laya evals": as_lines([{"state": STATE, "questions": WIRE, "expected": EXPECTED | {"stars": 1.4}}] * 2),
    "laya trainer": as_lines([{"state": STATE, "questions": WIRE, "gold": GOLD}] * 2),
    "one case": json.dumps({"state": STATE, "questions": WIRE, "expected": EXPECTED}, indent=2).encode(),
    "typed-decisions": as_parquet(
        [{"state": json.dumps(STATE), "questions": json.dumps(WIRE), "gold": json.dumps(GOLD)}]
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_tools_shapes_load(shape):
    case = load_cases(SHAPES[shape], "cases").cases[-1]
    assert (case.decision.state, case.decision.questions, case.references) == (STATE, QUESTIONS, REFERENCES)


def test_jev_eval_has_its_questions_apart_and_names_a_level_by_its_text():
    theirs = {
        "team": {"kind": "choice", "instructions": "Who?", "options": WIRE["team"]["criteria"]},
        "angry": {"kind": "noul", "instructions": "The writer is angry"},
        "stars": {"kind": "score", "instructions": "How good?", "levels": ["1", "2", "3"]},
    }
    questions = read_questions(json.dumps({"questions": theirs}).encode(), "questions.json")
    data = as_lines([{"state": "hi", "labels": EXPECTED | {"stars": "2"}, "meta": {}}])
    assert questions == QUESTIONS
    assert load_cases(data, "f.jsonl", ImportOptions(questions=questions)).cases[0].references == REFERENCES


def test_rows_keep_their_own_questions_and_option_order():
    turned = {"team": {**WIRE["team"], "criteria": {"bug": "Faults", "sales": "Prices"}}}
    rows = [{"state": "a", "questions": wire} for wire in (WIRE, WIRE, turned, WIRE)]
    rows.append({"state": {"questions": WIRE}, "questions": turned})
    cases = load_cases(as_lines(rows), "f.jsonl").cases
    assert [json.dumps(case.decision.wire()) for case in cases] == list(map(json.dumps, rows))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"text,label\na,bug\n\nb,sale\n", {"questions": only("team")}, "row 4, column 'label'.*Did you mean 'sales'"),
        (b"text,label\na,maybe\n", {"questions": only("angry")}, "row 2, column 'label'.*neither yes nor no"),
        (b"text,label\na,x\nb,y\n", {"out_of_scope": ["xx"]}, "out-of-scope label 'xx'. Did you mean 'x'"),
        (b"text,label\na,\nb,\n", {}, "column 'label': It holds no labels"),
        (b"text,label\na,x\nb,x\n", {}, "column 'label': A question takes 2 to 255 labels, and it has 1"),
        (b"text,label\na,x\nb,y\n", {"label_column": "lable"}, "Did you mean 'label'"),
        (b"text,label\na,x\nb,y\n", {"text_column": "label", "label_column": "label"}, "the same column"),
        (b"text,label\na,x\nb,y\n", {"questions": QUESTIONS}, "name each column of labels after its question"),
        (b"text,label\na,bug\nb,bug;sales\n", {"questions": only("team")}, "row 3.*several labels"),
        (b"text\na\nb\n", {}, "--label-column.*--questions"),
        (as_lines([{"state": "a", "labels": EXPECTED}]), {}, "--questions"),
        (as_lines([{"state": "a", "labels": {"teem": "bug"}}]), {"questions": only("team")}, "Did you mean 'teem'"),
        (as_lines([{"state": "a", "questions": WIRE, "expected": {"teem": "bug"}}]), {}, "Did you mean 'team'"),
        (as_lines([{"state": "a", "questions": WIRE, "expected": {"stars": 7}}]), {}, "'stars'.*from 0 to 2"),
        (as_lines([{"state": "a", "questions": WIRE}, {"state": "b"}]), {}, "row 2, column 'questions'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_row_the_column_and_the_fix(data, options, message):
    with pytest.raises(InputError, match=message):
        load_cases(data, "file", ImportOptions(**options))


def test_a_question_takes_255_labels():
    assert len(labelled("label", [f"l{n}" for n in range(255)])[0].options) == 255
    with pytest.raises(InputError, match="it has 256"):
        labelled("label", [f"l{n}" for n in range(256)])


def test_a_limit_is_a_seeded_sample():
    cases = load_cases(as_csv([["text", "label"], *([f"Text {n}", f"l{n // 10}"] for n in range(200))]), "f.csv").cases
    first = sample(cases, 10)
    assert len(first) == 10
    assert len({case.references["label"] for case in first}) > 4
    assert first == sample(cases, 10) != sample(cases, 10, seed=1)


def test_the_hash_changes_with_a_text_a_label_or_the_order_of_options():
    rows = [{"state": "a", "questions": {"q": {"type": "choice", "criteria": ["x", "y"]}}, "expected": {"q": "x"}}]
    text = as_lines(rows)
    edits = [(b"", b""), (b'"a"', b'"b"'), (b'"x"}', b'"y"}'), (b'"x", "y"', b'"y", "x"')]
    assert len({load_cases(text.replace(*edit), "f.jsonl").hash for edit in edits}) == 4


def test_a_preview_reports_what_the_user_can_correct_and_takes_the_correction():
    data = b"text,label,team\nOne,x,bug\nTwo,x,sales\n"
    wrong = preview(data, "f.csv")
    assert "it has 1" in wrong.error
    assert (wrong.sample[1], [column.cells[1] for column in wrong.columns]) == (3, ["Two", "x", "sales"])
    right = preview(data, "f.csv", ImportOptions(label_column="team"))
    assert (right.error, right.labelled, right.counts) == (None, 2, {"team": {"bug": 1, "sales": 1}})


def test_a_mark_for_missing_can_be_a_label():
    regions = ["EU", "NA", "APAC"]
    given = parse_questions({"q": {"type": "choice", "criteria": regions}}, RUN_LIMITS)
    assert labelled("label", regions, keep_missing=True)[1] == labelled("label", regions, questions=given)[1] == regions


def outside(labels, **options):
    data = load_cases(
        as_csv([["text", "team"], *([f"Text {n}", label] for n, label in enumerate(labels))]),
        "f.csv",
        ImportOptions(**options),
    )
    [question] = data.cases[0].decision.questions.values()
    return (
        question.keys,
        [case.references.get("team") or dict(case.out_of_scope) for case in data.cases],
        " ".join(data.notes),
    )


def test_an_out_of_scope_label_is_no_option_and_no_reference():
    expected = ("bug", "sales"), ["bug", {"team": "Not ours"}, "sales", {"team": "n/a"}]
    assert outside(["bug", "Not ours", "sales", "n/a"], out_of_scope=["NOT_OURS", "n/a"])[:2] == expected
    given = parse_questions({"team": {"type": "choice", "criteria": ["bug", "other", "sales"]}}, RUN_LIMITS)
    assert outside(["bug", "other"], out_of_scope=["other"], questions=given)[:2] == (
        expected[0],
        ["bug", {"team": "other"}],
    )


def test_labels_that_a_model_s_question_lacks_can_be_out_of_scope():
    _, answers, notes = outside(["bug", "legal"], questions=only("team"), unknown_out_of_scope=True)
    assert (answers, "no such option: 'legal'" in notes) == (["bug", {"team": "legal"}], True)


@pytest.mark.parametrize(
    "cells",
    [
        ["a;b", "b", "c; a", "c"],
        ["a, b", "b", "c, a", "c"],
        ["a|b", "b", "c|a", "c"],
        ["['a', 'b']", "['b']", '["c", "a"]', "['c']"],
        ['{"choices": ["a", "b"]}', "b", '{"choices": ["c", "a"]}', "c"],
    ],
)
def test_several_labels_in_a_cell_are_a_question_each_however_they_are_joined(cells):
    data = as_csv([["text", "labels"], *([f"Text {n}", cell] for n, cell in enumerate([*cells, ""]))])
    built = load_cases(data, "f.csv")
    yes = ["".join(name for name, key in case.references.items() if key == "true") for case in built.cases]
    assert (yes, [len(case.references) for case in built.cases]) == (["ab", "b", "ac", "c", ""], [3, 3, 3, 3, 0])
    assert load_cases(data, "f.csv", ImportOptions(questions=built.cases[0].decision.questions)).hash == built.hash


def test_one_row_with_two_labels_does_not_turn_a_choice_into_several_questions():
    question, references = labelled("label", ["a;b", *"ab" * 40])
    assert (question.keys, references[:2]) == (("a", "b"), [None, "a"])


def test_a_run_takes_64_questions():
    def read(count):
        rows = [{"text": f"Text {n}", "labels": [f"l{n}", f"l{(n + 1) % count}"]} for n in range(count)]
        return load_cases(as_lines(rows), "f.jsonl").cases[0].decision.questions

    assert len(read(64)) == 64
    with pytest.raises(InputError, match=r"65 labels.*the limit is 64"):
        read(65)


@pytest.mark.parametrize(
    ("labels", "pointed_out"),
    [
        (["refund", "refunds"], True),
        (["top-up", "top up"], True),
        (["tier 1", "tier 2"], False),
        (["type_a", "type_b"], False),
        (["relevant", "irrelevant"], False),
    ],
)
def test_near_identical_labels_are_pointed_out(labels, pointed_out):
    assert ("resembles" in outside(labels * 2)[2]) == pointed_out
