"""The schema. It changes only by appending a migration; tests/store opens a database of every format."""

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
]
