"""Deleting a model or a run, once what depends on it has been named."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...backends.loading.checkpoint import read_config
from ...backends.loading.discovery import discover
from ...decisions.keys import parent_key
from ...errors import InputError, LabError, ModelError, NotFound, unknown
from ...lab import Lab
from ...serving import Policy, PolicyStore
from ...serving.copies import FILES
from ...settings import Settings
from ...store import Store


def run_dependents(settings: Settings, run_id: str) -> list[str]:
    """A sentence for each."""
    lose = "was certified on it. It keeps answering, but loses its report and the rows that would teach its renewal."
    return [f"{_named(policy)} {lose}" for policy in _all_versions(settings) if policy.run_id == run_id]


def deletable_models(settings: Settings) -> list[str]:
    return [source.key for source in discover(settings) if source.folder]


def model_dependents(settings: Settings, store: Store, key: str) -> list[str]:
    """A sentence for each. A policy that has its own copy does not depend on it."""
    folder, found = _folder(settings, key), []
    for policy in _all_versions(settings):
        copies = [pin.folder for pin in policy.copies.values()]
        if key in map(parent_key, policy.models.keys() - policy.copies.keys()) or any(
            _encodes_with(copy, folder) for copy in copies
        ):
            found.append(f"{_named(policy)} needs it, and would stop answering.")
    trained = (source.key for source in discover(settings) if _encodes_with(source.folder, folder))
    found += (f"The model {other} uses it as its encoder, and would no longer load." for other in trained)
    runs = (run for run in store.list() if key in map(parent_key, run.models))
    found += (f"Run {run.id} ({run.title}) used it. Its report stays, but it cannot ask it again." for run in runs)
    if settings.default_model.strip().lower() == key or key in settings.load_order:
        found.append("The settings name it (DEFAULT_MODEL, LOAD_ORDER), and must be changed too.")
    return found


def delete_run(settings: Settings, store: Store, run_id: str, force: bool = False) -> None:
    _refuse_unless(force, f"run {run_id}", run_dependents(settings, run_id))
    store.delete(run_id)


def delete_model(lab: Lab, store: Store, key: str, force: bool = False) -> None:
    """Its folder. Of a folder that is a link, only the link goes."""
    _refuse_unless(force, key, model_dependents(lab.settings, store, key))
    folder = _folder(lab.settings, key)
    try:
        # Hidden first, so that a half-deleted folder is never taken for a model.
        hidden = folder.rename(folder.with_name(f".deleting-{secrets.token_hex(4)}"))
        hidden.unlink() if hidden.is_symlink() else shutil.rmtree(hidden)
    except OSError as error:
        raise LabError(f"{folder} cannot be deleted: {error.strerror}.") from None
    finally:
        lab.refresh()


def _refuse_unless(force: bool, what: str, dependents: list[str]) -> None:
    if dependents and not force:
        lines = "".join(f"\n  {each}" for each in dependents)
        raise LabError(f"Nothing was deleted, because these depend on {what}:{lines}\nDelete it anyway (--force).")


def _folder(settings: Settings, key: str) -> Path:
    sources = {source.key: source for source in discover(settings)}
    if key not in sources:
        raise NotFound(unknown("model", key, sources))
    if not (folder := sources[key].folder):
        raise InputError(f"{key} is built in or listed in models.toml, so it has no folder that the lab could delete.")
    return folder


def _encodes_with(model: Path | None, encoder: Path) -> bool:
    with suppress(ModelError, KeyError, TypeError):
        return model is not None and read_config(model / FILES[0])["encoder"]["repo"] == str(encoder.resolve())
    return False


def _all_versions(settings: Settings) -> Iterator[Policy]:
    policies = PolicyStore(settings)
    return (policy for name in policies.names() for policy in policies.readable_versions(name))


def _named(policy: Policy) -> str:
    return f"Version {policy.version} of the policy {policy.name}"
