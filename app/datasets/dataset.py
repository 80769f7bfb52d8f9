"""Cases ready to run, with the hash that tells one set from another."""

import hashlib
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..decisions import Case, wire_questions, write_json
from ..errors import InputError
from .tables import Table


@dataclass(frozen=True)
class Source:
    """The table that cases were read from, and which of its columns were used."""

    table: Table  # every row, skipped ones too, and every column, with the cells as in the file
    rows: Mapping[str, int]  # by a case's id, its index in `table.rows`
    text_columns: tuple[str, ...]
    label_columns: tuple[str, ...]
    date_column: str | None


@dataclass(frozen=True)
class Dataset:
    name: str
    cases: list[Case]
    hash: str  # of the cases, so the same data has the same hash in any format
    rows: int  # before sampling
    notes: list[str]  # what was decided for the user, in sentences
    source: Source | None = None  # the demos have none


def dataset(name: str, cases: Sequence[Case], *, notes: Sequence[str] = (), source: Source | None = None) -> Dataset:
    return Dataset(name, list(cases), _hash(cases), len(cases), list(notes), source)


def sample(cases: Sequence[Case], limit: int | None, seed: int = 0) -> list[Case]:
    """A seeded sample, in the file's order. Never the first rows: files are often sorted by label."""
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be 1 or more, not {limit}.")
    if limit is None or limit >= len(cases):
        return list(cases)
    return [cases[index] for index in sorted(random.Random(seed).sample(range(len(cases)), limit))]


def _hash(cases: Sequence[Case], chunk: int = 1000) -> str:
    shared = {id(case.decision.questions): case.decision.questions for case in cases}
    asked = {key: hashlib.sha256(write_json(wire_questions(q)).encode()).hexdigest() for key, q in shared.items()}
    digest = hashlib.sha256()
    for start in range(0, len(cases), chunk):
        fields = [
            (case.decision.state, asked[id(case.decision.questions)], case.references, case.tags, case.high_stakes)
            + ((case.out_of_scope, case.time) if case.out_of_scope or case.time else ())
            for case in cases[start : start + chunk]
        ]
        digest.update(write_json(fields).encode())
    return digest.hexdigest()
