"""English yes-or-no questions as statements, by rule. NLI models learnt on statements, and some deny any question."""

import re

_DO = {"do", "does", "did"}
_BE = {"am", "is", "are", "was", "were"}
_HAVE = {"has", "have", "had"}
_MODALS = {"can", "could", "may", "might", "must", "shall", "should", "will", "would"}
_PRONOUNS = {"i", "you", "he", "she", "it", "we", "they", "there", "anyone", "someone", "anything", "something"}
_ARTICLES = {"a", "an", "the"}
_DETERMINERS = _ARTICLES | {"this", "that", "these", "those", "any", "each", "my", "our", "your", "his", "her", "their"}
_BINDERS = _DETERMINERS | {"of", "or", "and", "than", "at", "least", "two", "three"}
_PREDICATE = re.compile(
    r"a|an|the|not|be|been|have|on|in|at|to|within|over|under|above|below|about|more|less|too|very|still|already|now|ever"
    r"|due|worth|able|safe|ready|overdue|made|sent|paid|given|taken|done|\w{2,}(ed|ing|ly)|\W?\d.*"
)
_LAST_QUESTION = re.compile(r"(.*[.!?:]\s+)?(\w+)\s+([^?]+)\?", re.DOTALL)


def as_statement(text: str) -> str:
    """From "Is the parcel late?" to "The parcel is late." Any other text is left as it is."""
    match = _LAST_QUESTION.fullmatch(text.strip())
    if not match or (verb := match[2].lower()) not in _DO | _BE | _HAVE | _MODALS or not (words := match[3].split()):
        return text
    if verb not in _DO:  # "do" is dropped: the tense is lost, which the models do not mind
        words.insert(_subject_length([word.lower() for word in words], verb), verb)
    claim = " ".join(words)
    return f"{match[1] or ''}{claim[:1].upper()}{claim[1:]}."


def _subject_length(words: list[str], verb: str) -> int:
    opens_with_this = words[0] in ("this", "that") and (len(words) < 3 or words[1] in _DETERMINERS | {"be"})
    if words[0] in _PRONOUNS or opens_with_this:
        return 1
    shortest = 2 if words[0] in _DETERMINERS else 1
    if verb in _MODALS:
        return words.index("be") if "be" in words else shortest
    ends = (i for i in range(shortest, len(words)) if _PREDICATE.fullmatch(words[i]) and not _binds(words[i - 1]))
    return next(ends, max(shortest, len(words) - 1) if verb in _BE else shortest)


def _binds(word: str) -> bool:
    """Whether the subject must go on after this word."""
    return word in _BINDERS or word.endswith(("'s", "’s"))
