"""The right answers that people send for a policy's calls, as audits or as feedback."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from ..datasets.matching import Matcher
from ..decisions import RUN_LIMITS, Json, Question, as_text
from ..errors import InputError, unknown

Word = Annotated[str, Field(min_length=1, max_length=RUN_LIMITS.option_chars)] | bool | int | None
Labels = dict[str, str | None]
"""By question, the right answer in the user's words. None says that no option fits."""


class Labelling(BaseModel, extra="forbid"):
    """The right answers for one call. `label` is short for `labels`, where the call had one question."""

    id: str = Field(max_length=100)
    label: Word = None
    labels: dict[str, Word] = {}

    def words(self, questions: Mapping[str, Question]) -> Labels:
        if "label" in self.model_fields_set and (self.labels or len(questions) > 1):
            raise InputError(
                f"The call {self.id} asked {', '.join(questions)}. Send `labels`, by question.", ("label",)
            )
        given = {next(iter(questions)): self.label} if "label" in self.model_fields_set else self.labels
        if strangers := given.keys() - questions.keys():
            raise InputError(unknown("question", min(strangers), questions), ("labels",))
        return {name: _word(questions[name], word) for name, word in given.items()}


class Audited(Labelling):
    skip: bool = False


class Feedback(Labelling):
    state: Json = None  # the lab has kept the text of only a few calls

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.labels or "label" in self.model_fields_set):
            raise ValueError("it needs a `label` or `labels`")
        return self


def _word(question: Question, word: str | int | None) -> str | None:
    """An option's own label, however it is spelt. Only a choice can get a new one."""
    if word is None:
        return None
    text, matcher = as_text(word).strip(), Matcher(question)
    if question.type == "choice" and text and matcher.find(text) is None:
        return text
    return question.label(matcher.key(text))
