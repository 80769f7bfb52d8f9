"""Which models the lab knows of, in comparison order. Looking is cheap, and no file or folder can make it fail."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from ...errors import ModelError
from ...settings import Settings
from ..base import Backend, Loading, Source
from .checkpoint import ARTHUR, ARTHUR_CODE, ENCODER, ENGLISH_ENCODER, LAYA, LIGHTDEC, NLI, Family, recognise
from .listed import listed_sources
from .loaders import load_folder, load_repo
from .sources import failing, folder_key

__all__ = ["discover", "folder_key"]

NLI_BASE = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
NLI_XSMALL = "cross-encoder/nli-deberta-v3-xsmall"
PUBLISHED_ARTHUR = Settings.model_fields["lightdec_arthur_repo"].default
_NOT_MODELS = re.compile(r"\..*|__\w+|lost\+found", re.DOTALL)


def discover(settings: Settings) -> list[Source]:
    sources: dict[str, Source] = {}
    for source in (*_built_in(settings), *listed_sources(settings), *_local(settings)):
        if holder := sources.get(source.key):
            spare = next(key for n in count(2) if (key := f"{source.key}_{n}") not in sources)
            taken = ModelError(f"Its key, {source.key}, is taken by {holder.name}.", "Give it another name.")
            source = replace(source, key=spare, load=failing(taken))
        sources[source.key] = source
    return list(sources.values())


def _built_in(settings: Settings) -> list[Source]:
    def hub(key: str, name: str, family: Family, repo: str, note: str = "") -> Source:
        return Source(key, name, family.name, repo, partial(load_repo, repo, family, settings), note)

    arthur = hub("lightdec_arthur", "LightDec_Arthur", ARTHUR, settings.lightdec_arthur_repo)
    laya = hub("laya", "Laya", LAYA, settings.laya_repo)
    prototype = "Its makers call it a research prototype."
    return [
        replace(arthur, load=partial(_load_published_arthur, arthur)) if arthur.origin == PUBLISHED_ARTHUR else arthur,
        hub("lightdec_v2", "LightDec_V2", LIGHTDEC, settings.lightdec_v2_repo),
        hub("reflux_laya", "Enterprise Reflux Laya V2.1", LAYA, settings.reflux_laya_repo, prototype),
        replace(laya, load=partial(_load_laya, settings)),
        hub("nli_base", "Zero-shot NLI base", NLI, NLI_BASE, "The baseline that a decision model has to beat."),
        hub("nli_xsmall", "Zero-shot NLI xsmall", NLI, NLI_XSMALL),
        hub(
            "embed",
            "Zero-shot embed",
            ENCODER,
            ENGLISH_ENCODER,
            "Compares a state with the options. Train it for more.",
        ),
    ]


def _load_published_arthur(source: Source, loading: Loading) -> Backend:
    try:
        return source.load(loading)
    except ModelError as error:
        raise ModelError(
            f"Its network is not public, so its weights alone cannot run. {error}",
            f"Put its config.json and model.safetensors in a new folder under the models folder, with its network as "
            f"{ARTHUR_CODE}. Or train the lab's own Arthur with `decisionlab train`.",
        ) from None


def _load_laya(settings: Settings, loading: Loading) -> Backend:
    try:
        return load_repo(settings.laya_repo, LAYA, settings, loading)
    except ModelError as error:
        if not (fallback := settings.laya_fallback_repo):
            raise
        first = error
    try:
        backend = load_repo(fallback, LAYA, settings, loading)
    except ModelError as second:
        raise ModelError(f"{first} The fallback failed too: {second}", first.remedy) from None
    note = f"This is the fallback, {fallback}. {first} {backend.facts.engine_note}"
    backend.facts = replace(backend.facts, engine_note=note.strip())
    return backend


def _local(settings: Settings) -> Iterator[Source]:
    for root in dict.fromkeys([settings.models_dir.absolute(), settings.trained_dir.absolute()]):
        try:
            folders = sorted(path for path in root.iterdir() if not _NOT_MODELS.fullmatch(path.name) and path.is_dir())
        except FileNotFoundError:
            continue
        except OSError as error:
            unreadable = ModelError(
                f"{root} cannot be read: {error.strerror}.", "Check MODELS_DIR and its permissions."
            )
            yield Source("models_dir", "The models folder", "Unknown", root.name, failing(unreadable))
        else:
            yield from (_folder_source(folder, settings) for folder in folders)


def _folder_source(folder: Path, settings: Settings) -> Source:
    try:
        family = recognise(folder).name
    except (ModelError, OSError):  # loading looks again, and says what is wrong
        family = "Unknown"
    name, load = _printable(folder.name), partial(load_folder, folder, settings)
    return Source(folder_key(folder.name), name, family, name, load, folder=folder)


def _printable(name: str) -> str:
    """A file system can hold names that are not valid Unicode."""
    return name.encode(errors="replace").decode()[:120]
