"""From a Hub repo's name, or a folder that stands in for it, to files on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import LabError, ModelError, explain
from ...settings import Settings
from ..base import Loading
from .checkpoint import Checkpoint, Family, local_checkpoint


def locate(
    repo: str, family: Family, settings: Settings, loading: Loading, revision: str = "", subfolder: str = ""
) -> Checkpoint:
    if (root := Path(repo).expanduser()).is_dir():
        loading.report("Reading its files")
        return local_checkpoint(_inside(root, subfolder), family)
    if root.is_absolute():
        raise ModelError(f"There is no folder {repo}.", "Check the path, or put the folder back.")
    from .hub import hub_checkpoint

    return hub_checkpoint(repo, revision, subfolder, family, settings, loading)


def _inside(root: Path, subfolder: str) -> Path:
    if not (root / subfolder).is_dir():
        raise ModelError(
            f"This checkpoint has no folder {subfolder}.", "Add it, or change the setting that asks for it."
        )
    return root / subfolder


@contextmanager
def explaining_failure(repo: str) -> Iterator[None]:
    """Whatever a library raises while it reads the files becomes a `ModelError` with a remedy."""
    try:
        yield
    except LabError:
        raise
    except ImportError as error:
        raise ModelError(f"It could not be loaded. {explain(error)}", "Install what it needs, then restart.") from error
    except MemoryError:
        raise ModelError("It does not fit in memory.", "Load fewer models, with LOAD_ORDER.") from None
    except Exception as error:
        is_folder = Path(repo).expanduser().is_dir()
        mend = "Copy the checkpoint again" if is_folder else f"Delete the download with `hf cache rm model/{repo}`"
        remedy = f"Its files may be damaged. {mend}, then retry."
        raise ModelError(f"It could not be loaded. {explain(error)}", remedy) from error
