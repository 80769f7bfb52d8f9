import bz2
import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from decisionlab.datasets import (
    ImportOptions,
    archives,
    formats,
    load_cases,
    read_document,
    read_file,
    read_table,
    read_text,
    text_tables,
)
from decisionlab.errors import InputError, TooLarge
from support.files import as_csv, as_lines, as_parquet, as_workbook, as_zip, records_of

HEADER = ["text", "label"]
BODY = [
    ["Meine Karte ist zu spät, schon wieder", "Karte"],
    ['Die Gebühr von 5 € heißt "Service"; warum?', "Gebühr"],
    ["Die App stürzt ab,\nwenn ich sie öffne", "App"],
    ["Wo ist meine Karte?", "Karte"],
    ["=SUMME(A1) steht auf der Rechnung", "Gebühr"],
    ["Der Bildschirm bleibt weiß", "007"],
    ["Die Karte kam nie an", "Karte"],
]
ROWS = [HEADER, *BODY]
RETYPED = [HEADER, [BODY[0][0] + " ", "  KARTE "], [BODY[1][0], "Gebu\u0308hr."], *BODY[2:]]
SAVED = {
    "german-excel.csv": as_csv([["Anfragen, März", ""], ["", ""], *ROWS, ["", ""]], "cp1252", delimiter=";"),
    "bom.csv": as_csv(ROWS, "utf-8-sig"),
    "unicode-text.txt": as_csv(ROWS, "utf-16", delimiter="\t"),
    "old-mac.csv": as_csv(ROWS, lineterminator="\r", quoting=1),
    "pipes.CSV": as_csv(ROWS, delimiter="|"),
    "sep-line.csv": b"sep=;\r\n" + as_csv(ROWS, delimiter=";"),
    "fenced.csv": b"```csv\n" + as_csv(ROWS) + b"```\n",
    "details.csv": as_csv([["Exported by", "Support"], ["Date", "2026-03-01"], [], *ROWS]),
    "total.csv": as_csv([*ROWS, ["Total", "7"]]),
    "gaps.csv": as_csv([HEADER, BODY[0], [], ["  "], *BODY[1:]]),
    "joined.csv": as_csv([*ROWS[:4], HEADER, *ROWS[4:]]),
    "capitals.csv": as_csv([["Text ", " LABEL"], *BODY]),
    "retyped.csv": as_csv(RETYPED),
    "reversed.csv": as_csv([[*row[::-1], ""] for row in ROWS]),
    "pandas.csv": as_csv([["", *HEADER], *([index, *row] for index, row in enumerate(BODY))]),
    "lines.jsonl": b"# a comment\n" + as_lines(records_of(ROWS)),
    "list.json": json.dumps(records_of(ROWS), indent=1).encode("utf-16"),
    "wrapped.json": json.dumps({"version": 1, "data": records_of(ROWS)}).encode(),
    "table.parquet": as_parquet(records_of(ROWS)),
    "no-mark.txt": as_csv(ROWS, "utf-16-le", delimiter="\t"),
    "packed.csv.bz2": bz2.compress(as_csv(ROWS)),
    "packed.jsonl.gz": gzip.compress(as_lines(records_of(ROWS))),
    "folder.zip": as_zip({"export/rows.csv": as_csv(ROWS), "__MACOSX/._rows.csv": "x", "README.txt": "Read me"}),
    "typed.tab": as_csv([HEADER, ["string", "d"], ["", "class"], *BODY], delimiter="\t"),
    "by-column.json": json.dumps({name: [row[at] for row in BODY] for at, name in enumerate(HEADER)}).encode(),
    "by-id.json": json.dumps({f"t{n}": row for n, row in enumerate(records_of(ROWS))}).encode(),
    "split.json": json.dumps({"columns": HEADER, "index": list(range(7)), "data": BODY}).encode(),
    "no-extension": as_lines(records_of(ROWS)),
}


def test_a_clean_file_keeps_texts_and_labels_as_typed():
    cases = load_cases(as_csv(ROWS), "clean.csv").cases
    assert [[case.decision.state, case.references["label"]] for case in cases] == BODY
    assert cases[0].decision.questions["label"].keys == ("007", "App", "Gebühr", "Karte")
    assert all(case.decision.questions is cases[0].decision.questions for case in cases)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(name):
    assert load_cases(SAVED[name], name).hash == load_cases(as_csv(ROWS), "clean.csv").hash


