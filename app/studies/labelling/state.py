"""What is stored of a labelling job, beside its rows and labels, and how one starts."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from pydantic import BaseModel

from ...analysis import Items, Terms
from ...analysis.items import NO_LIMITS
from ...analysis.protections import check_protections
from ...datasets import Dataset, ImportOptions, Source, Table, load_cases, read_table
from ...decisions import RUN_LIMITS, Case, Decision, Json, Question, parse_questions, wire_questions
from ...errors import InputError, NotFound, quoted
from ...store import LABELLING, Store

NONE_OF_THESE, SKIP = "none of these", "skipped"  # both are stored as out of scope, so acting on either is a mistake
PERSON, MODEL_SOURCE = "person", "model "  # who gave a label; a model's key follows
_FILE = "file"
_FEWEST_ROWS = 20


class Setup(BaseModel):
    questions: dict[str, Json] = {}  # as on the wire; by default the cases' own
    terms: Terms = Terms()  # for the next proof
    encoder: str = ""  # by default one that suits the language
    at_random: bool = False  # teach on random rows, to compare with
    renews: str = ""  # the policy whose successor this is to be


class Rename(BaseModel):
    """Labels up to the one numbered `until` mean other keys now."""

    until: int
    keys: dict[str, dict[str, str]]  # by question, each old key's new one


class RoundState(BaseModel):
    """One attempt at a proof."""

    id: int
    edition: int
    models: list[str]  # beside the taught one
    terms: Terms
    likely_labels: int  # for each question
    start: int  # its first place in the order of the held-back rows
    since: int  # the last label before it
    sealed: int = 0  # the last label that a finished run counts
    frozen: bool = False
    end: int | None = None  # these three once it is closed
    until: int | None = None
    coverage: float = 0
    saved_as: str = ""  # the taught model's key


class State(Setup):
    name: str
    hash: str = ""  # of the file's cases
    notes: list[str] = []
    rows: int
    traffic: int  # the first rows, which a proof may draw from
    edition: int = 0  # of the questions
    renames: list[Rename] = []
    rounds: list[RoundState] = []
    attempts: int = 0
    run_id: str = ""  # the latest that it ended in

    @cached_property
    def parsed(self) -> dict[str, Question]:
        return parse_questions(self.questions, NO_LIMITS) if self.questions else {}

    @property
    def open_round(self) -> RoundState | None:
        return self.rounds[-1] if self.rounds and self.rounds[-1].end is None else None

    @property
    def released(self) -> int:
        """How many held-back rows earlier proofs have used up. They may be taught on."""
        return max((each.end or 0 for each in self.rounds), default=0)


class JobLine(BaseModel):
    id: str
    name: str
    hash: str
    created: str
    rows: int
    renews: str
    run_id: str


def jobs(store: Store) -> list[JobLine]:
    """Newest first."""
    return [JobLine(id=job.id, created=job.created, **job.about) for job in store.list(labelling=True)]


def check_job(store: Store, job_id: str) -> None:
    try:
        if store.get(job_id).kind == LABELLING:
            return
    except NotFound:
        pass
    why = " A shared lab drops its jobs when it restarts or runs out of room." if store.in_memory else ""
    raise NotFound(f"There is no labelling job {quoted(job_id)}.{why}")


def check_terms(questions: dict[str, Question], terms: Terms, out_of_scope: Sequence[str] = ()) -> None:
    if terms.protect and questions:
        items = Items.of([Case("", Decision("", questions))])
        check_protections(replace(items, out_of_scope=[NONE_OF_THESE, *out_of_scope]), terms)


def start(store: Store, name: str, cases: Sequence[Case], setup: Setup, teach_only: Sequence[Case] = ()) -> str:
    """Returns the job's id. `cases` are the traffic, and `teach_only` never enter a proof. Any may have labels."""
    if len(cases) < _FEWEST_ROWS:
        raise InputError(f"{name} has {len(cases)} rows to draw from. A certificate usually takes a few hundred.")
    everything = [*cases, *teach_only]
    questions = parse_questions(setup.questions, RUN_LIMITS) if setup.questions else _shared(name, everything)
    for asked, key in {pair for case in everything for pair in case.references.items()}:
        if asked in questions and key not in questions[asked].keys:
            raise InputError(f"The label {quoted(key)} is not an option of the question {quoted(asked)}.")
    check_terms(questions, setup.terms, list({word for case in everything for word in case.out_of_scope.values()}))
    fields: dict[str, Json] = vars(setup) | {"questions": wire_questions(questions)}
    state = State(**fields, name=name, rows=len(everything), traffic=len(cases))
    with store.together():
        job_id = store.begin(LABELLING, name, state.model_dump(mode="json"), {}).id
        store.use_dataset(job_id, store.add_dataset(name, everything, own=True))
    return job_id


def _shared(name: str, cases: Sequence[Case]) -> dict[str, Question]:
    first, *others = {id(case.decision.questions): case.decision.questions for case in cases}.values()
    if any(other != first for other in others):
        raise InputError(f"The rows of {name} ask different questions, and labelling needs the same for all.")
    return dict(first)


class StoredFile(BaseModel):
    """The user's file as it came, to give it back with the labels."""

    data: str  # base64
    reading: dict[str, Json]
    rows: list[int]  # each case's index in the table
    text_columns: tuple[str, ...]
    label_columns: tuple[str, ...]

    def table(self, name: str) -> Table:
        return read_table(base64.b64decode(self.data), name, ImportOptions(**self.reading), lenient=True)

    def source(self, name: str, cases: Sequence[Case]) -> Source:
        rows = {case.id: row for case, row in zip(cases, self.rows, strict=True)}
        return Source(self.table(name), rows, self.text_columns, self.label_columns, None)


class ReadFile(NamedTuple):
    dataset: Dataset
    file: StoredFile


def read_for_labelling(data: bytes, name: str, options: ImportOptions) -> ReadFile:
    found = load_cases(data, name, replace(options, questions_optional=True))
    reading = {field: getattr(options, field) for field in ("encoding", "sheet", "separator", "header_row")}
    source = found.source
    assert source
    file = StoredFile(
        data=base64.b64encode(data).decode(),
        reading=reading,
        rows=[source.rows[case.id] for case in found.cases],
        text_columns=source.text_columns,
        label_columns=source.label_columns,
    )
    return ReadFile(found, file)


def start_on_file(store: Store, read: ReadFile, setup: Setup) -> str:
    data = read.dataset
    with store.together():
        job_id = start(store, data.name, data.cases, setup)
        store.keep(job_id, _FILE, {0: read.file.model_dump()})
        store.set_about(job_id, store.about(job_id) | {"hash": data.hash, "notes": data.notes})
    return job_id


def stored_file(store: Store, job_id: str) -> StoredFile | None:
    record = store.record(job_id, _FILE, 0)
    return StoredFile(**record) if record else None
