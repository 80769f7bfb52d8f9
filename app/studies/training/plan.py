"""What to train: every choice that a user can make."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...backends.families.arthur.network import TIERS
from ...errors import InputError, unknown

LEARNERS = ("embed", "arthur")  # in a tie the first is kept
DEFAULT_TIER = "base"


@dataclass(frozen=True)
class Plan:
    learner: str = ""  # empty: try each, and keep the best
    tier: str = ""  # Arthur's size, which also names Arthur as the learner
    encoder: str = ""  # a sentence-transformers repo or folder, which also names `embed`
    teacher: str = ""  # a model's key
    hold_back: int | None = None  # None: as many as a certificate needs
    seed: int = 0
    max_error: float = 0.05  # the bound that the held-back rows are to certify

    def __post_init__(self) -> None:
        if self.learner not in ("", "auto", *LEARNERS):
            raise InputError(unknown("learner", self.learner, LEARNERS), ("learner",))
        if self.tier and self.tier not in TIERS:
            raise InputError(unknown("tier", self.tier, TIERS), ("tier",))
        if not self.learners:
            raise InputError("A tier is for the learner arthur, and an encoder for embed. Choose one.", ("learner",))
        if self.hold_back is not None and not (isinstance(self.hold_back, int) and self.hold_back >= 0):
            raise InputError("The rows to hold back must be a whole number, 0 or more.", ("hold_back",))

    @property
    def learners(self) -> list[str]:
        named = {self.learner, self.tier and "arthur", self.encoder and "embed"} - {"", "auto"}
        return [learner for learner in LEARNERS if named <= {learner}]

    def with_full_paths(self) -> "Plan":
        folder = Path(self.encoder).expanduser()
        return replace(self, encoder=str(folder.resolve())) if self.encoder and folder.is_dir() else self