def test_a_workbook_gives_its_fullest_sheet_with_the_rows_numbered_as_in_excel():
    rows = [["Title"], [], [None, "text", "label"], [None, "One", 7], [], [None, "Two", "007"], [None, "Three", 7.5]]
    table = read_table(as_workbook([["Read me"]], rows), "book.xlsx")
    assert (table.columns, table.numbers) == (HEADER, [4, 6, 7])
    assert table.rows == [["One", "7"], ["Two", "007"], ["Three", "7.5"]]
    assert "fullest sheet" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("text\nHello, there\nYes, please\nBye\n", ["text"], [["Hello, there"], ["Yes, please"], ["Bye"]]),
        ("Where is my card now?\nIt is late\n", ["column 1"], [["Where is my card now?"], ["It is late"]]),
        ("hi,a\nho,b\nhu,a\n", ["column 1", "column 2"], [["hi", "a"], ["ho", "b"], ["hu", "a"]]),
        ('text\tlabel\n"Hi" he said\ta\n"Open\tb\n', HEADER, [['"Hi" he said', "a"], ['"Open', "b"]]),
        (
            "Frage;Art\nHallo;x\nWo ist es denn?;question\n",
            ["Frage", "Art"],
            [["Hallo", "x"], ["Wo ist es denn?", "question"]],
        ),
        ("text,spam\nhi,spam\nho,ham\n", ["text", "spam"], [["hi", "spam"], ["ho", "ham"]]),
        ("hi,question\nho,question\n", ["column 1", "column 2"], [["hi", "question"], ["ho", "question"]]),
        ("Stand:;Mai\nFrage;Art\nHallo, du;x\n", ["Frage", "Art"], [["Hallo, du", "x"]]),
        ("text,tag,tag\nhi,a\nho,b,c\n", ["text", "tag", "tag (2)"], [["hi", "a", ""], ["ho", "b", "c"]]),
    ],
)
def test_the_header_is_told_from_the_data(text, columns, rows):
    table = read_table(text.encode(), "file.txt")
    assert (table.columns, table.rows) == (columns, rows)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"", "a.csv is empty"),
        ("a.csv", b"text,label\n", "a header but no rows"),
        ("a.csv", b"text,label\nhi,a\nwell, no,b\nho,a\n", "Row 3 of a.csv has 3 cells.*quotes"),
        ("a.csv", b'text,label\nhi,a\n"open,b\nho,a\n', "Row 3 of a.csv has a quote"),
        ("a.csv", b"%PDF-1.7\n\xe2\xe3\xcf\xd3\x00\x01\n", "type 'pdf'.*save that as CSV"),
        ("a.csv", bytes(range(256)), "neither text nor a table"),
        ("a.xls", b"<html><table><tr><td>text</td></tr></table>", "is HTML or XML"),
        ("a.gz", gzip.compress(as_csv(ROWS))[:50], "damaged"),
        ("a.zip", as_zip({"train.csv": "a", "test.csv": "b"}), "'train.csv' and 'test.csv'.*--sheet"),
        ("a.jsonl", b'{"text": "hi"}\n\n{"text": }\n', "Row 3 of a.jsonl is not valid JSON"),
        ("a.json", b"[1]", "Row 1 of a.json is 1"),
        ("a.xlsx", as_workbook(ROWS)[:900], "damaged"),
        ("a.parquet", as_parquet(records_of(ROWS))[:200], "cannot be read as Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_the_place_and_the_cause(name, data, message):
    with pytest.raises(InputError, match=message):
        read_table(data, name)


def test_a_workbook_that_unpacks_to_gigabytes_is_refused():
    with zipfile.ZipFile(data := io.BytesIO(as_workbook(ROWS)), "a") as archive:
        archive.writestr("xl/padding.xml", "")
        archive.getinfo("xl/padding.xml").file_size = 3 * 2**30
    with pytest.raises(TooLarge, match="unpacks to more than 512 MB"):
        read_table(data.getvalue(), "huge.xlsx")


@pytest.mark.parametrize("corner", ["XFD1048576", "ZZ100000"])
def test_a_stray_cell_in_the_far_corner_does_not_end_the_process(corner):
    book = openpyxl.Workbook()
    book.active["A1"], book.active[corner] = "text", "stray"
    book.save(data := io.BytesIO())
    with pytest.raises(TooLarge, match="stray cell"):
        read_table(data.getvalue(), "sparse.xlsx")


@pytest.mark.parametrize(
    "save", [as_csv, lambda rows: as_lines(records_of(rows)), lambda rows: as_parquet(records_of(rows))]
)
def test_too_many_rows_are_refused(save, monkeypatch):
    monkeypatch.setattr(formats, "MAX_ROWS", len(BODY))
    assert len(read_table(save(ROWS), "file").rows) == len(BODY)
    with pytest.raises(TooLarge, match="more than 7 rows"):
        read_table(save([*ROWS, BODY[0]]), "file")


def test_a_parquet_column_is_not_lost_to_another_of_its_name():
    parquet.write_table(pyarrow.table([["a"], ["b"]], names=["text", "text"]), data := io.BytesIO())
    with pytest.raises(InputError, match="two columns named 'text'"):
        read_table(data.getvalue(), "a.parquet")


def test_a_zip_that_could_not_be_measured_is_refused():
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.csv", as_csv(ROWS))
    with pytest.raises(InputError, match=r"kind of zip compression.*Unpack it"):
        read_table(data.getvalue(), "a.zip")


def test_a_parquet_file_is_measured_as_it_unpacks(monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 100_000)
    with pytest.raises(TooLarge):
        read_table(as_parquet([{"text": "x" * 1000}] * 1000), "repeats.parquet")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Die Gebühr von 5 € heißt „Service“", "cp1252"),
        ("€€€€€", "cp1252"),
        ("J’ai été débité deux fois", "cp1252"),
        ("Zapłaciłem dwa razy, proszę o zwrot pieniędzy", "cp1250"),
        ("Чайник пришёл разбитым", "cp1251"),
        ("Η κάρτα μου απορρίφθηκε", "cp1253"),
        ("결제가 두 번 되었습니다", "euc_kr"),
        ("我被重复扣款了", "gbk"),
        ("荷物が届きません", "shift_jis"),
    ],
)
def test_a_code_page_is_read_and_named(text, encoding):
    table = read_table(f"id;text;label\n1;{text};card_arrival\n".encode(encoding), "file")
    assert (table.rows[0][1], table.notes[0].startswith("Read as")) == (text, True)


