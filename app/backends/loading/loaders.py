"""From a folder or a Hub repo to a loaded backend. A family's libraries are imported only here, when it loads."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...errors import LabError, ModelError, explain
from ...settings import Settings
from ..base import Backend, Loading
from .checkpoint import ARTHUR_CODE, LAYA, LIGHTDEC, LIGHTDEC_INT8, NLI, Checkpoint, Family, local_checkpoint, recognise

Loader = Callable[[Checkpoint, Settings], Backend]
_LARGE = 20_000_000  # parameters; below this, giving memory back takes longer than it is worth


def load_folder(folder: Path, settings: Settings, loading: Loading) -> Backend:
    return load_repo(str(folder), recognise(folder)[0], settings, loading)


def load_repo(
    repo: str, family: Family, settings: Settings, loading: Loading, revision: str = "", subfolder: str = ""
) -> Backend:
    """`repo` is a Hub repo's name, or a folder that stands in for it."""
    if family is LIGHTDEC and settings.lightdec_variant == "int8":
        subfolder = f"{subfolder}/{LIGHTDEC_INT8}".lstrip("/")
    if (root := Path(repo).expanduser()).is_dir():
        loading.report("Reading its files")
        checkpoint = local_checkpoint(_inside(root, subfolder), family)
        mend = "Copy the checkpoint again"
    else:
        from .hub import hub_checkpoint

        checkpoint = hub_checkpoint(repo, revision, subfolder, family, settings, loading)
        mend = f"Delete the download with `hf cache rm model/{repo}`"
    loading.report("Loading its weights")
    try:
        return loading.on_device(partial(_build, _loader(family, checkpoint), checkpoint, settings))
    except LabError:
        raise
    except ImportError as error:
        raise ModelError(f"It could not be loaded. {explain(error)}", "Install what it needs, then restart.") from error
    except MemoryError:
        raise ModelError("It does not fit in memory.", "Load fewer models, with LOAD_ORDER.") from None
    except Exception as error:
        remedy = f"Its files may be damaged. {mend}, then retry."
        raise ModelError(f"It could not be loaded. {explain(error)}", remedy) from error


def _build(load: Loader, checkpoint: Checkpoint, settings: Settings) -> Backend:
    backend = load(checkpoint, settings)
    if (backend.facts.parameters or 0) > _LARGE:
        from ...engine import release_memory

        release_memory()  # of the makers' copy of the weights, which nothing refers to any more
    return backend


def _inside(root: Path, subfolder: str) -> Path:
    if not (root / subfolder).is_dir():
        raise ModelError(
            f"This checkpoint has no folder {subfolder}.", "Add it, or change the setting that asks for it."
        )
    return root / subfolder


def _loader(family: Family, checkpoint: Checkpoint) -> Loader:
    if family is LAYA:
        from ..families.laya import Laya

        return Laya
    if family is NLI:
        from ..families.nli import Nli

        return Nli
    if family is LIGHTDEC:
        from ..families.lightdec import load_lightdec

        return load_lightdec
    if (checkpoint.folder / ARTHUR_CODE).is_file():
        from ..families.custom_code import load_arthur

        return load_arthur
    from ..families.arthur import load_checkpoint

    return lambda checkpoint, _: load_checkpoint(checkpoint.folder)
