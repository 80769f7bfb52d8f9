"""Which rows may be taught on, and which are held back for proofs.

Teaching takes the hard rows, so what it leaves is easier than the traffic. The rows for proofs are therefore drawn
before it starts, and whether a row came with a label has no say in that.
"""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Sequence

import numpy as np

from ...analysis.arrays import Flags
from ...datasets.row_marks import marked_states, row_marks
from ...decisions import Case, Json, state_hash
from ..training.split import split_rows

MOST_ROWS = 10_000  # on either side
_FEWEST_HELD = 400
_COMMON = 0.01  # of the rows: such a text matters too much to go untaught


class Pool:
    def __init__(self, cases: Sequence[Case], traffic: int, seed: int, labelled: Container[int]) -> None:
        self.cases = cases
        self._seed = abs(seed)
        random = np.random.default_rng(self._seed)
        order = random.permutation(traffic).tolist()
        count = min(traffic, len(cases) // 2, max(_FEWEST_HELD, len(cases) // 3), MOST_ROWS)
        count = max(count, min(traffic, len(cases) - traffic, MOST_ROWS))
        self.held: list[int] = order[:count]  # in the order in which proofs draw them
        others = random.permutation([*order[count:], *range(traffic, len(cases))]).tolist()
        free = sorted(others, key=lambda row: row not in labelled)[:MOST_ROWS]
        rows = self.held + free
        self.text = {row: state_hash(cases[row].decision.state) for row in rows}
        self._group = dict(zip(rows, split_rows([cases[row] for row in rows], seed, 0).groups, strict=True))
        self.copies = Counter(self.text.values())
        # Half of the groups of like texts that lie on both sides are kept unseen, to count as distinct texts.
        unseen = {group for row in self.held if (group := self._group[row]) % 2}
        self._free = [row for row in free if self._group[row] not in unseen or row in labelled or self.is_common(row)]

    def is_common(self, row: int) -> bool:
        return self.copies[self.text[row]] >= max(5, _COMMON * len(self.text))

    def teachable(self, released: int) -> list[int]:
        """In a random order, but for those that came with labels."""
        return self._free + self.held[:released]

    def states(self, rows: Iterable[int]) -> list[Json]:
        return [self.cases[row].decision.state for row in rows]

    def views(self, start: int, taught: Collection[int], trained_on: Container[int]) -> Flags:
        """By held-back row from `start`: whether it counts as traffic, and whether as a distinct text.

        One random row stands for each text that is unlike those taught on. Where such rows are scarce, the traffic is
        thinned at random to their pace, or copies would take labels that no test needs. `trained_on` holds the
        rows that the other candidates have learnt.
        """
        rows, random = self.held[start:], np.random.default_rng([self._seed, start])
        seen = {self._group[row] for row in taught}
        # A renewal also teaches on other files, where the same row may have other fields.
        seen |= {self._group[rows[at]] for at in marked_states(row_marks(self.states(taught)), self.states(rows))}
        fair = np.array([row not in trained_on for row in rows], bool)
        standing = {
            self.text[rows[at]]: at for at in random.permutation(len(rows)) if self._group[rows[at]] not in seen
        }
        distinct = np.isin(np.arange(len(rows)), list(standing.values()))
        traffic = random.random(len(rows)) < 1.25 * distinct.sum() / max(1, len(rows))
        common = np.array(list(map(self.is_common, rows)), bool)  # whoever has learnt such a text, it will come again
        return np.column_stack([traffic & (fair | common), distinct & fair])
