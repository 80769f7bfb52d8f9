"""From a folder or a Hub repo to a loaded backend. A family's libraries are imported only here, when it loads."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...process import importing_libraries
from ...settings import Settings
from ..base import Backend, Loading
from .checkpoint import (
    ARTHUR,
    ARTHUR_CODE,
    EMBED,
    ENCODER,
    LAYA,
    LIGHTDEC,
    LIGHTDEC_INT8,
    NLI,
    Checkpoint,
    Family,
    recognise,
)
from .locate import explaining_failure, locate

Loader = Callable[[Checkpoint, Settings], Backend]
_LARGE = 20_000_000  # parameters; below this, giving memory back takes longer than it is worth


def load_folder(folder: Path, settings: Settings, loading: Loading) -> Backend:
    return load_repo(str(folder), recognise(folder), settings, loading)


def load_repo(
    repo: str, family: Family, settings: Settings, loading: Loading, revision: str = "", subfolder: str = ""
) -> Backend:
    """`repo` is a Hub repo's name, or a folder that stands in for it."""
    if family is LIGHTDEC and settings.lightdec_variant == "int8":
        subfolder = f"{subfolder}/{LIGHTDEC_INT8}".lstrip("/")
    checkpoint = locate(repo, family, settings, loading, revision, subfolder)
    loading.report("Loading its weights")
    with explaining_failure(repo):
        backend = _load(repo, family, checkpoint, settings, loading)
    backend.facts = replace(backend.facts, former_revisions=checkpoint.former_revisions)
    return backend


def _load(repo: str, family: Family, checkpoint: Checkpoint, settings: Settings, loading: Loading) -> Backend:
    """The lab's own families load outside the device lock, so that a policy never waits behind a large model."""
    if family is ARTHUR and not (checkpoint.folder / ARTHUR_CODE).is_file():
        from ..families.arthur import load_checkpoint

        return load_checkpoint(checkpoint.folder)
    if family in (EMBED, ENCODER):
        with importing_libraries():
            from ..families.embed import network  # noqa: F401  # torch, which the encoder would import later
            from ..families.embed.backend import load_embed, load_trained
            from ..families.embed.encoder import open_encoder

        if family is EMBED:
            return load_trained(checkpoint.folder, settings, loading)
        return load_embed(partial(open_encoder, repo, checkpoint), settings)
    return loading.on_device(partial(_build, _loader(family), checkpoint, settings))


def _build(load: Loader, checkpoint: Checkpoint, settings: Settings) -> Backend:
    backend = load(checkpoint, settings)
    if (backend.facts.parameters or 0) > _LARGE:
        from ...engine import release_memory

        release_memory()  # of the makers' copy of the weights, which nothing refers to any more
    return backend


@importing_libraries()
def _loader(family: Family) -> Loader:
    if family is LAYA:
        from ..families.laya import Laya

        return Laya
    if family is NLI:
        from ..families.nli import Nli

        return Nli
    if family is LIGHTDEC:
        from ..families.lightdec import load_lightdec

        return load_lightdec
    from ..families.custom_code import load_arthur

    return load_arthur
