"""A user's table, with the state that a policy reads in each row."""

import hashlib
import json
from dataclasses import replace
from typing import NamedTuple

from ...datasets import ImportOptions, Table, read_table
from ...datasets.options import NONE
from ...datasets.reader import CaseReader
from ...decisions import Json
from ...errors import InputError
from ...serving import Policy
from ...serving.results import decision_of
from .models import reading_for


class Rows(NamedTuple):
    table: Table
    states: list[Json]  # None for a row that has none
    notes: list[str]
    digest: str  # of the file and of how it was read


def read_rows(policy: Policy, data: bytes, name: str, options: ImportOptions) -> Rows:
    decision_of(policy, "")  # refuses a policy that has no questions of its own
    options = replace(reading_for(policy, options), label_column=options.label_column or NONE, date_column=NONE)
    reader = CaseReader(read_table(data, name, options, lenient=True), options)
    states, columns = reader.states(), [column.name for column in reader.layout.text]
    if policy.inputs and policy.inputs.kinds == ["text"] and len(columns) > 1:
        problem = f"{policy.name} reads one text, and {name} has {' and '.join(columns)}."
        raise InputError(f"{problem} Choose one (--text-column).", ("text_column",))
    digest = hashlib.sha256(data)
    digest.update(
        json.dumps([columns, options.encoding, options.sheet, options.separator, options.header_row]).encode()
    )
    notes = [*reader.table.notes, f"The policy read {' and '.join(columns)}."]
    return Rows(reader.table, states, notes, digest.hexdigest())
