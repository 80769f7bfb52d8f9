"""A job's labels as they stand, from the stored log of what was given and taken back."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...store import FROM_FILE, LoggedLabel
from .state import SKIP, Rename

UNDOABLE_IN_A_PROOF = 3


class Item(NamedTuple):
    row: int
    question: str


class Given(NamedTuple):
    value: str  # an option's key, or a word for a row that is out of scope
    out_of_scope: bool
    source: str
    number: int

    @property
    def is_skip(self) -> bool:
        return self.out_of_scope and self.value == SKIP and self.source != FROM_FILE


class LabelLog:
    def __init__(self, renames: Sequence[Rename]) -> None:
        self._renames = renames
        self.labels: dict[Item, Given] = {}
        self.history: list[Item] = []  # those given in the job, in order
        # Taking one back does not make an older one recent again.
        self.recent: deque[Item] = deque(maxlen=UNDOABLE_IN_A_PROOF)
        self.shown: set[int] = set()  # rows that were labelled in the job, even if that was taken back
        self.last = 0
        self.changes = 0

    def read(self, entries: Iterable[LoggedLabel]) -> None:
        for number, source, (row, question, value, out_of_scope) in entries:
            item, self.last = Item(row, question), number
            self.changes += 1
            if value is None:  # only ever the latest
                del self.labels[self.history.pop()]
                if self.recent:
                    self.recent.pop()
                continue
            key = value if out_of_scope else self._renamed(question, value, number)
            self.labels[item] = Given(key, bool(out_of_scope), source, number)
            if source != FROM_FILE:
                self.history.append(item)
                self.recent.append(item)
                self.shown.add(row)

    def _renamed(self, question: str, key: str, number: int) -> str:
        for rename in self._renames:
            if number <= rename.until:
                key = rename.keys.get(question, {}).get(key, key)
        return key

    def since(self, items: Iterable[Item], number: int) -> list[Item]:
        return [item for item in items if self.labels[item].number > number]
