"""From a column of labels to a question, and from one label to the key of an option."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from ..decisions import RUN_LIMITS, Json, Question, as_text
from ..errors import InputError, quoted, unknown
from .names import LABEL_NAMES, fold, names, number

_OUTCOMES = {
    **dict.fromkeys(names("true yes y t 1 ja wahr oui vrai sí si verdadero"), "true"),
    **dict.fromkeys(names("false no n f 0 nein falsch non faux falso"), "false"),
}
_SCALES = (
    names("none lowest trivial very_low low minor normal medium moderate major high very_high highest urgent critical"),
    names("terrible very_bad very_poor bad poor fair ok average good very_good great excellent"),
    names("strongly_disagree disagree neutral agree strongly_agree"),
    names("never rarely sometimes often always"),
)
# Numbers are levels only under such a name: under "label" they are usually the ids of classes.
_GRADED = re.compile("rating|star|score|priority|severity|urgency|level|grade|risk|satisfaction|bewertung")
_MAX_LEVELS = 11
_VERB = re.compile(r"(is|has|needs|contains|mentions|wants|asks|requires) ")
_LEVEL_NAME = re.compile(
    r"-?\d+(?:[.,]\d+)?(?![\d.,])|.+?(?=\s*[:=(–—]|\s-\s|$)", re.DOTALL
)  # "1 star", "low: it can wait"


def label_text(cell: Json) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, (int, float)):
        return str(cell).lower().removesuffix(".0")
    if isinstance(cell, list) and len(cell) < 2:
        return label_text(cell[0]) if cell else ""
    return as_text(cell)


def count_labels(texts: Iterable[str]) -> dict[str, int]:
    """Each label once, in its commonest spelling. The order is alphabetical, so that the order of rows is nothing."""
    counts = Counter(filter(None, texts))
    styles: Counter[tuple[bool, ...]] = Counter()
    spellings: dict[str, list[str]] = {}
    for text, count in counts.items():
        styles[_style(text)] += count
        spellings.setdefault(fold(text), []).append(text)

    whole_numbers = all(re.fullmatch(r"-?\d+", folded) for folded in spellings)

    def usual(texts: list[str]) -> str:
        if whole_numbers:
            return fold(texts[0])
        best = min(texts, key=lambda text: (-counts[text], -styles[_style(text)], len(text), text))
        return " ".join(unicodedata.normalize("NFC", best).split())

    return {usual(texts): sum(counts[text] for text in texts) for _, texts in sorted(spellings.items())}


def _style(text: str) -> tuple[bool, ...]:
    return text.islower(), text.isupper(), text.istitle()


def question_for(column: str, labels: list[str]) -> dict[str, Json]:
    """The question that a column of labels answers, by name, in the wire shape."""
    name = " ".join(column.lower().split())[: RUN_LIMITS.option_chars]
    topic = re.sub("^label (text|name)$", "label", name.replace("_", " "))
    asked = column if column.endswith("?") else ""
    if {_OUTCOMES.get(fold(label)) for label in labels} == {"true", "false"}:
        return {name: {"type": "noul", "instructions": asked or _statement(topic)}}
    if levels := _levels(topic, labels):
        return {name: {"type": "score", "instructions": asked or f"What is the {topic}?", "criteria": levels}}
    return {name: {"type": "choice", "instructions": asked or f"Which {topic} fits this text?", "criteria": labels}}


def says_too_little(column: str, question: Question) -> bool:
    """Whether a model that was not trained on these labels has no way to know what they mean."""
    if question.type == "noul":
        return fold(column) in LABEL_NAMES
    return question.type == "choice" and all(key.isdecimal() for key in question.keys)


def _statement(topic: str) -> str:
    if _VERB.match(topic):
        return f"This text {topic}"
    if fold(topic) in LABEL_NAMES:
        return f"The {topic} of this text is yes"
    return topic.capitalize() if " " in topic else f"This text is {topic}"


def _levels(topic: str, labels: list[str]) -> list[str]:
    """The labels from lowest to highest, if they form a scale."""
    if not 3 <= len(labels) <= _MAX_LEVELS:
        return []
    if _GRADED.search(topic) and all(re.fullmatch(r"-?\d{1,3}", fold(label)) for label in labels):
        return sorted(labels, key=lambda label: int(fold(label)))
    for scale in _SCALES:
        if all(fold(label) in scale for label in labels):
            return sorted(labels, key=lambda label: scale.index(fold(label)))
    return []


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
        return {key: key for key in question.keys}
    if question.type == "noul":
        return _OUTCOMES | {word: key for key, word in (question.labels or {}).items()}
    texts = {as_text(description): key for key, description in question.options}
    heads = ((head[0], key) for text, key in texts.items() if (head := _LEVEL_NAME.match(text)))
    return _unambiguous(heads) | texts


def _unambiguous(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    meanings: dict[str, set[str]] = {}
    for name, key in pairs:
        meanings.setdefault(name, set()).add(key)
    return {name: keys.pop() for name, keys in meanings.items() if len(keys) == 1}
