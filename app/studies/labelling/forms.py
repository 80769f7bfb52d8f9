"""Questions as a person edits them. Options that are given one name are merged."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel, Field

from ...decisions import RUN_LIMITS, Json, Question, QuestionType, as_text, parse_questions, wire_questions
from ...errors import InputError, quoted


class OptionForm(BaseModel):
    key: str | None = None  # as it is now; None for a new option
    label: str
    description: str = ""
    labels: int = 0  # how many rows have it; only sent to the user


class QuestionForm(BaseModel):
    name: str
    type: QuestionType = "choice"
    instructions: str = ""
    options: list[OptionForm] = Field([], max_length=2 * RUN_LIMITS.options)


def form_of(name: str, question: Question, counts: Mapping[tuple[str, str], int]) -> QuestionForm:
    options = [
        OptionForm(
            key=key,
            label=question.label(key),
            description="" if question.type == "score" else as_text(description),
            labels=counts.get((name, key), 0),
        )
        for key, description in question.options
    ]
    return QuestionForm(name=name, type=question.type, instructions=as_text(question.instructions), options=options)


def read_forms(
    forms: Sequence[QuestionForm], before: Mapping[str, Question]
) -> tuple[dict[str, Json], dict[str, dict[str, str]]]:
    """The questions as on the wire, and by question the key that each earlier key has now."""
    wire: dict[str, Json] = {}
    keys = {}
    for form in forms:
        if (name := form.name if form.name in before else form.name.strip()) in wire:
            raise InputError(f"Two questions have the name {quoted(name)}.", ("questions",))
        criteria, keys[name] = _criteria(form)
        wire[name] = {"type": form.type, "instructions": form.instructions.strip(), "criteria": criteria}
        if name in before and form.type == "noul":
            wire[name]["labels"] = before[name].labels
    return wire_questions(parse_questions(wire, RUN_LIMITS)), keys


def _criteria(form: QuestionForm) -> tuple[Json, dict[str, str]]:
    if form.type == "noul":
        outcomes = {one.key: one.description.strip() for one in form.options if one.key in ("true", "false")}
        return {key: text for key, text in outcomes.items() if text}, {"true": "true", "false": "false"}
    merged: dict[str, list[OptionForm]] = {}
    for option in form.options:
        merged.setdefault(" ".join(option.label.casefold().split()), []).append(option)
    groups = {group[0].label.strip(): group for group in merged.values()}
    keys = {
        option.key: str(place) if form.type == "score" else label
        for place, (label, group) in enumerate(groups.items())
        for option in group
        if option.key is not None
    }
    if form.type == "score":
        return list(groups), keys
    described = ((label, [one.description.strip() for one in group]) for label, group in groups.items())
    return {label: "; ".join(dict.fromkeys(filter(None, texts))) or None for label, texts in described}, keys
