"""Whatever the bytes, the importer gives valid cases or a message."""

import contextlib
import gzip
import io
import json
import random
import tracemalloc
from dataclasses import asdict

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from decisionlab.analysis import Items
from decisionlab.datasets import load_cases, preview, read_questions, read_table, write_table
from decisionlab.errors import InputError, TooLarge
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


PIECES = [*"\"',;|\t\r\n\0\x85\uffff é😀", "_x000D_", "\r\n", "1e5", "#N/A", "[]"]


@pytest.mark.parametrize(("kind", "rounds"), [("csv", 150), ("tsv", 150), ("jsonl", 50), ("parquet", 20), ("xlsx", 2)])
def test_a_written_table_reads_back(kind, rounds):
    rng = random.Random(0)
    for _ in range(rounds):
        rows = [[f"a{''.join(rng.choices(PIECES, k=3))}" for _ in range(2)] for _ in range(rng.randint(1, 6))]
        table = read_table(as_lines(records_of([["text", "note"], *rows])), "in.jsonl")
        write_table(file := io.BytesIO(), kind, table, {"answer": str}, [("x",)] * len(rows))
        assert read_table(file.getvalue(), f"out.{kind}").rows == [[*row, "x"] for row in rows]


def parquet_of(column):
    parquet.write_table(pa.table({"text": column}), file := io.BytesIO(), store_schema=False)
    return file.getvalue()


def copies(count, length):
    return pa.DictionaryArray.from_arrays([0] * count, ["x" * length])


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("rows.parquet", lambda: parquet_of(copies(100, 6_000_000))),
        ("list.parquet", lambda: parquet_of(pa.ListArray.from_arrays([0, 10_000], copies(10_000, 60_000)))),
        ("examples.json", lambda: json.dumps([{"examples": ["a"] * 10_000, "body": "x" * 60_000}]).encode()),
        ("columns.json", lambda: json.dumps({f"c{n}": {n: 1} for n in range(5000)}).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_small_file_that_stands_for_a_huge_one_is_refused_before_it_grows(name, make):
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            read_table(data, name)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()
    assert pa.default_memory_pool().max_memory() < 2**29


def test_a_huge_name_is_not_repeated():
    name = "n" * 50_000
    found = preview(as_lines([{"text": "a", name: {f"k{n}": n for n in range(200)}}]), "a.jsonl")
    assert [column.name for column in found.columns] == ["text", name]
    with pytest.raises(InputError, match="Which column") as refusal:
        load_cases(as_lines([{name: 1, "b": 2}] * 3), "a.jsonl")
    assert len(str(refusal.value)) < 2000
