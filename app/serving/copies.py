"""A policy's own copies of the models that the lab trained, so that it outlives their folders."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..backends.loading.checkpoint import ARTHUR, ARTHUR_CODE, EMBED, recognise
from ..backends.loading.discovery import discover
from ..decisions.keys import parent_key
from ..errors import ModelError
from ..settings import Settings

FILES = EMBED.required  # an Arthur has the same two. Neither is code
TRAINED_FAMILIES = (ARTHUR.name, EMBED.name)


def copy_folder(policy_folder: Path, identity: Mapping[str, str]) -> Path:
    """Versions with the same model share its copy."""
    return policy_folder / "models" / hashlib.sha256(identity.get("revision", "").encode()).hexdigest()[:16]


def trained_folders(settings: Settings, keys: Iterable[str]) -> dict[str, Path]:
    """The folders of those of these models that are of the lab's own families."""
    found = ((source.key, source.folder) for source in discover(settings) if source.family in TRAINED_FAMILIES)
    folders = {key: folder for key, folder in found if folder and not (folder / ARTHUR_CODE).exists()}
    return {key: folders[parent_key(key)] for key in keys if parent_key(key) in folders}


def revision_of(folder: Path) -> str:
    """Reads the whole checkpoint, so a damaged one raises."""
    if (family := recognise(folder)) is EMBED:
        from ..backends.families.embed.checkpoint import read_checkpoint

        return read_checkpoint(folder).revision
    if family is ARTHUR:
        from ..backends.families.arthur import checkpoint

        return checkpoint.read_checkpoint(folder)[1]
    raise ModelError("It is not a model that the lab trained.")


def holds(folder: Path, identity: Mapping[str, str]) -> bool:
    try:
        return revision_of(folder) == identity.get("revision")
    except (ModelError, OSError):
        return False


def keep_copy(source: Path, target: Path, identity: Mapping[str, str]) -> bool:
    """Whether `target` now holds the model. It appears whole or not at all, and replaces a damaged copy."""
    if holds(target, identity):
        return True
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        (draft := Path(scratch, "model")).mkdir()
        for name in FILES:
            with (source / name).open("rb") as original, (draft / name).open("wb") as copy:
                shutil.copyfileobj(original, copy)
                copy.flush()
                os.fsync(copy.fileno())
        if not holds(draft, identity):
            return False
        shutil.rmtree(target, ignore_errors=True)
        draft.rename(target)
    return True
