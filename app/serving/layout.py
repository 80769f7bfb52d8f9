"""A policy's folder: a JSON file for every version, copies of models, and a file of its state.

Every served call looks its policy up, so reading is cached until the files change.
"""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, PositiveInt

from ..analysis.certificate import NamedQuestion
from ..backends.loading.pins import Pin
from ..decisions import read_json
from ..decisions.shapes import parse_as
from ..errors import InputError, quoted
from .copies import copy_folder
from .policy import FORMAT, Alarm, Keeping, Policy

PREFIX = "policy-"  # Windows reserves file names such as con and aux
_STATE = "state.json"
_FILLED_IN = ("keeping", "alarm", "copies", "other_questions")


class State(BaseModel):
    """What can change about a policy without a new version."""

    version: PositiveInt  # in use
    keeping: Keeping | None = None  # None for a policy from before there were audits, which keeps no text
    alarms: dict[int, Alarm] = {}  # by the version that it stops
    resumed: dict[int, float] = {}  # by version, when its alarm last started afresh
    copied: list[str] = []  # the names of the folders that hold copies of models


class Places(NamedTuple):
    folder: Path
    state: Path
    format_1_file: Path  # until it has been upgraded


@lru_cache(maxsize=256)
def places(root: Path, name: str) -> Places:
    return Places(folder := root / f"{PREFIX}{name}.d", folder / _STATE, root / f"{PREFIX}{name}.json")


@lru_cache(maxsize=256)
def version_file(folder: Path, version: int) -> Path:
    return folder / f"{version}.json"


def versions_in(folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in folder.glob("*.json") if path.stem.isdecimal())


@lru_cache(maxsize=256)
def parse_state_file(text: bytes) -> State:
    return parse_as(State, read_json(text, f"Its {_STATE}"))


def load_policy(found: Places, name: str, version: int | None) -> Policy:
    """The version, or else the one in use, with what its state and the other versions add to it."""
    state_text = found.state.read_bytes()
    path = version_file(found.folder, version or parse_state_file(state_text).version)
    status = path.stat()
    return _policy(path, name, (status.st_ino, status.st_mtime_ns, status.st_size), state_text)


@lru_cache(maxsize=128)
def _policy(path: Path, name: str, _stamp: tuple[int, ...], state_text: bytes) -> Policy:
    policy, state, folder = read_version(path, name, FORMAT), parse_state_file(state_text), path.parent
    copies = {key: Pin(key, identity, copy_folder(folder, identity)) for key, identity in policy.models.items()}
    policy.copies = {key: pin for key, pin in copies.items() if pin.folder and pin.folder.name in state.copied}
    policy.keeping, policy.alarm = state.keeping or Keeping(), state.alarms.get(policy.version)
    others = (version_file(folder, version) for version in versions_in(folder) if version != policy.version)
    policy.other_questions = [question for other in others for question in _questions(other, name)]
    return policy


def _questions(path: Path, name: str) -> list[NamedQuestion]:
    try:
        return [rule.questions[0] for rule in read_version(path, name, FORMAT).rules if rule.scope == "question"]
    except (InputError, OSError):
        return []


def read_version(path: Path, name: str, expected_format: int) -> Policy:
    version = int(path.stem) if expected_format > 1 else 1
    return parse_policy(path.read_bytes(), expected_format, name=name, version=version)


def parse_policy(text: bytes, expected_format: int = FORMAT, **known: object) -> Policy:
    fields = read_json(text, "Its file")
    if not isinstance(fields, dict):
        raise InputError("Its file is not a JSON object.")
    if fields.get("format") != expected_format:
        raise InputError(
            f"Its format is {quoted(fields.get('format'))}, where this DecisionLab reads {expected_format}."
        )
    return parse_as(Policy, {name: value for name, value in fields.items() if name not in _FILLED_IN} | known)
