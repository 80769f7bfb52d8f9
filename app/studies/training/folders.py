"""Saving a trained model as a folder that the lab finds.

folder = free_folder(lab, "tickets")
key = save_model(lab, model, folder)
"""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ...backends.loading.discovery import folder_key
from ...backends.training import CONFIG, WEIGHTS, TrainedModel
from ...decisions import Json
from ...errors import InputError
from ...lab import Lab
from ...version import VERSION


def free_folder(lab: Lab, name: str) -> Path:
    """In the lab's own folder for trained models, named `name`, with a number if that is taken."""
    lab.refresh()
    stem = folder_key(name[:60])
    folders = (lab.settings.trained_dir / (f"{stem}_{number}" if number > 1 else stem) for number in count(1))
    return next(folder for folder in folders if folder.name not in lab.order and not folder.exists())


def check_folder(lab: Lab, folder: Path) -> None:
    """Finds out before the work, and not after it, whether a model can be saved there."""
    _refuse_if_there(folder)
    lab.refresh()
    if (key := _key(lab, folder)) in lab.order:
        raise InputError(f"The lab already has a model with the key {key}. Choose another name.", ("name",))
    with _scratch_beside(folder):
        pass


def save_model(lab: Lab, model: TrainedModel, folder: Path, record: Mapping[str, Json] | None = None) -> str | None:
    """The folder appears whole or not at all. Returns the model's key, or None if the lab does not look there."""
    config = json.dumps(model.config | {"training": {**(record or {}), "lab": VERSION}}, indent=2, ensure_ascii=False)
    with _scratch_beside(folder) as scratch:
        for name, content in {CONFIG: f"{config}\n".encode(), WEIGHTS: model.weights}.items():
            with (scratch / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        _refuse_if_there(folder)
        if folder.exists():
            folder.rmdir()
        scratch.rename(folder)
    lab.refresh()
    return _key(lab, folder)


def training_records(lab: Lab) -> Iterator[tuple[str, dict[str, Json]]]:
    """The key and the `record` of each model in the lab's own folder for trained models."""
    for config in sorted(lab.settings.trained_dir.glob(f"[!.]*/{CONFIG}")):
        try:
            yield folder_key(config.parent.name), dict(json.loads(config.read_bytes())["training"])
        except (OSError, ValueError, KeyError, TypeError):
            continue


def _key(lab: Lab, folder: Path) -> str | None:
    homes = lab.settings.models_dir.resolve(), lab.settings.trained_dir.resolve()
    is_found = folder.resolve().parent in homes and not folder.name.startswith((".", "__"))
    return folder_key(folder.name) if is_found else None


def _refuse_if_there(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and training never overwrites. Choose another name.", ("name",))


@contextmanager
def _scratch_beside(folder: Path) -> Iterator[Path]:
    """A hidden folder, which the lab never takes for a model."""
    scratch = folder.resolve().parent / f".training-{secrets.token_hex(4)}"
    try:
        scratch.mkdir(parents=True)
        yield scratch
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
