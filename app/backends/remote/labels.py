"""A question's options under labels, and the probabilities that a chat model's reply gives them."""

import re
import string
from typing import NamedTuple, Self

from ...decisions import Flag, Question, as_text
from .completion import Completion, Token

ENOUGH_ON_LABELS = 0.5
_DECORATION = string.whitespace + "*_`\"'()[].:"


class Listing(NamedTuple):
    labels: list[str]  # of one width, so that none starts another
    names: list[str]  # case-folded
    lines: list[str]  # what the prompt says after each label

    @classmethod
    def of(cls, question: Question) -> Self:
        count, names, lines = len(question.options), [], []
        for key, description in question.options:
            if question.type == "score":
                name, description = as_text(description), None
            else:
                name = key if question.type == "choice" else (question.labels or {"true": "Yes", "false": "No"})[key]
            names.append(name.casefold())
            lines.append(f"{name}: {as_text(description)}" if description else name)
        numbers = [str(number).zfill(len(str(count))) for number in range(1, count + 1)]
        return cls(list(string.ascii_uppercase[:count]) if count <= 26 else numbers, names, lines)


def read_answer(completion: Completion, listing: Listing) -> tuple[list[float], list[Flag]]:
    """All zero if the reply names no option.

    A token is scored only if it is the whole answer: "I cannot help" starts with a label too.
    """

    def unscored(option: int | None, why: str) -> tuple[list[float], list[Flag]]:
        probs = [float(index == option) for index in range(len(listing.labels))]
        return probs, [{"kind": "no_confidence", "message": why}]

    if (option := _whole_answer(completion, listing)) is None:
        return unscored(_named_in(completion.text, listing), "It answered in words, not with a label alone.")
    if not completion.tokens:
        return unscored(option, "The server gave no log-probabilities for the answer.")
    mass, unlisted = _label_mass(completion.tokens, listing)
    if sum(mass) < ENOUGH_ON_LABELS or mass[option] < max(mass):
        return unscored(option, "Most of its probability went to other words than its answer.")
    # Labels that the server did not list get the most they could hold: leaving them out would overstate the confidence.
    return [found or unlisted / mass.count(0) for found in mass], []


def _whole_answer(completion: Completion, listing: Listing) -> int | None:
    """The option whose label or name is all of the reply. A label may be followed by a copy of its own line."""
    text = completion.text.strip(_DECORATION)
    if text in listing.labels:
        return listing.labels.index(text)
    if text.casefold() in listing.names:
        return listing.names.index(text.casefold())
    if not (copied := re.fullmatch(r"(\w+)[*_`]*[.):\]](.+)", text, re.DOTALL)) or copied[1] not in listing.labels:
        return None
    option, rest = listing.labels.index(copied[1]), copied[2].strip(_DECORATION).casefold()
    line, name = (one.strip(_DECORATION) for one in (listing.lines[option].casefold(), listing.names[option]))
    return option if rest in (name, line) or (completion.finish_reason == "length" and line.startswith(rest)) else None


def _label_mass(tokens: list[Token], listing: Listing) -> tuple[list[float], float]:
    """Follow the reply while it can still become a label, and credit every branch that leaves it for another.

    Also returns the most that could belong to labels which the server never listed.
    """
    count = len(listing.labels)
    mass, unlisted, written, reached = [0.0] * count, 0.0, "", 1.0
    for token, likely in tokens:
        so_far = (written + token).strip(_DECORATION)
        goes_on = not so_far or len(_meant(so_far, listing)) > 1
        for other, p in likely.items():
            meant = [] if other == token and goes_on else _meant((written + other).strip(_DECORATION), listing)
            for index in meant:
                mass[index] += reached * p / len(meant)
        unlisted += reached * min(max(0, 1 - sum(likely.values())), min(likely.values(), default=1) * count)
        if not goes_on:
            break
        written, reached = written + token, reached * likely.get(token, 0)
    return mass, unlisted


def _meant(text: str, listing: Listing) -> list[int]:
    """The options whose label starts so, or else the one that has this name, as with "Yes"."""
    by_label = [index for index, label in enumerate(listing.labels) if text and label.startswith(text)]
    return by_label or [index for index, name in enumerate(listing.names) if name == text.casefold()]


def _named_in(text: str, listing: Listing) -> int | None:
    """The one option whose label is among the words, or whose name is the first of them."""
    words = re.findall(r"\b(?![AI](?:['’]| (?!or |and )[a-z]))\w+", text)  # not "A customer", "I think" or "I'm"
    found = {listing.labels.index(word) for word in words if word in listing.labels}
    found = found or {listing.names.index(word.casefold()) for word in words[:1] if word.casefold() in listing.names}
    return found.pop() if len(found) == 1 else None
