"""Whatever the bytes, the importer gives valid cases or a message."""

import contextlib
import gzip
import json
import random
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisionlab.analysis import Items
from decisionlab.datasets import load_cases, preview, read_questions
from decisionlab.errors import InputError
from support.decisions import QUESTIONS
from support.files import as_csv, as_lines, as_parquet, as_workbook, as_zip, records_of

ROWS = [["id", "text", "label", "tags"], *([str(n), f'Text, "{n}" é', "ab"[n % 2], "x;y"] for n in range(6))]
CASES = [{"state": "hi", "questions": QUESTIONS, "expected": {"team": "3", "urgency": 1, "refund": True}}] * 3
NESTED = ["role", "content", "from_name", "annotations", "answer", "accept", "cats", "columns", "data", "examples", "0"]
NAMES = st.sampled_from(
    [*ROWS[0], *CASES[0], *QUESTIONS, "gold", "labels", "probabilities", "type", "criteria", "", *NESTED]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | NAMES | st.just(QUESTIONS)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3), max_leaves=6
)


def survives(data, name):
    with contextlib.suppress(InputError):
        json.dumps(asdict(preview(data, name)), allow_nan=False, ensure_ascii=False).encode()
        assert len(Items.of(load_cases(data, name).cases)) > 0


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        data[start : start + rng.choice([0, 1, 1, 9])] = rng.choice(
            [b"", rng.randbytes(1), *map(str.encode, '",\n;{[0')]
        )
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "data", "rounds"),
    [
        ("a.csv", as_csv(ROWS), 300),
        ("a.txt", as_csv(ROWS, "utf-16", delimiter="\t"), 100),
        ("a.csv.gz", gzip.compress(as_csv(ROWS), mtime=0), 50),
        ("a.zip", as_zip({"a.csv": as_csv(ROWS)}), 200),
        ("a.jsonl", as_lines(CASES), 300),
        ("a.parquet", as_parquet(records_of(ROWS)), 100),
        ("a.xlsx", as_workbook(ROWS), 4),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files(name, data, rounds):
    rng = random.Random(0)
    for _ in range(rounds):
        survives(damaged(data, rng), name)


@settings(max_examples=150)
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=3), min_size=1, max_size=3), st.sampled_from([{}, CASES[0]]))
def test_json_of_any_shape(records, base):
    survives(as_lines([base | record for record in records]), "a.jsonl")
    survives(json.dumps(records[0]).encode(), "a.json")
    with contextlib.suppress(InputError):
        assert read_questions(json.dumps(records[0]).encode(), "questions.json")


CELLS = st.text(st.sampled_from('ab é"\n,;|\t'), min_size=1, max_size=8).map(lambda text: f"a{text}b")


@given(st.lists(CELLS, min_size=2, max_size=8), st.sampled_from(",;\t|"), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_any_text_comes_back_from_any_dialect(texts, separator, encoding):
    rows = [["text", "label"], *([text, "xy"[index % 2]] for index, text in enumerate(texts))]
    cases = load_cases(as_csv(rows, encoding, delimiter=separator), "a.csv").cases
    assert [case.decision.state for case in cases] == texts
