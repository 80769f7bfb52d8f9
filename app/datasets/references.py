"""The questions of a table's rows, and the right answers to them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ..decisions import RUN_LIMITS, Json, Question, read_json, write_json
from ..errors import InputError, quoted, unknown
from .columns import Column, Columns, is_blank
from .labels import Labels, Row, has_several, is_by_name, label_text, read_labels, typo_notes
from .layout import Layout
from .matching import Matcher, question_about, question_for, question_name, says_too_little
from .names import fold, listed, rows_listed
from .options import ImportOptions
from .questions import questions_from

Questions = Mapping[str, Question]
_NO_LABELS = "has no column that looks like labels. Choose one (--label-column), or give the questions (--questions)."
_SEVERAL_LABELS = "It holds several labels. Keep one, or ask a yes-or-no question named after each."
_OTHER_COLUMN = "Choose another label column (--label-column), or give the questions (--questions)."


class References:
    """Fills `questions`, `keys` and `out_of_scope`, row by row. Rows that ask the same questions share one object."""

    def __init__(self, columns: Columns, layout: Layout, options: ImportOptions, rows: list[int]) -> None:
        """`rows` are the indexes of those that become cases."""
        self._columns, self._table, self._layout, self._options = columns, columns.table, layout, options
        self._rows, self._numbers = rows, [columns.table.numbers[row] for row in rows]
        self._outside = {fold(label): label for label in options.out_of_scope}
        self._seen: set[str] = set()
        self._unknown: Counter[str] = Counter()
        self._matchers: dict[int, Matcher] = {}
        self.shared: Questions | None = None
        self.questions: list[Questions] = []
        self.keys: list[dict[str, str]] = [{} for _ in rows]
        self.out_of_scope: list[dict[str, str]] = [{} for _ in rows]
        self.labels: list[Labels] = []
        self.notes: list[str] = []

    def read(self) -> None:
        given = self._options.questions
        if given or not self._layout.questions:
            self.shared = self._in_scope(given or {})
            self.questions = [self.shared] * len(self._rows)
        else:
            self.questions = self._own_questions(self._layout.questions)
        if self._layout.keyed:
            self._read_keyed(self._layout.labels[0])
        else:
            self._read_columns()
        self._report_out_of_scope()

    def _cells(self, column: Column) -> list[Json]:
        return list(map(column.cells.__getitem__, self._rows))

    def _error(self, index: int, column: Column, problem: object) -> InputError:
        return self._table.error(self._rows[index], column.name, problem)

    def _own_questions(self, column: Column) -> list[Questions]:
        by_source: dict[str, Questions] = {}
        by_identity: dict[int, Questions] = {}
        for index, cell in enumerate(cells := self._cells(column)):
            if id(cell) not in by_identity:
                if (source := cell if isinstance(cell, str) else repr(cell)) not in by_source:
                    try:
                        by_source[source] = self._in_scope(questions_from(_object(cell)))
                    except InputError as error:
                        raise self._error(index, column, error) from None
                by_identity[id(cell)] = by_source[source]
        if len(by_source) == 1:
            [self.shared] = by_source.values()
        return [by_identity[id(cell)] for cell in cells]

    def _in_scope(self, questions: Questions) -> Questions:
        """Without the options that are out of scope."""
        kept = dict(questions)
        for name, question in questions.items() if self._outside else ():
            options = tuple(option for option in question.options if fold(option.key) not in self._outside)
            if question.type == "choice" and len(options) < len(question.options):
                if len(options) < 2:
                    raise InputError(f"Question {quoted(name)} needs two options that are in scope.", ("out_of_scope",))
                self._seen.update(question.keys)
                kept[name] = replace(question, options=options)
        return kept

    # Labels in columns

    def _read_columns(self) -> None:
        asked = {name: q for each in {id(q): q for q in self.questions}.values() for name, q in each.items()}
        known = {*self._outside, *(fold(key) for q in asked.values() if q.type == "choice" for key in q.keys)}
        known |= {fold(name) for name, question in asked.items() if question.type == "noul"}
        self.labels = [self._labels(column, known) for column in self._label_columns()]
        self.notes += [note for labels in self.labels for note in labels.notes]
        self._seen.update(label for labels in self.labels for label in labels.counts)
        if not asked:
            self._check_out_of_scope()
        answered = self._assigned(asked) if asked else self._built()
        for name, (labels, label) in answered.items():
            if label is None:
                self._answer(name, labels)
            else:
                self._answer_whether(name, labels, fold(label))

    def _label_columns(self) -> list[Column]:
        """An object of labels by name stands for its fields."""
        columns = []
        for column in self._layout.labels:
            inside = self._columns.inside(column) if any(map(is_by_name, column.sample[:1])) else []
            columns += inside or [column]
        return columns

    def _labels(self, column: Column, known: set[str]) -> Labels:
        cells = self._cells(column)
        labels = read_labels(column, cells, self._numbers, known, self._options.keep_missing)
        if not (verdict := self._layout.verdict):
            return labels
        verdicts = [fold(label_text(cell)) for cell in self._cells(verdict)]
        only = len(set(labels.rows)) == 1  # one label was put to every row, so that rejecting it means no
        rejected: Row = () if only else None
        rows = [
            row if v in ("accept", "") else rejected if v == "reject" else None
            for row, v in zip(labels.rows, verdicts, strict=True)
        ]
        if lost := [n for n, old, new in zip(self._numbers, labels.rows, rows, strict=True) if old and new is None]:
            labels.notes.append(f"No label, as {quoted(verdict.name)} does not accept it: {rows_listed(lost)}.")
        return Labels(column, rows, labels.several or only, labels.notes)

    def _built(self) -> dict[str, tuple[Labels, str | None]]:
        """Makes the questions. Gives each one's labels, with the label that it asks about if it is one of several."""
        found = [labels for labels in self.labels if labels.counts or not self._options.questions_optional]
        if not found and self._options.questions_optional:
            return {}
        if not found:
            hint = " It was read as one column (--separator)." * bool(self._table.separator and len(self._columns) == 1)
            raise InputError(f"{self._table.name} {_NO_LABELS}{hint}", ("label_column",))
        answered: dict[str, tuple[Labels, str | None]] = {}
        questions: dict[str, Question] = {}
        for labels in found:
            for name, (label, question) in self._questions_of(labels).items():
                name = name if name not in questions else f"{labels.column.name}: {name}"
                answered[name], questions[name] = (labels, label), question
        if len(questions) > RUN_LIMITS.questions:
            problem = f"{self._table.name} makes {len(questions)} questions; the limit is {RUN_LIMITS.questions}."
            raise InputError(f"{problem} Choose fewer label columns (--label-column).", ("label_column",))
        self.shared, self.questions = questions, [questions] * len(self._rows)
        if any(says_too_little(name, question) for name, question in questions.items()):
            self.notes.append("These labels do not say what they mean. Describe the question for untrained models.")
        return answered

    def _questions_of(self, labels: Labels) -> dict[str, tuple[str | None, Question]]:
        column = labels.column
        counts = {label: count for label, count in labels.counts.items() if fold(label) not in self._outside}
        most = RUN_LIMITS.questions if labels.several else RUN_LIMITS.options
        try:
            if not counts:
                raise InputError("It holds no labels.")
            if labels.several and len(counts) > most:
                raise InputError(f"Its {len(counts):,} labels would be a yes-or-no question each; the limit is {most}.")
            if not (labels.several or 2 <= len(counts) <= most):
                raise InputError(f"A question takes 2 to {most} labels, and it has {len(counts):,}.")
            wire = (
                {label: question_about(label) for label in counts}
                if labels.several
                else {question_name(column): question_for(column, counts)}
            )
            questions = questions_from(wire)
        except InputError as error:
            problem = f"{self._table.name}, column {quoted(column.name)}: {error} {_OTHER_COLUMN}"
            raise InputError(problem, ("label_column",)) from None
        if labels.several and len(counts) > 1:
            self.notes.append(
                f"A row can have several labels in {quoted(column.name)}, so each is a yes-or-no question."
            )
            if None in labels.rows:
                self.notes.append("A row whose cell is empty counts as not labelled. Write [] where no label applies.")
        if all(question.type == "choice" or labels.several for question in questions.values()):
            self.notes += typo_notes(counts)
        return {name: (name if labels.several else None, question) for name, question in questions.items()}

    def _assigned(self, asked: Questions) -> dict[str, tuple[Labels, str | None]]:
        """Given questions take the columns, or the labels of a list, that are named as they are."""
        by_name = {fold(name): name for name in asked}
        nouls = [name for name, question in asked.items() if question.type == "noul"]
        answered: dict[str, tuple[Labels, str | None]] = {}
        for labels in (labels for labels in self.labels if labels.counts):
            column = labels.column
            name = by_name.get(fold(column.name)) or by_name.get(fold(question_name(column)))
            own = {fold(prefix + label): label for prefix in (f"{column.name}: ", "") for label in labels.counts}
            about = {noul: own[fold(noul)] for noul in nouls if fold(noul) in own and noul not in answered}
            if about and (labels.several or not name):
                answered |= {noul: (labels, label) for noul, label in about.items()}
            elif name:
                answered[name] = labels, None
            elif len(self.labels) == 1 and all(len(questions) == 1 for questions in self.questions):
                answered = dict.fromkeys(asked, (labels, None))
            else:
                fix = f"With several questions, name each column of labels after its question: {listed(asked)}."
                fix += " A run also works with no labels (--label-column none)."
                raise InputError(f"{self._table.name}, column {quoted(column.name)}: {fix}", ("label_column",))
        if answered and self.shared and (unlabelled := [quoted(name) for name in asked if name not in answered]):
            self.notes.append(f"No labels were found for {listed(unlabelled)}.")
        return answered

    @cached_property
    def _askers(self) -> Mapping[str, Sequence[int]]:
        """By a question's name, the rows that ask it."""
        if self.shared is not None:
            return dict.fromkeys(self.shared, range(len(self._rows)))
        askers: dict[str, list[int]] = {}
        for index, questions in enumerate(self.questions):
            for name in questions:
                askers.setdefault(name, []).append(index)
        return askers

    def _answer(self, name: str, labels: Labels) -> None:
        for index in self._askers[name]:
            if row := labels.rows[index]:
                try:
                    if has_several(row):
                        raise InputError(_SEVERAL_LABELS)
                    self._record(index, name, self.questions[index][name], row[0])
                except InputError as error:
                    raise self._error(index, labels.column, error) from None

    def _answer_whether(self, name: str, labels: Labels, label: str) -> None:
        for index in self._askers[name]:
            if (row := labels.rows[index]) is None:
                continue
            if row and labels.folded[row] <= self._outside.keys():
                self.out_of_scope[index][name] = row[0]
            else:
                self.keys[index][name] = "true" if label in labels.folded[row] else "false"

    # Labels by question name, in one cell

    def _read_keyed(self, column: Column) -> None:
        given, labelled = self._options.questions, set[str]()
        for index, (cell, questions) in enumerate(zip(self._cells(column), self.questions, strict=True)):
            try:
                gold = {
                    name: label for name, value in _object(cell).items() if (label := label_text(_gold_label(value)))
                }
                if not given and (strangers := [name for name in gold if name not in questions]):
                    raise InputError(unknown("question", strangers[0], questions))
                for name in (name for name in questions if name in gold):
                    self._record_keyed(index, name, questions[name], gold[name])
            except InputError as error:
                raise self._error(index, column, error) from None
            labelled.update(gold)
            self._seen.update(gold.values())
        # Given questions may be a few of those labelled, or add to them. A misspelt name looks like both at once.
        if given and (unasked := sorted(labelled - given.keys())) and (unlabelled := sorted(given.keys() - labelled)):
            raise InputError(
                f"{self._table.name} has no labels for a question. {unknown('name', unlabelled[0], unasked)}"
            )

    def _record_keyed(self, index: int, name: str, question: Question, label: str) -> None:
        try:
            self._record(index, name, question, label)
        except InputError as error:
            raise InputError(f"Question {quoted(name)}: {error}") from None

    # One label

    def _record(self, index: int, name: str, question: Question, label: str) -> None:
        if id(question) not in self._matchers:
            # Under "labels", jev-eval gives a level's text. The other formats give its index.
            by_index = self._layout.keyed and self._layout.labels[0].key != "labels"
            self._matchers[id(question)] = Matcher(question, by_index=by_index)
        matcher = self._matchers[id(question)]
        if self._outside and fold(label) in self._outside:
            self.out_of_scope[index][name] = label
        elif self._options.unknown_out_of_scope and question.type == "choice" and matcher.find(label) is None:
            self.out_of_scope[index][name] = label
            self._unknown[label] += 1
        else:
            self.keys[index][name] = matcher.key(label)

    def _check_out_of_scope(self) -> None:
        seen = set(map(fold, self._seen))
        if typos := [label for folded, label in self._outside.items() if folded not in seen]:
            problem = unknown("out-of-scope label", typos[0], sorted(self._seen))
            raise InputError(f"{self._table.name}: {problem}", ("out_of_scope",))

    def _report_out_of_scope(self) -> None:
        self._check_out_of_scope()
        if self._unknown:
            labels = listed((quoted(label) for label, _ in self._unknown.most_common()), 10)
            self.notes.append(f"Out of scope, as the question has no such option: {labels}.")
        if count := sum(map(bool, self.out_of_scope)):
            self.notes.append(f"Rows that are out of scope, so that acting on one is a mistake: {count:,}.")


def _object(cell: Json) -> dict[str, Json]:
    """Parquet and CSV hold an object as JSON text."""
    value = {} if is_blank(cell) else read_json(cell, "It") if isinstance(cell, str) else cell
    if not isinstance(value, dict):
        raise InputError(f"It must be an object by question name, not {quoted(write_json(value))}.")
    return value


def _gold_label(value: Json) -> Json:
    """A label, or the likeliest of a distribution. A tie for first place is no label."""
    if not isinstance(value, dict):
        return value
    if value.get("label") is not None:
        return value["label"]
    shares = value.get("probabilities")
    if not (isinstance(shares, dict) and shares and all(isinstance(p, int | float | None) for p in shares.values())):
        raise InputError(f'{quoted(value)} needs a "label", or "probabilities" by option.')
    top = max(share or 0 for share in shares.values())
    leaders = [key for key, share in shares.items() if share == top]
    return leaders[0] if len(leaders) == 1 else None
