"""A run's answers and labels as the statistics take them, split into the parts that each get a promise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .arrays import Flags, Floats, Ints
from .certificate import Bound, Certificate, Refusal, Rule, SampleSize, Step, follow_steps, named_questions
from .certify import Terms, fewest_answers
from .error_tests import ErrorTest
from .items import Answers, Items
from .protections import Protected, protected_rows
from .sequential import Proof
from .shapes import InputShape


@dataclass(frozen=True, eq=False)
class Part:
    """The labelled items of a question that all cases ask, or else those of all the other questions together."""

    question: str | None  # None: pooled
    rows: Ints
    test: ErrorTest
    protected: list[Protected]


@dataclass(frozen=True, eq=False)
class Sample:
    items: Items
    answers: Mapping[str, Answers]
    terms: Terms
    names: Mapping[str, str] = field(default_factory=dict)  # what to call a model in a sentence, by key
    disputed: Sequence[str] = ()  # for `Certificate.disputed_states`
    proof: Proof | None = None  # where the rows were labelled one at a time. No search is valid on those

    def name(self, key: str) -> str:
        return self.names.get(key, key)

    @cached_property
    def contenders(self) -> list[str]:
        """The models that answered anything."""
        return [key for key, answers in self.answers.items() if answers.answered.any()]

    @cached_property
    def parts(self) -> list[Part]:
        items = self.items
        shared = np.bincount(items.question, minlength=len(items.asked)) == len(items.states)
        groups = [(items.asked[index].name, items.question == index) for index in np.flatnonzero(shared)]
        chosen = [(name, asked & items.labelled) for name, asked in [*groups, (None, ~shared[items.question])]]
        return [self._part(name, np.flatnonzero(rows)) for name, rows in chosen if rows.any()]

    def _part(self, question: str | None, rows: Ints) -> Part:
        if self.proof:
            protected = [
                Protected.of(one, self.items, rows) for one in self.proof.questions[question or ""].protections
            ]
        else:
            protected = protected_rows(self.items, rows, self.terms)
        return Part(question, rows, ErrorTest(self.items, rows), protected)

    def narrowed(self, part: Part, kept: Flags) -> Part:
        """Some of a part's rows, under the same protections."""
        rows = part.rows[kept]
        protected = [
            Protected(each.protection, each.among[kept], ErrorTest(self.items, rows[each.among[kept]]))
            for each in part.protected
        ]
        return Part(part.question, rows, ErrorTest(self.items, rows), protected)

    @cached_property
    def risk_per_part(self) -> float:
        """The chance of a false claim is divided among the parts that are large enough to pass."""
        risk = 1 - self.terms.level
        fewest = fewest_answers(self.terms.max_error, risk)
        return risk / max(1, sum(part.test.texts >= fewest for part in self.parts))

    def risk(self, part: Part) -> float:
        """For one claim of one model, so that the promise also survives picking the best of them."""
        return self.risk_per_part / max(1, len(self.contenders)) / (1 + len(part.protected))

    @cached_property
    def inputs(self) -> InputShape:
        if self.proof:
            return self.proof.inputs
        items = self.items
        cases = np.unique(items.case[items.labelled]) if items.labelled.any() else np.arange(len(items.states))
        counts = np.bincount(items.shape[cases]).tolist()
        return InputShape.of({shape: count for shape, count in zip(items.shapes, counts, strict=False) if count})

    @cached_property
    def fits(self) -> Flags:
        """By item: whether its state has the sample's usual shape."""
        by_shape = np.array([not self.inputs.mismatch(shape) for shape in self.items.shapes], bool)
        return by_shape[self.items.shape][self.items.case]

    def confidence(self, key: str, rows: Ints) -> Floats:
        """NaN where the answer is deferred at any threshold."""
        return np.where(self.fits[rows], self.answers[key].confidence(self.terms.measure)[rows], np.nan)

    def follow(self, steps: list[Step], rows: Ints) -> tuple[Flags, Flags]:
        """Which of the rows are acted on, and which of those wrongly."""
        acted, wrong = follow_steps(steps, self.items, self.answers, self.terms.measure, rows)
        return acted & self.fits[rows], wrong & self.fits[rows]

    def coverage(self, steps: list[Step], part: Part) -> float:
        """A proof labels only rows that may be acted on, so there the others count too."""
        return round(float(self.follow(steps, self.asking(part) if self.proof else part.rows)[0].mean()), 6)

    def certificate(self, chains: list[list[Step]]) -> Certificate:
        """With these steps for each part. A part that has none is refused."""
        items = self.items
        rules, refusals = [], []
        for part, steps in zip(self.parts, chains, strict=True):
            questions = named_questions(items, np.unique(items.question[part.rows]))
            if not steps:
                refusals.append(Refusal(questions=questions, reason="No model qualified for it."))
                continue
            pooled = part.question is None
            rule = Rule(
                scope="pooled" if pooled else "question",
                questions=questions,
                steps=steps,
                coverage=self.coverage(steps, part),
                protections=[each.protection for each in part.protected],
                most_at_once=self.most_at_once(part) if pooled else None,
            )
            rules.append(rule)
        if len(unlabelled := np.setdiff1d(items.question, items.question[items.labelled])):
            refusals.append(Refusal(questions=named_questions(items, unlabelled), reason="It had no labels."))
        labelled = ErrorTest(items, np.flatnonzero(items.labelled))
        return Certificate(
            bound=Bound(max_error=self.terms.max_error, level=self.terms.level),
            measure=self.terms.measure,
            sample=SampleSize(cases=labelled.cases, texts=labelled.texts, answers=int(items.labelled.sum())),
            inputs=self.inputs,
            rules=rules,
            refusals=refusals,
            labeller=self.terms.labeller,
            disputed_states=list(self.disputed),
        )

    def asking(self, part: Part) -> Ints:
        """Every item that asks one of the part's questions, labelled or not."""
        return np.flatnonzero(np.isin(self.items.question, self.items.question[part.rows]))

    def most_at_once(self, part: Part) -> int:
        return int(np.bincount(self.items.case[self.asking(part)]).max())
