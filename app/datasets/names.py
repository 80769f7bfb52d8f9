"""How names and labels are compared, and what people call their columns."""

import re
import unicodedata

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


def fold(text: str) -> str:
    """What is left of a name once letter case, spacing, a closing stop and a spreadsheet's ".0" are set aside."""
    plain = "".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())
    whole = _WHOLE_NUMBER.fullmatch(plain)
    return whole[1] if whole else plain.rstrip(".:") or text.strip()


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
