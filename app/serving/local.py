"""A deployed policy in the caller's own process."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..datasets import File, read_file
from ..decisions import Json, parse_state, to_json
from ..decisions.shapes import parse_as
from ..errors import InputError, ModelError
from ..files import save_file
from ..lab import Lab
from .answering import follow
from .audits import Audit, Audits, Receipt
from .bundle import export_policy, import_bundle
from .labels import Audited, Feedback
from .policy import Keeping, Policy
from .recorder import Recorder, flush_all, new_ticket
from .results import Decided, decided, decision_of
from .status import PolicyActivity, PolicyHealth, activity, health
from .store import PolicyStore
from .traffic import Traffic
from .upkeep import tell_webhook

_BATCH = 256


def policy(name: str, *, lab: Lab | None = None, **settings: Any) -> "LocalPolicy":
    """`decisionlab.policy("desk").decide(state)`. Keyword arguments override settings, as for `Lab`."""
    return LocalPolicy(name, lab or Lab(**settings))


def import_policy(
    file: File,
    name: str = "",
    *,
    replace: bool = False,
    audit_rate: float | None = None,
    audit_days: float | None = None,
    lab: Lab | None = None,
) -> "LocalPolicy":
    """Deploy a policy that another lab exported."""
    lab = lab or Lab()
    imported = import_bundle(PolicyStore(lab.settings), read_file(file), name, replace, audit_rate, audit_days)
    return LocalPolicy(imported.name, lab)


class LocalPolicy:
    """Each call follows the version that is in use then, and obeys its alarm. Its models load on the first."""

    def __init__(self, name: str, lab: Lab, recorder: Recorder | None = None) -> None:
        self.name, self.lab = name.strip().lower(), lab
        self._recorder = recorder or Recorder(PolicyStore(lab.settings))
        self._policies = self._recorder.policies
        self._policies.require(self.name)

    @property
    def current(self) -> Policy:
        return self._policies.get(self.name)

    def decide(self, state: Json) -> Decided:
        return self.decide_many([state])[0]

    def decide_many(self, states: Iterable[Json]) -> list[Decided]:
        if isinstance(states, str | Mapping):
            raise InputError("decide_many takes a list of states. For one, call decide.")
        parsed, found = [parse_state(to_json(state, "The state")) for state in states], []
        for start in range(0, len(parsed), _BATCH):
            current, batch = self.current, parsed[start : start + _BATCH]
            tickets = [new_ticket() for _ in batch]
            outcomes = follow(self.lab, current, [decision_of(current, state) for state in batch], self.lab.serve)
            for state, ticket, outcome in zip(batch, tickets, outcomes, strict=True):
                if isinstance(outcome, ModelError):
                    raise outcome
                outcome.id = ticket.id
                self._recorder.record(current, ticket, state, outcome)
                found.append(decided(current, outcome))
        return found

    # Watching it

    @property
    def traffic(self) -> Traffic:
        """With all that this process has answered."""
        flush_all()
        self._recorder.sweep_if_due()
        return self._recorder.traffic

    def health(self) -> PolicyHealth:
        return health(self.lab, self.traffic, self.name)

    def activity(self) -> PolicyActivity:
        return activity(self.traffic, self.current)

    def audits(self, limit: int = 20) -> list[Audit]:
        """The next calls to label, without the policy's answers."""
        return Audits(self.traffic).hand_out(self.name, limit).audits

    def audit(self, audited: Iterable[Audited | Mapping[str, Json]]) -> Receipt:
        """Each as `{"id": ..., "label": ...}`, with `labels` by question, or with `skip`."""
        receipt = Audits(self.traffic).label(self.name, [parse_as(Audited, one) for one in audited])
        tell_webhook(self._policies)
        return receipt

    def feedback(self, id: str, **said: Json) -> bool:
        """A `label` or `labels` that someone volunteered, and the `state`. It may teach, and is never an audit."""
        return Audits(self.traffic).feedback(self.name, parse_as(Feedback, to_json({"id": id, **said}, "The feedback")))

    # Keeping it

    def keep(self, audit_rate: float | None = None, audit_days: float | None = None) -> Keeping:
        """Change what is kept of its calls. Texts that are then too old are deleted at once."""
        self._policies.keep(self.name, keeping := self._policies.keeping_for(self.name, audit_rate, audit_days))
        self._recorder.sweep()
        return keeping

    def roll_back(self, version: int | None = None) -> Policy:
        return self._policies.roll_back(self.name, version)

    def resume(self) -> Policy:
        return self._policies.resume(self.name)

    def export(self, path: File) -> None:
        with save_file(Path(path)) as file:
            export_policy(self.current, file)

    def delete(self) -> None:
        """With its versions, its counts and the texts of its calls."""
        self._policies.delete(self.name)
        self._recorder.sweep()
