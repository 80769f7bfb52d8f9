"""The company's procedures, and BM25 to find the ones that bear on a question."""

import math
import re
from collections import Counter
from functools import cache

PASSAGES = {
    "DATA-1": "An order number appears once. Drop a repeated order before adding up revenue.",
    "DATA-2": "Fill a blank price with the median price of its category, and report data quality with the total.",
    "FIN-1": "A forecast extends the straight line through monthly revenue over the next quarter.",
    "FIN-2": "State variance against plan in percent. Break-even units are fixed cost over unit margin.",
    "STRAT-1": "Every recommendation quotes a figure from the brief, and a brief makes three.",
    "STRAT-2": "Behind plan, a recommendation protects cash. Ahead of plan, it invests in the leading line.",
    "PEOPLE-1": "A memo names its audience, has a subject, and closes with next steps.",
    "PEOPLE-2": "The tone of a memo is calm and courteous: thank the audience and blame nobody.",
    "OFFICE-1": "Book travel two weeks ahead and file receipts within a month.",
    "OFFICE-2": "Visitors sign in at reception and wear a badge.",
}
_K1, _B = 1.5, 0.75


def words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


@cache
def retrieve(query: str, count: int = 2) -> tuple[str, ...]:
    """The ids of the best passages."""
    bags = {name: Counter(words(text)) for name, text in PASSAGES.items()}
    mean_length = sum(bag.total() for bag in bags.values()) / len(bags)
    holding = Counter(word for bag in bags.values() for word in bag)

    def score(name: str) -> float:
        bag = bags[name]
        damping = _K1 * (1 - _B + _B * bag.total() / mean_length)
        rarity = {
            word: math.log(1 + (len(bags) - holding[word] + 0.5) / (holding[word] + 0.5)) for word in words(query)
        }
        return sum(weight * bag[word] * (_K1 + 1) / (bag[word] + damping) for word, weight in rarity.items())

    return tuple(sorted(bags, key=score, reverse=True)[:count])
