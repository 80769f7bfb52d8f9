"""The model that is being taught: its embeddings, its latest heads, the rows to ask next, and how good it is."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
from pydantic import BaseModel

from ...backends.families.embed import Embedding, Encoder, Head, fit_head, targets_of, trained_model
from ...backends.families.trained import Floats, Ints
from ...backends.training import TrainedModel, assign_folds
from ...datasets.row_marks import row_marks
from ...decisions import Question
from . import spreading
from .log import Given, Item
from .picking import pick_informative, pick_rare
from .pool import Pool

_CHUNK = 256
_JUDGED_ON = 2000  # rows
_FEWEST_A_WINDOW, _WINDOW = 15, 0.2  # the labels whose effect is measured: the last fifth
_STEADY, _STEADY_A_LABEL = 0.02, 0.00015  # shares of the answers that those labels changed
_LABELS_AN_OPTION = 4


class Quality(BaseModel):
    """The model's own estimates, on rows that nobody has labelled."""

    labels: int
    accuracy: float
    changed: float | None  # the share of its answers that the latest labels changed
    enough: bool  # more teaching no longer pays


@dataclass(frozen=True)
class Fitted:
    heads: dict[str, Head]
    queue: list[int]  # the rows to ask next
    quality: Quality


def batch_size(labels: int, options: int) -> int:
    """How many labels come between two fits."""
    return max(4, labels // 10, min(options // 4, 20))


class Teacher:
    def __init__(self, pool: Pool, encoder: Encoder) -> None:
        self._pool, self.encoder = pool, encoder
        self.embeddings: dict[int, Embedding] = {}  # by the text's hash
        self._tries: dict[str, Counter[int]] = defaultdict(Counter)
        self._choices: list[tuple[int, Ints]] = []  # of earlier fits, with how many labels each had

    def unread(self, rows: Sequence[int]) -> list[int]:
        return [row for row in rows if self._pool.text[row] not in self.embeddings]

    def read(self, rows: Sequence[int]) -> None:
        """Embed the first few."""
        states = {self._pool.text[row]: self._pool.cases[row].decision.state for row in rows[:_CHUNK]}
        self.embeddings.update(zip(states, self.encoder.embed(list(states.values())), strict=True))

    def embedding(self, row: int) -> Embedding | None:
        return self.embeddings.get(self._pool.text[row])

    def distinct(self, rows: Sequence[int]) -> dict[int, Embedding]:
        """The first row of each text that has been read."""
        firsts: dict[int, int] = {}
        for row in rows:
            firsts.setdefault(self._pool.text[row], row)
        return {row: self.embeddings[text] for text, row in firsts.items() if text in self.embeddings}

    def forget_options(self) -> None:
        self._tries, self._choices = defaultdict(Counter), []

    def fit(self, questions: Mapping[str, Question], rows: Sequence[int], labels: Mapping[Item, Given]) -> Fitted:
        pool = self.distinct(rows)
        places, embeddings = list(pool), list(pool.values())
        vectors = np.array([one.vector for one in embeddings])
        heads, picks, probs, count = {}, [], [], 0
        for name, question in questions.items():
            taught, targets = self._examples(name, question, rows, labels)
            heads[name], count = self._head(question, taught, targets), count + len(taught)
            probs.append(heads[name].predict(embeddings).probs)
            asked = {self._pool.text[row] for row in rows if (row, name) in labels}
            done = np.flatnonzero([self._pool.text[row] in asked for row in places])
            size = batch_size(len(taught), len(question.options))
            rare = pick_rare(probs[-1], done, targets.sum(0).astype(int), self._tries[name], size // 3)
            unsure = pick_informative(probs[-1], vectors, done, size + 8)  # more, to last while the next fit runs
            common = [at for at, row in enumerate(places) if self._pool.is_common(row)]
            picks.append([places[at] for at in [*common, *rare, *unsure] if self._pool.text[places[at]] not in asked])
        queue = [row for row in dict.fromkeys(chain.from_iterable(zip_longest(*picks))) if row is not None]
        return Fitted(heads, queue, self._quality(count, heads, probs))

    def _examples(
        self, name: str, question: Question, rows: Sequence[int], labels: Mapping[Item, Given]
    ) -> tuple[list[int], Floats]:
        given = ((row, labels.get(Item(row, name))) for row in rows)
        usable = {row: label for row, label in given if label and not label.is_skip and self.embedding(row)}
        return list(usable), targets_of(question, [None if one.out_of_scope else one.value for one in usable.values()])

    def _embedded(self, rows: Sequence[int]) -> list[Embedding]:
        return [self.embeddings[self._pool.text[row]] for row in rows]

    def _head(self, question: Question, rows: list[int], targets: Floats) -> Head:
        folds = assign_folds([self._pool.text[row] for row in rows], targets.argmax(1))
        return fit_head(self.encoder, question, self._embedded(rows), targets, folds=folds).head

    def _quality(self, labels: int, heads: Mapping[str, Head], probs: Sequence[Floats]) -> Quality:
        choices = np.array([each[:_JUDGED_ON].argmax(1) for each in probs])
        window = max(_FEWEST_A_WINDOW * len(heads), _WINDOW * labels)
        earlier = [pair for pair in self._choices if pair[0] <= labels - window][-1:]
        self._choices = [*earlier, *(pair for pair in self._choices if labels - window < pair[0] < labels)]
        self._choices.append((labels, choices))
        changed, enough = None, False
        for then, before in earlier:
            changed = float((before != choices[:, : before.shape[1]]).mean())
            is_steady = changed <= max(_STEADY, _STEADY_A_LABEL * (labels - then) / len(heads))
            fewest = _LABELS_AN_OPTION * sum(len(head.question.options) for head in heads.values())
            enough = is_steady and labels >= fewest and not any(head.cannot_judge for head in heads.values())
        accuracy = float(np.mean([each.max(1).mean() for each in probs]))
        return Quality(labels=labels, accuracy=accuracy, changed=changed, enough=enough)

    def freeze(
        self, questions: Mapping[str, Question], rows: Sequence[int], labels: Mapping[Item, Given]
    ) -> tuple[TrainedModel, set[int]]:
        """The model to prove, and the rows that it has learnt, with labels or without.

        No later run may judge it on any of the `rows`: teaching took the hard ones, so the rest would flatter it.
        """
        heads, learnt = {}, set()
        for name, question in questions.items():
            taught, targets = self._examples(name, question, rows, labels)
            heads[name] = self._head(question, taught, targets)
            learnt.update(taught)
            asked = {self._pool.text[row] for row in rows if (row, name) in labels}
            others = [row for row in self.distinct(rows) if self._pool.text[row] not in asked]
            if spreading.suits(heads[name], len(taught), len(others)):
                embedded = self._embedded(taught), targets, self._embedded(others)
                heads[name], used = spreading.spread(self.encoder, heads[name], *embedded)
                learnt.update(others[at] for at in used)
        marks = row_marks(self._pool.states(rows), self._pool.states(set(self._pool.held).difference(rows)))
        return trained_model(self.encoder, heads, marks), learnt
