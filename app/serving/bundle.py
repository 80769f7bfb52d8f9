"""A policy as one file for another lab: a zip archive of its version in use and of its copies of trained models.

An imported file is untrusted. Only members with the expected names are read, and they are JSON and safetensors.
"""

import io
import json
import re
import tempfile
import zipfile
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from pydantic import BaseModel

from ..backends.loading.checkpoint import EMBED_TYPE, ENCODER, files_revision
from ..backends.loading.discovery import discover
from ..datasets.files import MAX_BYTES
from ..decisions import Json, read_json
from ..decisions.shapes import parse_as
from ..errors import InputError, LabError, TooLarge, explain, quoted
from ..settings import Settings
from .copies import FILES, holds
from .layout import parse_policy
from .policy import Alarm, Policy
from .store import PolicyStore, check_name, policy_name

FORMAT = 1
SUFFIX = ".policy.zip"
_MAX_JSON_BYTES = 16 * 2**20
_MANIFEST, _POLICY, _CONFIG = "manifest.json", "policy.json", FILES[0]
_HUB_REPO = re.compile(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", re.ASCII)


class _Manifest(BaseModel):
    format: int
    models: list[str] = []  # the key of the model in models/0, models/1 and so on
    alarm: Alarm | None = None


def export_policy(policy: Policy, file: BinaryIO) -> None:
    """It holds no text of any call. An alarm goes with it."""
    for key, pin in policy.copies.items():
        if not (pin.folder and holds(pin.folder, pin.identity)):
            raise LabError(f"{policy.name} cannot be exported, because its copy of {key} is damaged.")
    manifest = _Manifest(format=FORMAT, models=list(policy.copies), alarm=policy.alarm)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
        archive.writestr(_POLICY, policy.file())
        for number, folder in enumerate(pin.folder for pin in policy.copies.values() if pin.folder):
            config = json.loads((folder / _CONFIG).read_bytes())
            if (encoder := _encoder(config)) and not _is_on_hub(encoder):
                encoder["repo"] = PureWindowsPath(encoder["repo"]).name  # a path means nothing elsewhere
            archive.writestr(f"models/{number}/{_CONFIG}", json.dumps(config, indent=2))
            archive.write(folder / FILES[1], f"models/{number}/{FILES[1]}")


def import_bundle(
    policies: PolicyStore,
    data: bytes,
    name: str = "",
    replace: bool = False,
    audit_rate: float | None = None,
    audit_days: float | None = None,
) -> Policy:
    """As the next version of `name`, or of the name that it had. What is kept of its calls is up to this lab."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            policy, manifest, models = _unpack(zipfile.ZipFile(io.BytesIO(data)), Path(scratch), policies.settings)
        except TooLarge:
            raise
        except Exception as error:  # a damaged archive or checkpoint raises many kinds
            raise InputError(f"The file cannot be imported as a policy. {explain(error)}") from None
        policy.name = policy_name(name.strip() or policy.name)
        check_name(policies.settings, policy.name)
        keeping = policies.keeping_for(policy.name, audit_rate, audit_days)
        policy.alarm = manifest.alarm and manifest.alarm.model_copy(update={"told": True})
        return policies.save(policy, replace, keeping, models)


def _unpack(archive: zipfile.ZipFile, scratch: Path, settings: Settings) -> tuple[Policy, _Manifest, dict[str, Path]]:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise TooLarge(f"The file unpacks to more than {MAX_BYTES >> 20} MB, which no policy does.")
    manifest = parse_as(_Manifest, read_json(_member(archive, _MANIFEST), _MANIFEST))
    if manifest.format != FORMAT:
        raise InputError(f"Its format is {manifest.format}, where this DecisionLab reads {FORMAT}.")
    policy = parse_policy(_member(archive, _POLICY))
    if len(set(manifest.models) & policy.models.keys()) != len(manifest.models):
        raise InputError("Its models are not those of its policy.")
    if odd := [key for key in policy.models if not re.fullmatch(r"[\w.:-]{1,200}", key)]:
        raise InputError(f"{quoted(odd[0])} cannot be the key of a model.")
    models = {key: scratch / str(number) for number, key in enumerate(manifest.models)}
    for key, folder in models.items():
        folder.mkdir()
        config = read_json(_member(archive, f"models/{folder.name}/{_CONFIG}"), _CONFIG)
        if (encoder := _encoder(config)) and not _is_on_hub(encoder):
            encoder |= {"repo": _local_encoder(settings, encoder), "commit": ""}
        (folder / _CONFIG).write_text(json.dumps(config), encoding="utf-8")
        (folder / FILES[1]).write_bytes(_member(archive, f"models/{folder.name}/{FILES[1]}"))
        if not holds(folder, policy.models[key]):
            raise InputError(f"Its copy of {key} is not the model that was certified.")
    return policy, manifest, models


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise InputError(f"It has no {name}.")
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack without a limit
        raise InputError(f"Its {name} is compressed in another way than the lab's.")
    if name.endswith(".json") and member.file_size > _MAX_JSON_BYTES:
        raise TooLarge(f"The file's {name} holds more than {_MAX_JSON_BYTES >> 20} MB, which no policy's does.")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _encoder(config: Json) -> dict[str, str] | None:
    return config["encoder"] if config.get("model_type") == EMBED_TYPE else None


def _is_on_hub(encoder: dict[str, str]) -> bool:
    pinned = re.fullmatch("[0-9a-f]{40}", encoder.get("commit", "")) and encoder.get("revision")
    return bool(pinned and _HUB_REPO.fullmatch(encoder["repo"]))


def _local_encoder(settings: Settings, encoder: dict[str, str]) -> str:
    """The file's own path is never followed: the encoder must be among this lab's models."""
    for folder in (source.folder for source in discover(settings) if source.family == ENCODER.name):
        if folder and files_revision(folder, ENCODER) == encoder.get("revision"):
            return str(folder.resolve())
    raise InputError(f"It needs the encoder {quoted(encoder['repo'])}. Copy that folder into the models folder first.")