@pytest.mark.parametrize("word", ["½", "£5", "m²", "è", "café 5 €", "„gut“ Noël…"])
def test_a_few_western_characters_among_english_rows_are_read(word):
    texts = ["Where is my parcel?", f"It said {word} on the box.", "I was charged twice for one order."]
    assert read_table(as_csv([HEADER, *([text, "a"] for text in texts)], "cp1252"), "file").column(0) == texts


def test_what_was_guessed_of_the_format_can_be_set():
    def read(data, **options):
        table = read_table(data, "file", ImportOptions(**options))
        return table.columns, table.rows

    assert read("text\n½\n".encode("cp850"), encoding="cp850") == (["text"], [["½"]])
    assert read(b"a,b:c\nd,e:f\n", separator=":") == (["a,b", "c"], [["d,e", "f"]])
    assert read(b"ham a b\nspam c\n", separator="space", header_row=0)[1] == [["ham", "a b"], ["spam", "c"]]
    assert read(b"text,label\na,b\nc,d\n", header_row=2) == (["a", "b"], [["c", "d"]])
    assert read(as_zip({"a.csv": "text\nA", "b.csv": "text\nB"}), sheet="b.csv")[1] == [["B"]]
    assert read(as_workbook(ROWS, [["text"], ["B"]]), sheet="sheet1")[1] == [["B"]]
    with pytest.raises(InputError, match="'klingon' is not an encoding"):
        read(b"text\na\n", encoding="klingon")


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lambda data: as_zip({"a.csv": data})])
def test_an_archive_is_measured_as_it_unpacks(pack, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 1000)
    with pytest.raises(TooLarge, match="unpacks to more"):
        read_table(pack(b"text\n" * 1000), "a")


def test_cells_and_skipped_rows_stay_in_the_table_as_they_were():
    rows = [
        [" Text ", "label", "note", "note"],
        [" a\u00a0b\r\nc ", "x", "007", " "],
        ["", "y", "=1", ""],
        ["d", "Y ", "", "e"],
    ]
    data = load_cases(as_csv(rows), "f.csv")
    assert [data.source.table.header, *data.source.table.rows] == rows
    assert [(case.decision.state, data.source.rows[case.id]) for case in data.cases] == [("a b\nc", 0), ("d", 2)]
    records = [{"text": "a", "label": "x", "meta": {"n": [1]}}, {"text": "b", "label": "y", "meta": None}]
    assert load_cases(as_lines(records), "f.jsonl").source.table.records() == records


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", as_csv([HEADER, *BODY * 2]) + b"Well, no,Karte"),
        ("a.jsonl", as_lines(records_of([HEADER, *BODY * 2])) + b'{"text": "cut sh'),
    ],
    ids=["csv", "jsonl"],
)
def test_one_broken_row_is_left_out_and_named(name, data):
    found = load_cases(data, name)
    assert (len(found.cases), len(found.source.table.rows)) == (14, 15)
    assert f"unreadable: row {found.source.table.numbers[-1]}" in " ".join(found.notes)


