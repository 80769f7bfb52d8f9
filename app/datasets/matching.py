"""From a column's labels to the questions that they answer, and from one label to the key of an option."""

import math
import re
from collections.abc import Collection, Iterable

from ..decisions import RUN_LIMITS, Json, Question, as_text
from ..errors import InputError, quoted, unknown
from .columns import Column
from .labels import GRADED, OUTCOMES
from .names import LABEL_NAMES, VOTE_WORDS, fold, names, number

_SCALES = (
    names("none lowest trivial very_low low minor normal medium moderate major high very_high highest urgent critical"),
    names("terrible very_bad very_poor bad poor fair ok average good very_good great excellent"),
    names("strongly_disagree disagree neutral agree strongly_agree"),
    names("never rarely sometimes often always"),
)
_MAX_LEVELS = 11
_VERB = re.compile(r"(is|has|needs|contains|mentions|wants|asks|requires) ")
# The start of "1 star", or of "low: it can wait".
_LEVEL_NAME = re.compile(r"-?\d+(?:[.,]\d+)?(?![\d.,])|.+?(?=\s*[:=(–—]|\s-\s|$)", re.DOTALL)
# Parts of a name that say where a tool keeps an answer, and not what was asked.
_CONTAINERS = {*VOTE_WORDS, *names("result value choices name assistant messages conversations cats accept")}
_MEANINGLESS = re.compile(r"label (text|name)|(v|x|col|column|field|unnamed:) ?\d+|y|expected|gold|ground truth")


def question_name(column: Column) -> str:
    parts = column.name.split(".") if column.parent or column.holds_votes else [column.name]
    telling = [part for part in parts if fold(part) not in _CONTAINERS] if column.named else []
    name = " ".join(telling[-1].lower().split()).lstrip("_") if telling else ""
    return name[: RUN_LIMITS.option_chars] or "label"


def question_for(column: Column, labels: Collection[str]) -> dict[str, Json]:
    """The question that a column with one label a row answers, in the wire shape."""
    topic = question_name(column).replace("_", " ")
    topic = "label" if _MEANINGLESS.fullmatch(topic) else topic
    asked = column.name if column.name.endswith("?") else ""
    if {OUTCOMES.get(fold(label)) for label in labels} == {"true", "false"}:
        return {"type": "noul", "instructions": asked or _statement(topic)}
    if levels := _levels(topic, labels):
        return {"type": "score", "instructions": asked or f"What is the {topic}?", "criteria": levels}
    return {"type": "choice", "instructions": asked or f"Which {topic} fits this text?", "criteria": _options(labels)}


def question_about(label: str) -> dict[str, Json]:
    """The yes-or-no question for one of several labels that a row can have."""
    topic = label.replace("_", " ")
    return {
        "type": "noul",
        "instructions": f"This text {topic}" if _VERB.match(topic) else f"This text is about {topic}",
    }


def says_too_little(name: str, question: Question) -> bool:
    """Whether a model that was not trained on these labels has no way to know what they mean."""
    if question.type == "noul":
        return fold(name) in LABEL_NAMES or name.isdecimal()
    return question.type == "choice" and all(number(key) is not None for key in question.keys)


def _statement(topic: str) -> str:
    if _VERB.match(topic):
        return f"This text {topic}"
    if fold(topic) in LABEL_NAMES:
        return f"The {topic} of this text is yes"
    return topic.capitalize() if " " in topic else f"This text is {topic}"


def _levels(topic: str, labels: Collection[str]) -> list[str]:
    """The labels from lowest to highest, if they form a scale."""
    if not 3 <= len(labels) <= _MAX_LEVELS:
        return []
    if GRADED.search(topic) and all(number(label) is not None for label in labels):
        return sorted(labels, key=lambda label: number(label) or 0)
    for scale in _SCALES:
        if all(fold(label) in scale for label in labels):
            return sorted(labels, key=lambda label: scale.index(fold(label)))
    return []


def _options(labels: Collection[str]) -> list[str]:
    """Beside a "maybe", the ways to write yes are one option, and so are the ways to write no."""
    if not _is_yes_or_no(labels):
        return list(labels)
    ways = [[label for label in labels if OUTCOMES.get(fold(label)) == outcome] for outcome in ("true", "false")]
    shown = [spellings[0] if len(spellings) == 1 else word for spellings, word in zip(ways, ("yes", "no"), strict=True)]
    return sorted([*shown, *(label for label in labels if fold(label) not in OUTCOMES)], key=fold)


def _is_yes_or_no(labels: Collection[str]) -> bool:
    """Single letters and digits alone may be codes for anything."""
    folded = set(map(fold, labels))
    outcomes, others = folded & OUTCOMES.keys(), folded - OUTCOMES.keys()
    both = {OUTCOMES[word] for word in outcomes} == {"true", "false"}
    return both and any(len(word) > 1 for word in outcomes) and len(others) < 4 and all(len(o) > 2 for o in others)


class Matcher:
    """Finds the option that a label means. `by_index`: a score's numbers count levels from 0, whatever their text."""

    def __init__(self, question: Question, *, by_index: bool = False) -> None:
        self._question = question
        self._names = _option_names(question)
        numbered = any(number(fold(name)) is not None for name in self._names)
        self._by_index = question.type == "score" and (by_index or not numbered)
        self._folded = _unambiguous((fold(name), key) for name, key in self._names.items())
        self._seen: dict[str, str | None] = {}

    def find(self, label: str) -> str | None:
        if label not in self._seen:
            self._seen[label] = self._level(label) or self._names.get(label) or self._folded.get(fold(label))
        return self._seen[label]

    def key(self, label: str) -> str:
        if (key := self.find(label)) is not None:
            return key
        if self._question.type == "noul":
            raise InputError(f"The label {quoted(label)} is neither yes nor no. Correct it, or leave it empty.")
        numbers = f" Levels also go by number, from 0 to {self._question.keys[-1]}." if self._by_index else ""
        raise InputError(f"{unknown('label', label, self._names)}{numbers} Correct it, or add it to the question.")

    def _level(self, label: str) -> str | None:
        """Laya's format allows a fraction, which goes to the nearest level."""
        if self._by_index and re.fullmatch(r"\d{1,3}(\.\d+)?", label) and float(label) <= len(self._question.keys) - 1:
            return str(math.floor(float(label) + 0.5))
        return None


def _option_names(question: Question) -> dict[str, str]:
    if question.type == "choice":
        own = {OUTCOMES.get(fold(key)): key for key in question.keys} if _is_yes_or_no(question.keys) else {}
        other_ways = {
            word: own[outcome] for word, outcome in OUTCOMES.items() if own and word not in map(fold, question.keys)
        }
        return other_ways | {key: key for key in question.keys}
    if question.type == "noul":
        return OUTCOMES | {word: key for key, word in (question.labels or {}).items()}
    texts = {as_text(description): key for key, description in question.options}
    heads = ((head[0], key) for text, key in texts.items() if (head := _LEVEL_NAME.match(text)))
    return _unambiguous(heads) | texts


def _unambiguous(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    meanings: dict[str, set[str]] = {}
    for name, key in pairs:
        meanings.setdefault(name, set()).add(key)
    return {name: keys.pop() for name, keys in meanings.items() if len(keys) == 1}
