"""What a model's name means under /v1: one of the lab's models, a policy, or the default."""

from collections.abc import Iterable

from ..errors import LabError, NotFound, unknown
from ..serving import DEFAULT_ALIAS, Policy, PolicyStore
from ..stopping import check_stop
from .context import Context


class NotReady(LabError):
    """The name is right, but nothing can answer to it yet."""


class Served:
    def __init__(self, ctx: Context) -> None:
        self._lab = ctx.lab
        self._policies = PolicyStore(ctx.settings)
        self._default = ctx.settings.default_model.strip().lower()

    def find(self, name: str) -> Policy | str:
        """A policy, or a model's key, with every model that it needs loaded."""
        name = name.strip().lower()
        if name == DEFAULT_ALIAS:
            name = self._default_name()
        if name in self._policies:
            policy = self._policies.get(name)
            self._make_ready(policy.models, wanted=True)
            return policy
        self._make_ready([name], wanted=not self._lab.settings.load_order or name == self._default)
        return name

    def cards(self) -> dict[str, str]:
        """A description for every name that can answer now."""
        cards = {key: card["name"] for key, card in self._lab.status()["models"].items() if card["status"] == "ready"}
        cards |= {policy.name: policy.description for policy in self._policies.readable()}
        default = self._settled_default()
        return {DEFAULT_ALIAS: f"The default, which is {default}."} | cards if default in cards else cards

    def _settled_default(self) -> str:
        """Once every model before it has failed, the first that is ready is the default for good."""
        if not self._default:
            status = self._statuses()
            first = next((key for key in status if status[key] != "error"), "")
            if status.get(first) == "ready":
                self._default = self._default or first
        return self._default

    def _default_name(self) -> str:
        if not (name := self._settled_default()):
            loading = "loading" in self._statuses().values()
            reason = "the models are still loading" if loading else "no model has loaded"
            raise NotReady(f"{DEFAULT_ALIAS} is not known yet, because {reason}.")
        if name not in self._policies and not self._is_model(name):
            raise NotReady(unknown("DEFAULT_MODEL", name, self._names()))
        return name

    def _make_ready(self, keys: Iterable[str], wanted: bool) -> None:
        """A model that is `wanted` loads on its first call, as one trained after the lab started must."""
        for key in keys:
            if not self._is_model(key):
                raise NotFound(unknown("model", key, self._names()))
            card = self._lab.status()["models"][key]
            if card["status"] == "loading":
                raise NotReady(f"{key} is still loading.")
            if card.get("skipped"):
                if not wanted:
                    raise LabError(f"{key} is not loaded, because LOAD_ORDER leaves it out.")
                self._load(key)
            self._lab.require([key])

    def _load(self, key: str) -> None:
        """On a thread of its own, so that the load outlives a caller who gives up."""
        loader = self._lab.schedule([key])
        loader.start()
        while loader.is_alive():
            check_stop()
            loader.join(0.1)

    def _is_model(self, key: str) -> bool:
        if key not in self._lab.order:
            self._lab.refresh()
        return key in self._lab.order

    def _statuses(self) -> dict[str, str]:
        return {key: card["status"] for key, card in self._lab.status()["models"].items()}

    def _names(self) -> list[str]:
        return [*self._policies.names(), *self._lab.order]
