"""What a name means to a served call: a policy, one of the lab's models, or the default."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import get_args

from ..errors import LabError, ModelError, NotFound, NotReady, unknown
from ..serving import DEFAULT_ALIAS, Policy, PolicyStore
from ..stopping import check_stop
from .access import Role
from .context import Context


def by_role(owner: Context) -> dict[Role, "Served"]:
    return {role: Served(owner, role) for role in get_args(Role)}


class Served:
    """The names that one kind of caller may use. To that caller, no other name exists."""

    def __init__(self, owner: Context, role: Role) -> None:
        self.lab = owner.lab
        self._role = role
        self._models = {"owner": owner.lab, "visitor": owner.lab.for_visitors()}.get(role)
        self._policies = PolicyStore(owner.settings)
        self._has_policies = role != "visitor" or "policies" in owner.settings.dlab_open
        self._default = owner.settings.default_model.strip().lower()

    def find(self, name: str) -> Policy | str:
        """A policy, or a model's key, with every model that it needs loaded."""
        name = name.strip().lower()
        if name == DEFAULT_ALIAS:
            name = self._default_name()
        if self._is_policy(name):
            with self.hiding_causes():
                policy = self._policies.get(name)
                self._make_ready(policy.models, wanted=True)
            return policy
        if not self._is_model(name):
            raise NotFound(unknown("model", name, self._names()))
        with self.hiding_causes():
            self._make_ready([name], wanted=not self.lab.settings.load_order or name == self._default)
        return name

    @contextmanager
    def hiding_causes(self) -> Iterator[None]:
        """Why a policy or a model fails can name a path or a server, so only the owner is told."""
        try:
            yield
        except LabError as error:
            if self._role == "owner" or isinstance(error, NotReady):
                raise
            raise ModelError("It cannot answer. The lab's owner can see why.") from None

    def cards(self) -> dict[str, str]:
        """A description for every name that can answer now."""
        cards = {key: card["name"] for key, card in self._cards().items() if card["status"] == "ready"}
        for policy in self._policies.readable() if self._has_policies else ():
            cards[policy.name] = policy.description if self._role == "owner" else "A policy."
        default = self._settled_default()
        return {DEFAULT_ALIAS: f"The default, which is {default}."} | cards if default in cards else cards

    def _settled_default(self) -> str:
        """Once every model before it has failed, the first that is ready is the default for good."""
        if not self._default:
            cards = self._cards()
            keys = self._models.select() if self._models else []
            first = next((key for key in keys if key in cards and cards[key]["status"] != "error"), "")
            if first and cards[first]["status"] == "ready":
                self._default = self._default or first
        return self._default

    def _default_name(self) -> str:
        name = self._settled_default()
        if self._is_policy(name) or (name and self._is_model(name)):
            return name
        if self._role != "owner" and (name or not self._models):
            raise NotFound(f"{DEFAULT_ALIAS} stands for nothing that this caller may use. Name one in `model`.")
        if name:
            raise NotReady(unknown("DEFAULT_MODEL", name, self._names()))
        loading = any(card["status"] == "loading" for card in self._cards().values())
        reason = "the models are still loading" if loading else "no model has loaded"
        raise NotReady(f"{DEFAULT_ALIAS} is not known yet, because {reason}.")

    def _make_ready(self, keys: Iterable[str], wanted: bool) -> None:
        """A model that is `wanted` loads on its first call, as one trained after the lab started must."""
        for key in keys:
            if key not in self.lab.order:
                self.lab.refresh()
            if not (card := self.lab.status()["models"].get(key)):
                raise NotFound(unknown("model", key, self._names()))
            if card["status"] == "loading":
                raise NotReady(f"{key} is still loading.")
            if card.get("skipped"):
                if not wanted:
                    raise LabError(f"{key} is not loaded, because LOAD_ORDER leaves it out.")
                self._load(key)
            self.lab.require([key])

    def _load(self, key: str) -> None:
        """On a thread of its own, so that the load outlives a caller who gives up."""
        loader = self.lab.schedule([key])
        loader.start()
        while loader.is_alive():
            check_stop()
            loader.join(0.1)

    def _is_policy(self, name: str) -> bool:
        return self._has_policies and name in self._policies

    def _is_model(self, key: str) -> bool:
        if self._models and key not in self._models.order:
            self._models.refresh()
        return self._models is not None and key in self._models.order

    def _cards(self) -> dict[str, dict[str, str]]:
        return self._models.status()["models"] if self._models else {}

    def _names(self) -> list[str]:
        return [*(self._policies.names() if self._has_policies else ()), *self._cards()]
