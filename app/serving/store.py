"""Policies on disk: a folder each, with a JSON file for every version and a file that names the one in use.

They are read afresh when they change, so a running lab needs no restart.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from ..decisions import read_json
from ..decisions.shapes import parse_as
from ..errors import InputError, LabError, NotFound, quoted, unknown
from ..files import atomic_write
from ..settings import Settings
from .policy import FORMAT, Policy
from .upgrade import upgraded

DEFAULT_ALIAS = "jev-latest"
_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,59}")
_PREFIX = "policy-"  # Windows reserves file names such as con and aux
_CURRENT = "current"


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
        self._settings = settings
        self._root = settings.dlab_data / "policies"
        self._unsaved: dict[str, Policy] = {}  # upgraded in memory, where the folder cannot be written to

    def folder(self, name: str) -> Path:
        return self._root / f"{_PREFIX}{name}.d"

    def _format_1_file(self, name: str) -> Path:
        return self._root / f"{_PREFIX}{name}.json"

    def __contains__(self, name: str) -> bool:
        if not _NAME.fullmatch(name):
            return False
        return (self.folder(name) / _CURRENT).is_file() or self._format_1_file(name).is_file()

    def names(self) -> list[str]:
        found = {path.stem.removeprefix(_PREFIX) for path in self._root.glob(f"{_PREFIX}*")}
        return sorted(name for name in found if name in self)

    def versions(self, name: str) -> list[int]:
        """Oldest first."""
        return sorted(int(path.stem) for path in self.folder(name).glob("*.json") if path.stem.isdecimal())

    def get(self, name: str, version: int | None = None) -> Policy:
        """The version in use, or the one that is named."""
        self._require(name)
        try:
            if self._format_1_file(name).exists() and (unsaved := self._upgrade(name)):
                return unsaved
            if version is not None and version not in self.versions(name):
                raise NotFound(f"The policy {name} has no version {version}.")
            version = version or int((self.folder(name) / _CURRENT).read_bytes())
            return _read(self.folder(name) / f"{version}.json", name, version, FORMAT)
        except NotFound:
            raise
        except (InputError, OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise LabError(f"The policy {name} cannot be read, so deploy it again. {reason}") from None

    def readable(self) -> list[Policy]:
        """A damaged file spoils only its own policy."""
        policies = []
        for name in self.names():
            with suppress(LabError):
                policies.append(self.get(name))
        return policies

    def save(self, policy: Policy, replace: bool = False) -> Policy:
        """Add the policy as its name's next version, and put that in use. Earlier versions stay."""
        if policy.name in self and replace:
            with suppress(LabError):
                self.get(policy.name)  # one of format 1 becomes the version before
        with self._changing():
            if policy.name in self and not replace:
                message = f"A policy named {policy.name} exists. Choose another name, or replace it."
                raise InputError(message, ("name",))
            return self._add(policy)

    def use(self, name: str, version: int) -> Policy:
        """Serve another of the policy's versions."""
        policy = self.get(name, version)
        with self._changing():
            self._point_at(name, version)
        return policy

    def delete(self, name: str) -> None:
        """With all its versions."""
        self._require(name)
        with self._changing():
            self._format_1_file(name).unlink(missing_ok=True)
            (self.folder(name) / _CURRENT).unlink(missing_ok=True)
            shutil.rmtree(self.folder(name), ignore_errors=True)

    def _require(self, name: str) -> None:
        if name not in self:
            raise NotFound(unknown("policy", name, self.names()))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            with FileLock(self._root / ".lock"):
                yield
        except OSError as error:
            raise LabError(f"The policies in {self._root} cannot be changed: {error.strerror}.") from None

    def _add(self, policy: Policy) -> Policy:
        folder, version = self.folder(policy.name), max(self.versions(policy.name), default=0) + 1
        policy = policy.model_copy(update={"version": version})
        folder.mkdir(exist_ok=True)
        with atomic_write(folder / f"{version}.json") as file:
            file.write(policy.model_dump_json(indent=2, exclude={"description"}).encode())
        self._point_at(policy.name, version)
        with suppress(FileNotFoundError):
            self._format_1_file(policy.name).replace(folder / "format-1.json")
        return policy

    def _point_at(self, name: str, version: int) -> None:
        with atomic_write(self.folder(name) / _CURRENT) as file:
            file.write(b"%d\n" % version)

    def _upgrade(self, name: str) -> Policy | None:
        """Turn a file of format 1 into a version. Returns the policy only if it could not be saved."""
        if name not in self._unsaved:
            with suppress(FileNotFoundError):  # another process has just upgraded it
                policy = upgraded(_read(self._format_1_file(name), name, 1, 1), self._settings)
                try:
                    with self._changing():
                        if self._format_1_file(name).exists():
                            self._add(policy)
                except LabError:
                    self._unsaved[name] = policy
        return self._unsaved.get(name)


def _read(path: Path, name: str, version: int, expected_format: int) -> Policy:
    status = path.stat()
    return _parsed(path, name, version, expected_format, (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=64)
def _parsed(path: Path, name: str, version: int, expected_format: int, _stamp: tuple[int, ...]) -> Policy:
    fields = read_json(path.read_bytes(), "Its file")
    if not isinstance(fields, dict):
        raise InputError("Its file is not a JSON object.")
    if fields.get("format") != expected_format:
        raise InputError(
            f"Its format is {quoted(fields.get('format'))}, where this DecisionLab reads {expected_format}."
        )
    return parse_as(Policy, fields | {"name": name, "version": version})
