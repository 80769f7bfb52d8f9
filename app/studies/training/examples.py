"""From cases to a `TrainingSet`: the right answers on the rows that are not held back."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...backends.training import Task, TrainingSet, assign_folds
from ...datasets.row_marks import row_marks
from ...decisions import Case, Decision, Question, Result, write_json
from ...errors import InputError
from .split import Split

Teacher = Callable[[Sequence[Decision]], Sequence[Result]]
"""Another model's result for each decision."""


class Example(NamedTuple):
    row: int  # an index into the cases
    name: str  # of the question
    label: str | None = None  # None for a teacher's answer, and for a row that is out of scope
    taught: Sequence[float] = ()  # a teacher's probabilities


@dataclass(frozen=True)
class Prepared:
    data: TrainingSet
    examples: list[list[Example]]  # by task, in the order of its rows
    held_back: int  # rows
    unused: int  # rows with neither a label nor a sound answer from the teacher


def prepare(cases: Sequence[Case], split: Split, seed: int, teacher: Teacher | None = None) -> Prepared:
    """With no label and no teacher, the rows become unlabelled texts for the choices that they ask."""
    order = sorted(range(len(cases)), key=split.groups.__getitem__)
    rows = {row: cases[row] for row in order if not split.is_held(row)}
    known = [*_labels(rows), *(_teachings(rows, teacher) if teacher else ())]
    if teacher and not known:
        raise InputError("No row has a label, and the teacher flagged all its answers. Choose another teacher.")
    asked = _by_question(cases, known) if known else [(question, []) for question in _choices(rows)]
    used = sorted({one.row for one in known}, key=split.groups.__getitem__) or list(rows)
    first_row = {write_json(cases[row].decision.state): row for row in reversed(used)}
    states = sorted(first_row.values(), key=split.groups.__getitem__)
    places = {row: place for place, row in enumerate(states)}
    places |= {row: places[first_row[write_json(cases[row].decision.state)]] for row in used if row not in places}
    tasks = [_task(question, examples, places) for question, examples in asked]
    labels = np.zeros(len(states), np.intp)
    labels[tasks[0].rows] = tasks[0].targets.argmax(1)
    learnt = [cases[row].decision.state for row in states]
    data = TrainingSet(
        states=learnt,
        folds=assign_folds([split.groups[row] for row in states], labels),
        tasks=tasks,
        questions=_named(rows, [task.question for task in tasks]),
        trained_on=row_marks(learnt, (case.decision.state for row, case in enumerate(cases) if row not in places)),
        seed=seed,
    )
    return Prepared(data, [examples for _, examples in asked], len(cases) - len(rows), len(rows) - len(used))


def _labels(rows: Mapping[int, Case]) -> Iterator[Example]:
    for row, case in rows.items():
        yield from (Example(row, name, key) for name, key in case.references.items())
        yield from (Example(row, name) for name in case.out_of_scope)


def _teachings(rows: Mapping[int, Case], teacher: Teacher) -> Iterator[Example]:
    """Answers where a label is missing, except those that the teacher flagged."""
    gaps = {row: decision for row, case in rows.items() if (decision := _unlabelled(case)).questions}
    for row, result in zip(gaps, teacher(list(gaps.values())), strict=True):
        for name, answer in result.get("answers", {}).items():
            if all(flag["kind"] == "no_confidence" for flag in answer["flags"]):
                yield Example(row, name, taught=list(answer["probs"].values()))


def _unlabelled(case: Case) -> Decision:
    labelled = {*case.references, *case.out_of_scope}
    return Decision(case.decision.state, {n: one for n, one in case.decision.questions.items() if n not in labelled})


def _distinct(questions: Iterator[Question]) -> dict[int, Question]:
    """By each question's `id`, the first that is equal to it."""
    first: dict[str, Question] = {}
    objects = {id(question): question for question in questions}
    return {key: first.setdefault(question.written, question) for key, question in objects.items()}


def _by_question(cases: Sequence[Case], known: Sequence[Example]) -> list[tuple[Question, list[Example]]]:
    questions = [cases[one.row].decision.questions[one.name] for one in known]
    distinct, examples = _distinct(iter(questions)), defaultdict(list)
    for question, example in zip(questions, known, strict=True):
        examples[id(distinct[id(question)])].append(example)
    return [(distinct[key], some) for key, some in examples.items()]


def _choices(rows: Mapping[int, Case]) -> list[Question]:
    distinct = _distinct(question for case in rows.values() for question in case.decision.questions.values())
    if choices := [question for key, question in distinct.items() if key == id(question) and question.type == "choice"]:
        return choices
    raise InputError("No row has a label. Name the label column, or a teacher model to learn from.")


def _task(question: Question, examples: Sequence[Example], places: Mapping[int, int]) -> Task:
    targets = np.zeros((len(examples), len(question.keys)), np.float32)
    columns = {key: column for column, key in enumerate(question.keys)}
    for target, example in zip(targets, examples, strict=True):
        if example.label is not None:
            target[columns[example.label]] = 1
        elif example.taught:
            target[:] = example.taught
    return Task(question, np.array([places[one.row] for one in examples], np.intp), targets)


def _named(rows: Mapping[int, Case], learnt: Sequence[Question]) -> dict[str, Question]:
    """The learnt questions that every row asks, by name."""
    first, *others = {id(case.decision.questions): case.decision.questions for case in rows.values()}.values()
    return {name: one for name, one in first.items() if one in learnt and all(rest.get(name) == one for rest in others)}
