"""What a name means in a served call: a policy, one of the lab's models, or the default."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ..backends.base import Facts
from ..decisions import write_json
from ..errors import LabError, NotFound, NotReady, unknown
from ..lab import ModelCard
from ..serving import DEFAULT_ALIAS, Policy, PolicyStore
from ..serving.answering import model_keys
from ..serving.walking import changes
from .access import Role
from .context import Context


@dataclass(frozen=True)
class Target:
    """A policy or a bare model, with the facts of its models when it was looked up."""

    name: str
    policy: Policy | None
    keys: Mapping[str, str]  # by the policy's key for a model, the lab's
    facts: Mapping[str, Facts]  # by the policy's key. A server that is a later step may not have answered yet

    @cached_property
    def identities(self) -> dict[str, dict[str, str]]:
        return {key: facts.identity for key, facts in self.facts.items()}

    @cached_property
    def changed(self) -> dict[str, str]:
        return changes(self.policy, self.facts) if self.policy else {}

    @cached_property
    def revision(self) -> str:
        """Changes whenever the answers can."""
        deployed = self.policy and self.policy.created.isoformat()
        return hashlib.sha256(write_json([deployed, self.identities]).encode()).hexdigest()[:12]


class Names:
    """The names that one kind of caller may use. To that caller, no other name exists."""

    def __init__(self, owner: Context, role: Role) -> None:
        self._settings = owner.settings
        self._is_owner = role == "owner"
        labs = {} if owner.policies_only else {"owner": owner.lab, "visitor": owner.lab.for_visitors()}
        self._lab = labs.get(role)  # None for a caller who may use no bare model
        self._policies = PolicyStore(owner.settings)
        self._has_policies = role != "visitor" or "policies" in owner.settings.dlab_open
        self._default = owner.settings.default_model.strip().lower()

    def find(self, name: str, policies_only: bool = False) -> Policy | str:
        """A policy, or the key of a model that is loaded or may be."""
        name = name.strip().lower()
        if name == DEFAULT_ALIAS:
            name = self._default_name()
        if self._is_policy(name):
            return self._policies.get(name)
        if policies_only:
            raise NotFound(unknown("policy", name, self._policy_names()))
        if not (card := self._card(name)):
            raise NotFound(unknown("model", name, self._names()))
        if card.skipped and self._settings.load_order and name != self._default:
            raise LabError(f"{name} is not loaded, because LOAD_ORDER leaves it out.")
        return name

    def descriptions(self) -> dict[str, str]:
        """Of every name that can answer now. A policy's own names its data file, so only the owner gets that."""
        found = {key: card.name for key, card in self._cards().items() if card.status == "ready"}
        for policy in self._policies.readable() if self._has_policies else ():
            found[policy.name] = policy.description if self._is_owner else "A policy."
        default = self._settled_default()
        return {DEFAULT_ALIAS: f"The default, which is {default}."} | found if default in found else found

    def _settled_default(self) -> str:
        """Once every model before it has failed, the first that is ready is the default for good."""
        if self._lab and not self._default:
            cards = self._cards()
            first = next((key for key in self._lab.select() if key in cards and cards[key].status != "error"), "")
            if first and cards[first].status == "ready":
                self._default = self._default or first
        return self._default

    def _default_name(self) -> str:
        name = self._settled_default()
        if name and (self._is_policy(name) or self._card(name)):
            return name
        if name and self._is_owner:
            raise NotReady(unknown("DEFAULT_MODEL", name, self._names()))
        if name or not self._lab:
            raise NotFound(f"{DEFAULT_ALIAS} stands for nothing that this caller may use. Name a policy in `model`.")
        loading = any(card.status == "loading" for card in self._cards().values())
        reason = "the models are still loading" if loading else "no model has loaded"
        raise NotReady(f"{DEFAULT_ALIAS} is not known yet, because {reason}.")

    def _is_policy(self, name: str) -> bool:
        return self._has_policies and name in self._policies

    def _card(self, key: str) -> ModelCard | None:
        if self._lab and key not in self._lab.keys:
            self._lab.refresh()
        return self._lab.describe(key) if self._lab and key in self._lab.keys else None

    def _cards(self) -> dict[str, ModelCard]:
        return self._lab.describe_all() if self._lab else {}

    def _policy_names(self) -> list[str]:
        return self._policies.names() if self._has_policies else []

    def _names(self) -> list[str]:
        return [*self._policy_names(), *self._cards()]


def models_to_serve(owner: Context) -> list[str]:
    """The models of every policy and DEFAULT_MODEL, those that load quickest first."""
    lab = owner.lab
    keys = [key for policy in PolicyStore(owner.settings).readable() for key in model_keys(lab, policy).values()]
    known = {*lab.keys, *(pin.key for pin in lab.pins)}
    cards = {key: lab.describe(key) for key in [*keys, owner.settings.default_model.strip().lower()] if key in known}
    return sorted(cards, key=lambda key: not (cards[key].remote or cards[key].family == "Arthur"))
