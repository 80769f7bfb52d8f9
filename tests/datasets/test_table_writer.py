import csv
import io
import json
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from decisionlab.datasets import check_writable, read_table, table_format, write_table
from decisionlab.errors import InputError

ADDED = {"answer": str, "confidence": float}
AWKWARD = ["00123", "=1+1", "#N/A", 'say "hi", twice', "two\r\nlines", "bell \x07", "_x000D_", " é 😀 ", "1e5"]


def written(table, kind):
    cells = ((None, None) if index == 0 else (f"a{index}", index / 4) for index in range(len(table.rows)))
    write_table(file := io.BytesIO(), kind, table, ADDED, cells)
    return file.getvalue()


def jsonl(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
def test_text_stays_text_in_every_format(kind):
    table = read_table(jsonl({"text": text, "answer": "mine"} for text in AWKWARD), "in.jsonl")
    back = read_table(written(table, kind), f"out.{kind}")
    assert back.columns == ["text", "answer", "answer (2)", "confidence"]
    guarded = ["'=1+1" if text == "=1+1" and kind in ("csv", "tsv") else text for text in AWKWARD]
    assert back.column(0) == guarded
    assert back.column(1) == ["mine"] * len(AWKWARD)
    assert back.rows[1][2] == "a1" and float(back.rows[1][3]) == 0.25 and not back.rows[0][2]


def test_a_csv_keeps_its_separator_its_names_and_its_empty_rows():
    table = read_table(b"text;tag;tag\nwhere is it;a;b\n\nsend it back;c;d\n", "in.csv")
    rows = list(csv.reader(io.StringIO(written(table, "csv").decode("utf-8-sig")), delimiter=";"))
    assert rows[0] == ["text", "tag", "tag", "answer", "confidence"]
    assert rows[1:] == [["where is it", "a", "b", "", ""], [], ["send it back", "c", "d", "a1", "0.25"]]


def test_a_workbook_keeps_its_numbers_dates_and_flags():
    rows = [("text", "zip", "total", "when", "paid"), ("where is it", "00123", 12.5, datetime(2026, 3, 1, 9), True)]
    rows.append(("=not a formula", 7, 3, datetime(2026, 3, 2), False))
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.active["A3"].data_type = "s"
    book.save(file := io.BytesIO())
    table = read_table(file.getvalue(), "in.xlsx")
    sheet = openpyxl.load_workbook(io.BytesIO(written(table, "xlsx"))).active
    assert [row[:5] for row in sheet.values] == rows
    assert sheet["A3"].data_type == "s"
    columns = parquet.read_table(pa.BufferReader(written(table, "parquet"))).to_pydict()
    assert (columns["zip"], columns["total"], columns["paid"]) == (["00123", "7"], [12.5, 3], [True, False])


def test_parquet_keeps_its_column_types():
    own = pa.table({"text": ["a b", "c d"], "day": [date(2026, 1, 1), None], "price": [Decimal("1.10"), Decimal(2)]})
    parquet.write_table(own, file := io.BytesIO())
    back = parquet.read_table(pa.BufferReader(written(read_table(file.getvalue(), "in.parquet"), "parquet")))
    assert back.select(own.column_names).equals(own)
    assert back["confidence"].to_pylist() == [None, 0.25]


def test_json_values_stay_as_they_were_and_long_ids_are_not_rounded():
    rows = [{"id": 2**70 + n, "text": "a b", "meta": {"tags": [n, None]}, "ok": True} for n in range(2)]
    table = read_table(jsonl(rows), "in.jsonl")
    lines = map(json.loads, written(table, "jsonl").splitlines())
    assert [{name: line[name] for name in rows[0]} for line in lines] == rows
    for kind in ("xlsx", "parquet"):
        assert read_table(written(table, kind), f"out.{kind}").column(0) == [str(row["id"]) for row in rows]


def test_what_cannot_be_written_is_refused():
    with pytest.raises(InputError, match=r"out\.xls must end in"):
        table_format("out.xls")
    with pytest.raises(InputError, match="row 2, column 'text': Excel holds"):
        check_writable("xlsx", read_table(jsonl([{"text": "a"}, {"text": "a" * 40_000}]), "in.jsonl"))
