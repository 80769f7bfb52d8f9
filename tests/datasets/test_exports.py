"""Small invented copies of the shapes that real exports have, in `exports/`."""

from pathlib import Path

import pytest

from decisionlab.datasets import ImportOptions, read_dataset
from decisionlab.errors import InputError

FOLDER = Path(__file__).with_name("exports")
FIRST = "Where is my parcel?"
TOPICS = ["delivery", "payment", "damage"] * 4
SPAM = ["spam", "ham", "ham"] * 4


def replaced(labels, label, *rows):
    return [label if row in rows else old for row, old in enumerate(labels)]


# By file: the first state, each row's label or the labels that it says yes to, and part of a note.
READ = {
    **dict.fromkeys(
        [
            "chat-finetune.jsonl",
            "fasttext.txt",
            "gzipped.csv.gz",
            "hf-classlabel.parquet",
            "label-studio-full.json",
            "pandas-default.json",
            "prodigy-choice.jsonl",
            "promptfoo-tests.csv",
            "rasa-nlu.json",
            "single-quoted.csv",
            "spacy-cats.jsonl",
            "splits-of-pairs.json",
            "tsv-stray-quotes.tsv",
        ],
        (FIRST, TOPICS, "The text is in"),
    ),
    "one-hot.csv": (FIRST, TOPICS, "labels in 'damage', 'delivery' and 'payment'"),
    "rating-with-point-zero.csv": ("Broke on the first day.", [*"1234512345", None], "labels in 'rating'"),
    "missing-as-NA.csv": (FIRST, replaced(["true", "false"] * 6, None, 3, 7), "'NA' (2×)"),
    "minus-one-unlabelled.csv": (FIRST, replaced("120" * 4, None, 3, 7), "'-1' (2×)"),
    "mistyped-twice.csv": (FIRST, replaced(TOPICS, "paymnet", 1, 4), "'paymnet' (2×) resembles 'payment'"),
    "label-name-with-prefix.csv": (FIRST, ["negative", "neutral", "positive"] * 4, "labels in 'shop_sentiment'"),
    "prodigy-accept-reject.jsonl": (FIRST, replaced(TOPICS, None, 0, 4, 8), "rows 1, 5 and 9"),
    "subject-and-body.csv": ({"subject": FIRST, "body": "See the subject line, order 4400."}, TOPICS, "and 'body'"),
    "no-header-title-body.csv": (
        {"column 2": FIRST, "column 3": "The buyer wrote again on day 1 and asked for an update on the case."},
        list("231" * 4),
        "no names",
    ),
    "jira-repeated-labels.csv": (
        {"summary": FIRST, "description": f"{FIRST}\nPlease look into it."},
        ["delivery payment", "payment", "damage payment"],
        "do not read the text in 'Comment'",
    ),
    "multi-label-in-cell.csv": (FIRST, ["delivery payment"] * 2 + ["damage delivery", "delivery"], "yes-or-no"),
    "multi-label-list.json": (FIRST, ["delivery", "extra_1 payment", "damage extra_2"], "yes-or-no"),
    "label-then-text.txt": (FIRST, list("120" * 4), "labels in 'column 1'"),
    "no-header.tsv": (FIRST, SPAM, "no names"),
    "first-label-once-no-header.tsv": ("Please delete my account now.", ["privacy", *TOPICS[1:]], "no names"),
    "one-empty-text.csv": (FIRST, TOPICS[:6] + TOPICS[7:], "no text: row 8"),
    "latin1-one-garbled-row.csv": (FIRST, SPAM, "Read as Windows-1252"),
}
REFUSED = {
    "no-header-six-columns.csv": "(?s)column 1: '0', '4'.*column 4: 'kettle'.*--label-column \"column 1\"",
    "text-column-empty.csv": "'review' is empty in every row",
    "rasa-nlu.yml": "is YAML, which the lab does not read",
}


def label_of(case):
    questions = case.decision.questions
    if len(questions) > 1:
        assert case.references.keys() == questions.keys()
        return " ".join(name for name, key in case.references.items() if key == "true")
    [(name, question)] = questions.items()
    key = case.references.get(name)
    return dict(question.options).get(key) or key


def test_every_file_is_tested():
    assert {path.name for path in FOLDER.glob("[!.]*")} == {*READ, *REFUSED, "utf8-one-bad-byte.csv"}


@pytest.mark.parametrize("name", READ)
def test_a_file_gives_its_texts_and_labels(name):
    state, labels, note = READ[name]
    data = read_dataset(FOLDER / name)
    assert data.cases[0].decision.state == state
    assert [label_of(case) for case in data.cases][: len(labels)] == labels
    assert len(data.cases) == (11 if len(labels) == 11 else 12)
    assert note in " ".join(data.notes)


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_is_refused_for_its_real_cause(name):
    with pytest.raises(InputError, match=REFUSED[name]):
        read_dataset(FOLDER / name)


def test_the_answer_to_the_question_reads_the_file():
    data = read_dataset(FOLDER / "no-header-six-columns.csv", ImportOptions(label_column="column 1"))
    assert [label_of(case) for case in data.cases] == list("04" * 6)
    assert (data.source.text_columns, data.cases[0].time) == (("column 6",), 1242011440)


def test_a_column_with_no_name_gets_a_neutral_question():
    [question] = read_dataset(FOLDER / "no-header.tsv").cases[0].decision.questions.values()
    assert question.instructions == "Which label fits this text?"


def test_one_bad_byte_has_the_encoding_named_and_the_right_one_keeps_the_accents():
    assert "Read as Windows-1252" in read_dataset(FOLDER / "utf8-one-bad-byte.csv").notes[0]
    data = read_dataset(FOLDER / "utf8-one-bad-byte.csv", ImportOptions(encoding="utf-8"))
    assert (data.cases[0].decision.state, "line 11" in data.notes[0]) == ("Where is my café parcel?", True)
