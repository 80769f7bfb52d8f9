"""Asking a file's rows the questions that a run's trained models learnt, whatever the file's headings."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from ...analysis.protections import OUTCOME_WORDS
from ...datasets import Dataset, dataset
from ...datasets.matching import Matcher
from ...decisions import Case, Decision, Question, as_text
from ...errors import quoted

Questions = Mapping[str, Question]
_NAMES_SHOWN = 8


def with_own_questions(data: Dataset, models: Mapping[str, Questions], named: bool = True) -> Dataset:
    """`data` as it was read with no questions given, and each model's `Backend.questions` by its key.

    A label column takes the trained question that knows most of its labels; the other labels become out of scope.
    Models that the user has not `named` need a closer fit, or any model in the lab could impose itself on a file.
    """
    own = [(key, name, question) for key, questions in models.items() for name, question in questions.items()]
    asked = data.cases[0].decision.questions
    if not (own and data.source) or data.source.table.find("questions") is not None:
        return data
    columns: dict[str, _Column] = {}
    notes = list(data.notes)
    for name, question in asked.items():
        counts = Counter(case.references[name] for case in data.cases if name in case.references)
        taken = {column.name for column in columns.values()} | set(asked) - {name}
        options = [_Column(name, question, counts, *one) for one in own if one[1] not in taken]
        best = max(options, key=lambda one: (one.name == name, one.known), default=None)
        if best and best.fits(named and len(asked) == 1):
            columns[name] = best
            notes += best.notes()
    if all(column.name == name and column.question == asked[name] for name, column in columns.items()):
        return data
    posed = {columns[n].name if n in columns else n: columns[n].question if n in columns else asked[n] for n in asked}
    return dataset(data.name, [_posed(case, posed, columns) for case in data.cases], notes=notes, source=data.source)


class _Column:
    """A file's labels for one question, as answers to a trained one."""

    def __init__(
        self, heading: str, read_as: Question, counts: Counter[str], model: str, name: str, question: Question
    ) -> None:
        self.name, self.question, self._heading, self._model, self._counts = name, question, heading, model, counts
        self.labels = {key: as_text(text) if read_as.type == "score" else key for key, text in read_as.options}
        matcher = Matcher(question)
        self.keys = {key: matcher.find(label) for key, label in self.labels.items()}
        if read_as.type == "noul" and question.type != "noul":  # the reader has turned yes and 1 into "true"
            self.keys = {key: next(filter(None, map(matcher.find, OUTCOME_WORDS[key])), None) for key in self.labels}
        self.known = sum(count for key, count in counts.items() if self.keys[key] is not None)

    def fits(self, is_named: bool) -> bool:
        """Any yes-or-no column fits any noul, and many columns any scale, so those need a matching name."""
        has_words = self.question.type == "choice" and not all(key.isdecimal() for key in self.question.keys)
        is_close = self.known >= self._counts.total() / 2 and (has_words or self.name == self._heading)
        return self.known > 0 and (is_named or is_close)

    def notes(self) -> list[str]:
        notes = [f"The rows are asked {self._model}'s own question, {quoted(self.name)}."]
        if unknown := [(self.labels[key], n) for key, n in self._counts.most_common() if self.keys[key] is None]:
            shown = ", ".join(f"{quoted(label)} ({count:,} rows)" for label, count in unknown[:_NAMES_SHOWN])
            more = f" and {len(unknown) - _NAMES_SHOWN:,} more" * (len(unknown) > _NAMES_SHOWN)
            notes.append(f"{self._model} does not know the labels {shown}{more}. Acting on those rows is a mistake.")
        return notes


def _posed(case: Case, questions: Questions, columns: Mapping[str, _Column]) -> Case:
    references = {name: key for name, key in case.references.items() if name not in columns}
    out_of_scope = {columns[name].name if name in columns else name: one for name, one in case.out_of_scope.items()}
    for name, column in columns.items():
        if (read := case.references.get(name)) is not None:
            if (key := column.keys[read]) is None:
                out_of_scope[column.name] = column.labels[read]
            else:
                references[column.name] = key
    decision = Decision(case.decision.state, questions)
    return replace(case, decision=decision, references=references, out_of_scope=out_of_scope)
