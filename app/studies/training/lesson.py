"""From cases to a lesson: which rows are held back, and what the right answers are on the rest."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...backends.families.arthur.features import question_id, read_state
from ...backends.families.arthur.network import Floats
from ...decisions import Case, Decision, Question, Result, state_hash, write_json
from ...errors import InputError

MIN_EXAMPLES = 10  # of a question; with fewer it stays untrained, and so is deferred

Teacher = Callable[[Sequence[Decision]], Mapping[int, Result]]
"""Another model's results, by each decision's index."""


class Example(NamedTuple):
    state: int  # an index into the lesson's states
    question: int
    target: Floats  # a probability an option


@dataclass(frozen=True)
class Lesson:
    states: list[str]  # each once, in a seeded order
    hashes: list[int]
    questions: list[Question]
    examples: list[Example]


class Tally(NamedTuple):
    """What became of the file's rows and answers."""

    rows: int
    held_back: int
    unused: int  # rows with neither a label nor a sound answer from the teacher
    answers: int
    from_teacher: int
    too_rare: int  # answers to questions with too few examples
    cut_short: int  # states


class _Known(NamedTuple):
    row: int
    question: Question
    target: Floats
    from_teacher: bool = False


def prepare(cases: Sequence[Case], seed: int, teacher: Teacher | None = None) -> tuple[Lesson, Tally]:
    """Rows are split by the hash of their state, so that repeats never fall on both sides."""
    hashes = [state_hash(case.decision.state) for case in cases]
    shuffled = sorted(set(hashes), key=lambda value: state_hash([seed, value]))
    labelled = {value for value, case in zip(hashes, cases, strict=True) if case.references}
    if not labelled and teacher is None:
        raise InputError("No row has a label. Name the label column, or a teacher model to learn from.")
    held = _held_back([value for value in shuffled if value in labelled] or shuffled)
    rows = {row: case for row, case in enumerate(cases) if hashes[row] not in held}
    known = [*_labels(rows), *(_teachings(rows, teacher) if teacher else ())]
    questions, places = _distinct(known)
    kept = [one for one in known if id(one.question) in places]
    if not kept:
        raise InputError(
            f"No question has {MIN_EXAMPLES} answers to learn from, once a fifth of the rows is held back for the "
            f"verdict. Add rows, or labels."
        )
    states = {hashes[one.row]: read_state(cases[one.row].decision.state) for one in kept}
    order = {value: index for index, value in enumerate(value for value in shuffled if value in states)}
    examples = [Example(order[hashes[one.row]], places[id(one.question)], one.target) for one in kept]
    tally = Tally(
        rows=len(cases),
        held_back=len(cases) - len(rows),
        unused=len(rows) - len({one.row for one in known}),
        answers=len(kept),
        from_teacher=sum(one.from_teacher for one in kept),
        too_rare=len(known) - len(kept),
        cut_short=sum(state.read < state.size for state in states.values()),
    )
    return Lesson([states[value].text for value in order], list(order), questions, examples), tally


def _held_back(shuffled: list[int]) -> set[int]:
    """A fifth of a small file; 1,000 rows, which make a good verdict, of a larger one; a twentieth of a huge one."""
    count = len(shuffled)
    return set(shuffled[: min(math.ceil(count / 5), max(1000, count // 20))])


def _labels(rows: Mapping[int, Case]) -> Iterator[_Known]:
    certain: dict[int, Floats] = {}  # one identity matrix for each option count, whose rows all examples share
    for row, case in rows.items():
        for name, key in case.references.items():
            question = case.decision.questions[name]
            if (count := len(question.keys)) not in certain:
                certain[count] = np.eye(count, dtype=np.float32)
            yield _Known(row, question, certain[count][question.keys.index(key)])


def _teachings(rows: Mapping[int, Case], teacher: Teacher) -> Iterator[_Known]:
    """Answers where a label is missing, except those that the teacher gave without reading or knowing the question."""
    gaps = [(row, decision) for row, case in rows.items() if (decision := _unlabelled(case)).questions]
    for index, result in sorted(teacher([decision for _, decision in gaps]).items()):
        row, decision = gaps[index]
        for name, answer in result.get("answers", {}).items():
            if all(flag["kind"] == "no_confidence" for flag in answer["flags"]):
                target = np.array(list(answer["probs"].values()), np.float32)
                yield _Known(row, decision.questions[name], target, from_teacher=True)


def _unlabelled(case: Case) -> Decision:
    missing = {name: question for name, question in case.decision.questions.items() if name not in case.references}
    return Decision(case.decision.state, missing)


def _distinct(known: Sequence[_Known]) -> tuple[list[Question], dict[int, int]]:
    """The questions that have enough examples, each once, and their places in that list by `id` of any equal one."""
    objects = {id(one.question): one.question for one in known}
    asked = {key: question_id(question) for key, question in objects.items()}
    examples = Counter(asked[id(one.question)] for one in known)
    wires = {key: write_json(objects[key].wire()) for key in objects if examples[asked[key]] >= MIN_EXAMPLES}
    questions = {wire: objects[key] for key, wire in wires.items()}
    places = {wire: place for place, wire in enumerate(questions)}
    return list(questions.values()), {key: places[wire] for key, wire in wires.items()}
