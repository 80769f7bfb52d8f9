"""What a policy is. Its JSON is a stored format: a change needs a new FORMAT, and a way to read the old ones."""

from typing import Self

from pydantic import AwareDatetime, Field, computed_field, model_validator

from ..analysis.certificate import Certificate, Rule
from ..analysis.wording import exact_percent, protection_promise

FORMAT = 2


class Policy(Certificate):
    """One version of a named certificate, with the models that it was made for."""

    format: int = FORMAT
    name: str
    version: int = 1
    created: AwareDatetime
    run_id: str
    data: str
    models: dict[str, dict[str, str]]  # by key, the `Facts.identity` that was certified
    rules: list[Rule] = Field(min_length=1)
    withdrawn: str | None = None  # why its bound does not hold, in which case it defers everything

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if {step.model for rule in self.rules for step in rule.steps} != set(self.models):
            raise ValueError("its steps and its models do not match")
        self._entries  # noqa: B018 (parses the questions now, so that a damaged one is refused at once)
        return self

    @computed_field  # type: ignore[prop-decorator]
    @property
    def description(self) -> str:
        about = f"A policy over {', '.join(self.models)}"
        if self.withdrawn:
            return f"{about}, which defers everything. {self.withdrawn}"
        bound, level = exact_percent(self.bound.max_error), exact_percent(self.bound.level)
        promise = f"wrong on at most {bound} of what it acts on, with {level} confidence"
        protections = dict.fromkeys(protection_promise(each) for rule in self.rules for each in rule.protections)
        return " ".join([f"{about}: {promise}, for its own questions on data like {self.data}.", *protections])
