"""The schema. It changes only by appending a migration; tests/store opens a database of every format."""

import json
from collections.abc import Callable
from typing import Any

_RECORD_1, _BRIER_1 = 39, slice(27, 31)  # format 1 packed a Brier score, and so a label, into each answer


def _without_brier(packed: bytes) -> bytes:
    records = (packed[start : start + _RECORD_1] for start in range(0, len(packed), _RECORD_1))
    return b"".join(record[: _BRIER_1.start] + record[_BRIER_1.stop :] for record in records)


def _without_labels(body: str) -> str:
    case_id, state, _, tags, high_stakes = json.loads(body)
    return json.dumps([case_id, state, tags, high_stakes, None], ensure_ascii=False)


FUNCTIONS: dict[str, Callable[[Any], Any]] = {"without_brier": _without_brier, "without_labels": _without_labels}

MIGRATIONS = [
    """
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        title TEXT NOT NULL,
        created TEXT NOT NULL,
        done INTEGER NOT NULL DEFAULT 0,
        headline TEXT NOT NULL DEFAULT '',
        about TEXT NOT NULL,
        models TEXT NOT NULL,
        versions TEXT NOT NULL,
        result TEXT NOT NULL DEFAULT 'null'
    );
    CREATE TABLE records (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        key TEXT NOT NULL,
        number INTEGER NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (run, key, number)
    );
    CREATE TABLE items (
        run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        packed BLOB NOT NULL
    );
    CREATE TABLE question_sets (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        number INTEGER NOT NULL,
        questions TEXT NOT NULL,
        PRIMARY KEY (run, number)
    );
    CREATE TABLE cases (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        number INTEGER NOT NULL,
        question_set INTEGER NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (run, number)
    );
    CREATE TABLE answers (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        model TEXT NOT NULL,
        number INTEGER NOT NULL,
        failed INTEGER NOT NULL,
        packed BLOB NOT NULL,
        result TEXT NOT NULL,
        probs BLOB NOT NULL,
        PRIMARY KEY (run, model, number)
    );
    -- A report reads this index alone.
    CREATE INDEX answers_in_brief ON answers (run, model, number, failed, packed);
    CREATE TABLE batches (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        model TEXT NOT NULL,
        alone INTEGER NOT NULL,
        cases INTEGER NOT NULL,
        seconds REAL NOT NULL
    );
    CREATE INDEX batches_by_run ON batches (run, model)
    """,
    """
    CREATE TABLE datasets (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        hash TEXT UNIQUE,
        name TEXT NOT NULL,
        columns TEXT NOT NULL DEFAULT '[]'
    );
    CREATE TABLE dataset_questions (
        dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
        number INTEGER NOT NULL,
        questions TEXT NOT NULL,
        PRIMARY KEY (dataset, number)
    );
    CREATE TABLE dataset_rows (
        dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
        number INTEGER NOT NULL,
        question_set INTEGER NOT NULL,
        body TEXT NOT NULL,
        cells TEXT,
        PRIMARY KEY (dataset, number)
    );
    CREATE TABLE labels (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
        row INTEGER NOT NULL,
        question TEXT NOT NULL,
        value TEXT,
        out_of_scope INTEGER NOT NULL,
        source TEXT NOT NULL,
        created TEXT NOT NULL
    );
    CREATE INDEX labels_by_row ON labels (dataset, row);
    CREATE TABLE predictions (
        number INTEGER PRIMARY KEY,
        asked BLOB,
        packed BLOB NOT NULL,
        probs BLOB NOT NULL,
        result TEXT NOT NULL
    );
    CREATE INDEX predictions_by_asked ON predictions (asked);
    CREATE TABLE run_answers (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        model TEXT NOT NULL,
        number INTEGER NOT NULL,
        prediction INTEGER,
        error TEXT,
        PRIMARY KEY (run, model, number)
    ) WITHOUT ROWID;
    CREATE INDEX run_answers_by_prediction ON run_answers (prediction);
    ALTER TABLE runs ADD COLUMN dataset INTEGER REFERENCES datasets;
    ALTER TABLE runs ADD COLUMN last_label INTEGER;
    ALTER TABLE batches ADD COLUMN contended INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE batches ADD COLUMN calls INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE batches ADD COLUMN tokens INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE batches ADD COLUMN output_tokens INTEGER NOT NULL DEFAULT 0;

    INSERT INTO datasets (number, name) SELECT number, title FROM runs WHERE kind = 'compare';
    INSERT INTO dataset_questions SELECT run, number, questions FROM question_sets;
    INSERT INTO dataset_rows SELECT run, number, question_set, without_labels(body), NULL FROM cases;
    INSERT INTO labels (dataset, row, question, value, out_of_scope, source, created)
        SELECT cases.run, cases.number, label.key, label.value, 0, 'file', runs.created
        FROM cases JOIN runs ON runs.number = cases.run, json_each(cases.body, '$[2]') AS label;
    INSERT INTO predictions SELECT rowid, NULL, without_brier(packed), probs, result FROM answers WHERE NOT failed;
    INSERT INTO run_answers
        SELECT run, model, number, CASE WHEN NOT failed THEN rowid END, json_extract(result, '$.error') FROM answers;
    -- Headlines and items are worked out again, under the rules of this format, when they are first needed.
    UPDATE runs SET dataset = number, last_label = (SELECT coalesce(max(number), 0) FROM labels), headline = ''
        WHERE kind = 'compare';
    DELETE FROM items;
    DROP TABLE answers;
    DROP TABLE cases;
    DROP TABLE question_sets
    """,
]
