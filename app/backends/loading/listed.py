"""The models that the lab's owner lists in `models.toml`, or names in API_BASE_URL and MODEL_NAME."""

import tomllib
from collections.abc import Iterator
from functools import partial
from urllib.parse import urlsplit

from ...decisions import Json
from ...errors import InputError, ModelError
from ...settings import Settings, is_loopback, secret
from ..base import Backend, Loading, Source
from .checkpoint import FAMILIES
from .entries import SEE_DOCS, Repo, Server, parse_entry
from .loaders import load_repo
from .sources import failing, folder_key, hub_token

_REMOTE_FAMILIES = {"systemone": "System One", "chat": "Chat"}


def listed_sources(settings: Settings) -> list[Source]:
    return [*_from_file(settings), *_from_variables(settings)]


def _from_file(settings: Settings) -> list[Source]:
    file = settings.models_file
    try:
        entries = list(_entries(tomllib.loads(_text(settings)), ()))
    except FileNotFoundError:
        return []
    except (OSError, ValueError, RecursionError, InputError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
        return [_broken("models_toml", file.name, ModelError(f"{file.name} cannot be read: {cause}.", SEE_DOCS))]
    return [_source(name, fields, f"{file.name}, [{name}]", settings) for name, fields in entries]


def _text(settings: Settings) -> str:
    data = settings.models_file.read_bytes()
    from ...datasets import read_text

    return "\n".join(read_text(data, "It").splitlines())


def _entries(table: dict[str, Json], path: tuple[str, ...]) -> Iterator[tuple[str, dict[str, Json]]]:
    """TOML reads the dot in [gpt-4.1] as nesting, so an entry is any table that has values of its own."""
    for name, value in table.items():
        if not isinstance(value, dict):
            raise ValueError(f"{name} must stand under a model's heading, such as [my_model]")
        if value and all(isinstance(inner, dict) for inner in value.values()):
            yield from _entries(value, path if name.lower() == "models" else (*path, name))
        else:
            yield ".".join((*path, name)), value


def _from_variables(settings: Settings) -> list[Source]:
    if not settings.api_base_url:
        return []
    model = settings.model_name.strip()
    variable = "API_KEY" if secret("API_KEY") else ""
    fields = {"type": "chat", "url": settings.api_base_url, "model": model, "name": model, "api_key_env": variable}
    return [_source("chat", fields, "API_BASE_URL", settings)]


def _source(name: str, fields: dict[str, Json], place: str, settings: Settings) -> Source:
    try:
        entry = parse_entry(fields)
    except ModelError as error:
        return _broken(name, place, ModelError(f"{place}: {error}", error.remedy))
    key, shown = folder_key(name), entry.name or name
    if isinstance(entry, Repo):
        family = FAMILIES[entry.type]
        load = partial(load_repo, entry.repo, family, settings, revision=entry.revision, subfolder=entry.subfolder)
        return Source(key, shown, family.name, f"{entry.repo}/{entry.subfolder}".rstrip("/"), load)
    connect = partial(_connect, entry, settings)
    return Source(key, shown, _REMOTE_FAMILIES[entry.type], entry.origin, connect, _warning(entry), remote=True)


def _broken(name: str, origin: str, error: ModelError) -> Source:
    return Source(folder_key(name), name, "Unknown", origin, failing(error))


def _warning(server: Server) -> str:
    parts = urlsplit(server.url)
    if is_loopback(parts.hostname or ""):
        return f"States and questions go to {parts.netloc}. Whether data leaves this machine is up to that server."
    return f"Data leaves this machine: states and questions go to {parts.netloc}."


def _connect(server: Server, settings: Settings, loading: Loading) -> Backend:
    from ..remote.base import SystemOne
    from ..remote.chat import Chat

    key = _key(server, settings)
    loading.report("Connecting")
    if server.type == "chat":
        return Chat(server, key)
    return SystemOne(server.model_copy(update={"model": server.model or "jev-latest"}), key)


def _key(server: Server, settings: Settings) -> str | None:
    hf_token = hub_token(settings)
    if not (variable := server.api_key_env):
        return hf_token if server.is_hugging_face else None
    key = (secret(variable) or "").strip()
    if (variable == "HF_TOKEN" or key == hf_token) and not server.is_hugging_face:
        raise ModelError("HF_TOKEN goes only to Hugging Face.", "Give this server a key of its own.")
    if not key:
        raise ModelError(
            f"Its key should be in {variable}, which is not set.", f"Add {variable}=... to .env, then retry."
        )
    if not (key.isascii() and key.isprintable()):
        raise ModelError(f"{variable} holds characters that a key cannot have.", "Copy the key again.")
    return key
