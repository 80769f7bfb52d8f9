"""How names and labels are compared, and what people call their columns."""

import re
import unicodedata

_NUMBER = re.compile(r"[-+]?\d{1,15}(\.\d+|,\d\d?)?(e[-+]\d\d)?")  # "1,000" is not 1, and "1e5" may be a code


def fold(text: str) -> str:
    """What is left of a name once letter case, spacing, a closing stop and a spreadsheet's ".0" are set aside."""
    plain = "".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())
    if not plain.isdecimal() and (value := number(plain)) is not None and value.is_integer() and plain[0] != "+":
        return str(int(value))
    return plain.rstrip(".:") or text.strip()


def number(text: str) -> float | None:
    """A number in any way that a spreadsheet writes one: 2, 2.0, 2,0 or 2E+00."""
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text.lower()) else None


def names(words: str) -> tuple[str, ...]:
    return tuple(map(fold, words.split()))


TEXT_NAMES = names(
    "text state message body content sentence utterance query question prompt input review comment description "
    "nachricht anfrage inhalt texte texto mensaje"
)
# Best first: a file with `label` and `label_text` holds numbers in one and their words in the other.
LABEL_NAMES = names(
    "label_text label_name label labels expected gold ground_truth intent category class target sentiment topic "
    "answer rating stars team queue department kategorie klasse catégorie categoría etiqueta"
)
TAG_NAMES = names("tags tag domain workflow language split source channel segment")
ID_NAMES = names("id case_id")
KNOWN_NAMES = frozenset((*TEXT_NAMES, *LABEL_NAMES, *TAG_NAMES, *ID_NAMES))
