"""Every choice in how a file is read, as one value, and as the keywords that Python callers pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypedDict, Unpack

from ..decisions import RUN_LIMITS, Json, Question, to_json
from ..errors import InputError, unknown
from .files import read_file
from .questions import questions_from, read_questions

File = str | PathLike[str]
Names = str | Sequence[str]  # of columns: a list, or one text with commas between them
NONE = "none"  # in place of a column's name


@dataclass(frozen=True)
class ImportOptions:
    """How to read a file. What is left empty is worked out from the file."""

    text_column: Names = ""  # several make the state an object
    label_column: Names = ""  # several make a question each
    questions: Mapping[str, Question] | None = None
    date_column: str = ""
    out_of_scope: Sequence[str] = ()  # labels that stand for "none of these"
    keep_missing: bool = False  # whether marks such as n/a are labels like any other
    encoding: str = ""
    sheet: str = ""  # of a workbook, or a file in a zip archive
    separator: str = ""  # between cells: one character, or "tab", "space" or "none"
    header_row: int | None = None  # counted from 1; 0 for a file with no header

    # These are set by commands, not by their users.
    fields: Sequence[str] = ()  # the state is an object with just these keys, each from the column of its name
    questions_optional: bool = False  # whether a file with no labels gives cases that ask nothing, or is refused
    unknown_out_of_scope: bool = False  # whether a label that the given questions lack is out of scope, or refused


class ReadingKeywords(TypedDict, total=False):
    """For a public function's `**reading: Unpack[ReadingKeywords]`."""

    text_column: Names
    label_column: Names
    date_column: str
    questions: File | Mapping[str, Json] | None  # a JSON file, or what it would hold
    out_of_scope: str | Sequence[str]
    keep_missing: bool
    encoding: str
    sheet: str
    separator: str
    header_row: int | None


def import_options(**reading: Unpack[ReadingKeywords]) -> ImportOptions:
    if strangers := [name for name in reading if name not in ReadingKeywords.__annotations__]:
        raise InputError(unknown("keyword", strangers[0], ReadingKeywords.__annotations__))
    given: dict[str, Json] = {name: value for name, value in reading.items() if value is not None}
    if "questions" in given:
        given["questions"] = _questions(given["questions"])
    labels = given.get("out_of_scope") or ()
    given["out_of_scope"] = (labels,) if isinstance(labels, str) else tuple(map(str, labels))
    return ImportOptions(**given)


def _questions(questions: File | Mapping[str, Json]) -> dict[str, Question]:
    if isinstance(questions, str | PathLike):
        return read_questions(read_file(questions), Path(questions).name)
    return questions_from(to_json(questions, "The questions"), RUN_LIMITS)
