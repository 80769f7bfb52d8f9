"""Policies on disk, one JSON file each. They are read afresh when they change, so a running lab needs no restart."""

import os
import re
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..decisions import read_json
from ..decisions.shapes import parse_as
from ..errors import InputError, LabError, NotFound, quoted, unknown
from ..settings import Settings
from .policy import FORMAT, Policy

DEFAULT_ALIAS = "jev-latest"
_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,59}")
_PREFIX = "policy-"  # Windows reserves file names such as con and aux


def policy_name(text: str) -> str:
    name = "-".join(text.lower().split())
    if not _NAME.fullmatch(name):
        message = f"{quoted(text)} cannot name a policy. Use up to 60 letters (a to z), digits, - and _."
        raise InputError(message, ("name",))
    if name == DEFAULT_ALIAS:
        raise InputError(f"{name} is the default model's alias. To point it at a policy, set DEFAULT_MODEL.", ("name",))
    return name


class PolicyStore:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.dlab_data / "policies"

    def _path(self, name: str) -> Path:
        return self._folder / f"{_PREFIX}{name}.json"

    def __contains__(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name)) and self._path(name).is_file()

    def names(self) -> list[str]:
        return sorted(path.stem.removeprefix(_PREFIX) for path in self._folder.glob(f"{_PREFIX}*.json"))

    def _existing(self, name: str) -> Path:
        if name not in self:
            raise NotFound(unknown("policy", name, self.names()))
        return self._path(name)

    def get(self, name: str) -> Policy:
        path = self._existing(name)
        try:
            status = path.stat()
            return _read(path, name, (status.st_ino, status.st_mtime_ns, status.st_size))
        except (InputError, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise LabError(f"The policy {name} cannot be read, so deploy it again. {reason}") from None

    def readable(self) -> list[Policy]:
        """A damaged file spoils only its own policy."""
        policies = []
        for name in self.names():
            with suppress(LabError):
                policies.append(self.get(name))
        return policies

    def save(self, policy: Policy, replace: bool = False) -> None:
        if policy.name in self and not replace:
            raise InputError(f"A policy named {policy.name} exists. Choose another name, or replace it.", ("name",))
        try:
            self._write(self._path(policy.name), policy.model_dump_json(indent=2))
        except OSError as error:
            raise LabError(f"The policy cannot be saved in {self._folder}: {error.strerror}.") from None

    def _write(self, path: Path, text: str) -> None:
        """A caller sees the old policy or the new one, never a part."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self._folder) as scratch:
            draft = Path(scratch, path.name)
            with draft.open("w", encoding="utf-8") as file:
                print(text, file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(path)

    def delete(self, name: str) -> None:
        self._existing(name).unlink(missing_ok=True)


@lru_cache(maxsize=64)
def _read(path: Path, name: str, _version: tuple[int, ...]) -> Policy:
    fields = read_json(path.read_bytes(), "Its file")
    if isinstance(fields, dict) and fields.get("format") != FORMAT:
        raise InputError(f"Its format is {quoted(fields.get('format'))}, and this DecisionLab reads {FORMAT}.")
    return parse_as(Policy, fields).model_copy(update={"name": name})
