"""How names and labels are compared, and what people call their columns."""

import re
import unicodedata
from collections.abc import Iterable

MAX_NAME_CHARS = 500  # of a name that is repeated: in dotted names, in each state, or in a message
_NUMBER = re.compile(r"[-+]?\d{1,15}(\.\d+|,\d\d?)?(e[-+]\d\d)?")  # "1,000" is not 1, and "1e5" may be a code
_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")


def fold(text: str) -> str:
    """What is left of a name once letter case, spacing, a closing stop and a spreadsheet's ".0" are set aside."""
    plain = "".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())
    if not plain.isdecimal() and (value := number(plain)) is not None and value.is_integer() and plain[0] != "+":
        return str(int(value))
    return plain.rstrip(".:") or text.strip()


def number(text: str) -> float | None:
    """A number in any way that a spreadsheet writes one: 2, 2.0, 2,0 or 2E+00."""
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text.lower()) else None


def words(name: str) -> list[str]:
    """The parts of a name: `userTimezone`, `user_timezone` and "User timezone 2" all give user and timezone."""
    return _WORD.findall(_CAMEL_CASE.sub(" ", unicodedata.normalize("NFKC", name)).casefold())


def names(text: str) -> tuple[str, ...]:
    return tuple(map(fold, text.split()))


def listed(texts: Iterable[object], shown: int = 5) -> str:
    """A few of them, for a message."""
    items = list(map(str, texts))
    if len(items) > shown:
        return f"{', '.join(items[:shown])} and {len(items) - shown:,} more"
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def rows_listed(numbers: list[int]) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listed(numbers, 10)}"


BODY_NAMES = names(
    "text message body content description review complaint narrative abstract article tweet post email "
    "nachricht anfrage inhalt beschreibung texte texto mensaje descripción"
)
HEADING_NAMES = names("subject title summary headline short_description betreff titel objet sujet titre asunto título")
TEXT_NAMES = BODY_NAMES + names("state sentence utterance query question prompt input instruction comment user human")
TEXT_PAIRS = (
    names("premise hypothesis"),
    names("sentence1 sentence2"),
    names("sentence_a sentence_b"),
    names("question1 question2"),
    names("text1 text2"),
    names("text_a text_b"),
    names("passage question"),
    names("context question"),
    names("question sentence"),
    names("claim evidence"),
    names("instruction input"),
)
# Written after the decision was made, so they tend to give the answer away.
REPLY_NAMES = names(
    "answer response reply resolution solution output completion assistant explanation reason rationale notes note"
)

# These say "the right answer"; the next only say what kind of thing a column holds.
LABEL_NAMES = names(
    "label labels label_text label_name expected gold ground_truth truth class target cats accept klasse etiqueta"
)
TOPIC_NAMES = names(
    "intent intents category categories sentiment topic topics emotion emotions polarity answer rating stars team "
    "queue department priority urgency severity stance verdict assistant annotation completion ideal "
    "kategorie abteilung thema priorität bewertung catégorie categoría"
)
TAG_NAMES = names("tags tag domain workflow language split source channel segment")
ID_NAMES = names("id case_id")
DATE_NAMES = names("created received sent submitted opened timestamp date datetime time datum erstellt fecha")
# A column with one of these in its name is about a row's origin or handling.
METADATA_WORDS = frozenset(
    names(
        "id ids uuid key index idx no nr number count url hash version "
        "annotator annotators rater worker reviewer labeler labeller user users username author assignee reporter "
        "creator by agent owner status state resolution updated modified due timezone zone location country city land "
        "lang locale year month day weekday hour length "
        "pred preds predicted prediction predictions suggestion suggestions suggested model ai llm gpt auto guess "
        "confidence prob probability options drafts fold"
    )
) | {*DATE_NAMES, "language", "split", "source", "channel"}
VOTE_WORDS = frozenset(names("annotations annotation responses completions votes annotator annotators"))
KNOWN_NAMES = frozenset(
    (*TEXT_NAMES, *HEADING_NAMES, *sum(TEXT_PAIRS, ()), *LABEL_NAMES, *TOPIC_NAMES, *TAG_NAMES, *ID_NAMES)
)