@pytest.mark.parametrize("separator", ",;|\t")
def test_a_few_rows_with_addresses_apostrophes_and_quotes_keep_their_dialect(separator):
    rows = [
        HEADER,
        ["See https://example.com/a", "x"],
        ["It's late, and I'm cross", "y"],
        ['"Sorry"', "x"],
        ["No", "y"],
    ]
    assert read_table(as_csv(rows, delimiter=separator), "file").rows == rows[1:]


@pytest.mark.parametrize("lines", [3, 300, 9000])
def test_letters_of_many_lines_keep_their_dialect(lines):
    rows = [HEADER, *(["Dear all,\n" + "It is late; I am cross\nWhy?\n" * lines, "xy"[n % 2]] for n in range(6))]
    assert read_table(as_csv(rows), "file").rows == rows[1:]


@pytest.mark.parametrize("separator", ",;|\t")
@pytest.mark.parametrize("text", ["Error\n" + "\tat a.b(C.java)\n" * 20 + "Thanks", "a\0"], ids=["trace", "nul"])
@pytest.mark.parametrize("quoting", [0, 1])
def test_tabs_and_control_characters_in_cells_keep_their_dialect(separator, text, quoting):
    rows = [HEADER, *([text, "xy"[n % 2]] for n in range(6)), ["Two\nlines", "x"]]
    assert read_table(as_csv(rows, delimiter=separator, quoting=quoting), "file").rows == rows[1:]


@pytest.mark.parametrize("quoting", [0, 1])
def test_single_quotes_count_where_no_cell_has_double_ones(quoting):
    rows = [HEADER, ["Late, again", "x"], ["It's torn", "y"], ["Why?", "x"]]
    assert read_table(as_csv(rows, quotechar="'", quoting=quoting), "file").rows == rows[1:]


def test_a_dialect_in_doubt_is_named():
    lines = ["text", '"Soon", they said', "It is late", "Why, though?", "No"]
    table = read_table("\n".join(lines).encode(), "file.txt")
    assert (table.column(0), "--separator" in table.notes[0]) == (lines[1:], True)
    with pytest.raises(InputError, match=r"one column.*--separator"):
        load_cases(b"text:label\nWhere is it:a\nIt is torn:b\n", "file.csv")
    table = read_table(b'text\tlabel\n"Two\nlines"\ta\n"Open\tb\nTorn by 2"\ta\n', "file.tsv")
    assert "stray quotes may join rows: row 3" in table.notes[0]


def test_a_comma_in_every_text_is_not_the_separator():
    rows = [["Hello, there, you", "a"], ["Late, again, sadly", "b"], ["Yes, no, maybe", "a"]]
    for separator in ";|":
        assert read_table(as_csv(rows, delimiter=separator), "file").rows == rows
    assert "';' fits as well" in read_table(b"Hello,a;b\nBye,a;c\n", "file").notes[0]


def test_a_tsv_with_real_and_stray_quotes_is_read_or_refused_by_row():
    stray = b'"Open\tb\n"Hi" he said\tb\n'
    real = [HEADER, ['He said "hi"', "a"], ["Plain", "a"]]
    texts = read_table(as_csv(real, delimiter="\t") + stray, "file").column(0)
    assert texts == ['He said "hi"', "Plain", '"Open', '"Hi" he said']
    for data in (
        as_csv([*real, ["Two\nlines", "a"]], delimiter="\t"),
        as_csv([*real, real[2]], delimiter="\t", quoting=1),
    ):
        with pytest.raises(InputError, match="Row 5 of file has a quote"):
            read_table(data + stray, "file")


def test_a_stray_quote_past_the_sample_is_text(monkeypatch):
    monkeypatch.setattr(text_tables, "_SAMPLE_CHARS", 30)
    assert read_table(b"text\tlabel\n" + b"Plain\ta\n" * 9 + b'"Open\tb\n', "file").rows[-1] == ['"Open', "b"]


def test_a_long_run_that_looks_like_an_address_is_read():
    rows = [HEADER, ["a." * 9000, "x"], ["b", "y"]]
    assert read_table(as_csv(rows), "file").rows == rows[1:]


def test_quotes_count_when_the_first_comes_late():
    rows = [HEADER, *([f"Message {n}", "a"] for n in range(3000)), ['Two\nlines, "quoted"', "b"]]
    for separator in ",\t":
        assert read_table(as_csv(rows, delimiter=separator), "file").rows == rows[1:]


@given(st.text())
def test_utf_8_is_always_read_as_utf_8(text):
    assert read_text(f"a{text}".encode(), "file") == f"a{text}"


def test_a_document_may_come_from_notepad_or_a_web_page():
    assert read_document('```json\r\n{"ü": 1}\r\n```'.encode("utf-16"), "file") == {"ü": 1}


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*gone\.csv"):
        read_file(tmp_path / "gone.csv")
