"""Deploying, finding and changing policies.

They are read afresh when they change, so a running lab needs no restart, and every process obeys an alarm.
"""

import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ..backends.loading.discovery import discover
from ..errors import InputError, LabError, NotFound, quoted, unknown
from ..files import atomic_write
from ..settings import Settings
from .copies import copy_folder, keep_copy, trained_folders
from .layout import PREFIX, State, load_policy, parse_state_file, places, read_version, version_file, versions_in
from .policy import FORMAT, MOST_DAYS, Alarm, Keeping, Policy
from .upgrade import upgraded

DEFAULT_ALIAS = "jev-latest"
_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,59}")


def policy_name(text: str) -> str:
    name = "-".join(text.lower().split())
    if not _NAME.fullmatch(name):
        message = f"{quoted(text)} cannot name a policy. Use up to 60 letters (a to z), digits, - and _."
        raise InputError(message, ("name",))
    if name == DEFAULT_ALIAS:
        raise InputError(f"{name} is the default model's alias. To point it at a policy, set DEFAULT_MODEL.", ("name",))
    return name


def check_name(settings: Settings, name: str) -> None:
    if name in {source.key for source in discover(settings)}:
        raise InputError(f"{name} is the key of a model. Give the policy another name.", ("name",))


class PolicyStore:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.root = settings.dlab_data / "policies"
        self._unsaved: dict[str, Policy] = {}  # upgraded in memory, where the folder cannot be written to

    @property
    def read_only(self) -> bool:
        return self.root.exists() and not os.access(self.root, os.W_OK)

    def folder(self, name: str) -> Path:
        return places(self.root, name).folder

    def _format_1_file(self, name: str) -> Path:
        return places(self.root, name).format_1_file

    def __contains__(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name)) and any(path.is_file() for path in places(self.root, name)[1:])

    def names(self) -> list[str]:
        found = {path.stem.removeprefix(PREFIX) for path in self.root.glob(f"{PREFIX}*")}
        return sorted(name for name in found if name in self)

    def versions(self, name: str) -> list[int]:
        """Oldest first."""
        return versions_in(self.folder(name))

    def get(self, name: str, version: int | None = None) -> Policy:
        """The version in use, or the one that is named."""
        self.require(name)
        with _explaining(name):
            if self._format_1_file(name).exists() and (unsaved := self._upgrade(name)):
                return unsaved
            if version is not None and version not in self.versions(name):
                raise NotFound(f"The policy {name} has no version {version}.")
            return load_policy(places(self.root, name), name, version)

    def state(self, name: str) -> State:
        self.require(name)
        with _explaining(name):
            if self._format_1_file(name).exists() and self._upgrade(name):
                return State(version=1)
            return parse_state_file(self._state_file(name).read_bytes()).model_copy(deep=True)

    def readable(self) -> list[Policy]:
        """A damaged file spoils only its own policy."""
        policies = []
        for name in self.names():
            with suppress(LabError):
                policies.append(self.get(name))
        return policies

    def readable_versions(self, name: str) -> list[Policy]:
        with suppress(LabError):
            self.get(name)  # one of format 1 becomes a version
        policies = []
        for version in self.versions(name):
            with suppress(LabError):
                policies.append(self.get(name, version))
        return policies

    def save(
        self,
        policy: Policy,
        replace: bool = False,
        keeping: Keeping | None = None,
        models: Mapping[str, Path] | None = None,
    ) -> Policy:
        """Add the policy as its name's next version, and put that in use. Earlier versions stay.

        `models` has the folder of each model to keep a copy of.
        """
        if policy.name in self and replace:
            with suppress(LabError):
                self.get(policy.name)  # one of format 1 becomes the version before
        with self._changing():
            if policy.name in self and not replace:
                message = f"A policy named {policy.name} exists. Choose another name, or replace it (--replace)."
                raise InputError(message, ("replace",))
            if lost := self._keep_copies(policy, models or {}):
                raise LabError(f"{lost[0]} has been changed or removed since it was certified. Run it again.")
            version = self._add(policy, keeping)
        return self.get(policy.name, version)

    def use(self, name: str, version: int) -> Policy:
        """Serve another of the policy's versions."""
        self.get(name, version)
        with self._updating(name) as state:
            state.version = version
        return self.get(name)

    def roll_back(self, name: str, version: int | None = None) -> Policy:
        """To the version that is named, or else to the latest readable one before that in use."""
        current = self.state(name).version
        earlier = [policy.version for policy in self.readable_versions(name) if policy.version < current]
        if version is None and not earlier:
            raise InputError(f"{name} has no version before {current}.")
        return self.use(name, earlier[-1] if version is None else version)

    def keeping_for(self, name: str, rate: float | None, days: float | None) -> Keeping:
        """What is not given stays as it was chosen for the policy, or else is as the settings say."""
        usual = Keeping(rate=self.settings.audit_rate, days=min(self.settings.audit_days, MOST_DAYS))
        with suppress(LabError):
            usual = self.state(name).keeping or usual
        if rate is not None and not 0 <= rate <= 1:
            raise InputError(f"The audit rate is a share from 0 to 1, such as 0.02, not {rate:g}.", ("audit_rate",))
        if days is not None and not 0 <= days <= MOST_DAYS:
            raise InputError(f"Texts are kept for 0 to {MOST_DAYS:,} days, not {days:g}.", ("audit_days",))
        return Keeping(rate=usual.rate if rate is None else rate, days=usual.days if days is None else days)

    def keep(self, name: str, keeping: Keeping) -> None:
        with self._updating(name) as state:
            state.keeping = keeping

    def raise_alarm(self, name: str, alarm: Alarm) -> None:
        """On the version in use, it stops all versions: a roll-back is no evidence that the traffic is as it was."""
        with self._updating(name) as state:
            stopped = self.versions(name) if state.version == alarm.version else [alarm.version]
            state.alarms = dict.fromkeys(stopped, alarm) | state.alarms | {alarm.version: alarm}

    def mark_told(self, name: str, alarm: Alarm) -> None:
        with self._updating(name) as state:
            for each in state.alarms.values():
                each.told |= each.raised == alarm.raised

    def resume(self, name: str) -> Policy:
        """Let the version in use act again. Its alarm starts afresh, on the audits that are labelled from now on."""
        with self._updating(name) as state:
            if not state.alarms.pop(state.version, None):
                raise InputError(f"{name} is not stopped by an alarm.")
            state.resumed[state.version] = time.time()
        return self.get(name)

    def delete(self, name: str) -> None:
        """With all its versions."""
        self.require(name)
        with self._changing():
            self._format_1_file(name).unlink(missing_ok=True)
            self._state_file(name).unlink(missing_ok=True)
            shutil.rmtree(self.folder(name), ignore_errors=True)

    def _state_file(self, name: str) -> Path:
        return places(self.root, name).state

    def require(self, name: str) -> None:
        if name not in self:
            raise NotFound(unknown("policy", name, self.names()))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.root / ".lock"):
                yield
        except OSError as error:
            raise LabError(f"The policies in {self.root} cannot be changed: {error.strerror}.") from None

    @contextmanager
    def _updating(self, name: str) -> Iterator[State]:
        self.state(name)  # upgrades one of format 1, which takes the lock
        with self._changing():
            yield (state := self.state(name))
            self._write(name, state)

    def _write(self, name: str, state: State) -> None:
        with atomic_write(self._state_file(name)) as file:
            file.write(state.model_dump_json(indent=2, exclude={"keeping": {"sentence"}}).encode())

    def _keep_copies(self, policy: Policy, models: Mapping[str, Path]) -> list[str]:
        """Returns the keys of the models that are no longer as they were certified."""
        targets = {key: copy_folder(self.folder(policy.name), policy.models[key]) for key in models}
        return [key for key, source in models.items() if not keep_copy(source, targets[key], policy.models[key])]

    def _add(self, policy: Policy, keeping: Keeping | None) -> int:
        name, folder = policy.name, self.folder(policy.name)
        version = max(self.versions(name), default=0) + 1
        state = State(version=version)
        with suppress(OSError, ValueError):  # a new policy has none, and deploying mends a damaged one
            state = State.model_validate_json(self._state_file(name).read_bytes())
        state.version, state.keeping = version, keeping or state.keeping
        state.copied = sorted({*state.copied, *(path.name for path in folder.glob("models/[!.]*"))})
        if policy.alarm:
            state.alarms[version] = policy.alarm
        for stopped, alarm in list(state.alarms.items()):
            with suppress(InputError, OSError):
                if _same_evidence(policy, read_version(version_file(folder, stopped), name, FORMAT)):
                    state.alarms[version] = alarm
        folder.mkdir(exist_ok=True)
        with atomic_write(version_file(folder, version)) as file:
            file.write(policy.model_copy(update={"version": version}).file())
        self._write(name, state)
        with suppress(FileNotFoundError):
            self._format_1_file(name).replace(folder / "format-1.json")
        return version

    def _upgrade(self, name: str) -> Policy | None:
        """Turn a file of format 1 into a version. Returns the policy only if it could not be saved."""
        if name not in self._unsaved:
            with suppress(FileNotFoundError):  # another process has just upgraded it
                policy = upgraded(read_version(self._format_1_file(name), name, 1), self.settings)
                trained = trained_folders(self.settings, policy.models)
                try:
                    with self._changing():
                        if self._format_1_file(name).exists():
                            self._keep_copies(policy, trained)
                            self._add(policy, None)
                except LabError:
                    self._unsaved[name] = policy
        return self._unsaved.get(name)


def _same_evidence(new: Policy, old: Policy) -> bool:
    """Deploying again what the audits have refuted is no renewal."""
    return new.models == old.models and (new.run_id == old.run_id or new.rules == old.rules)


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except NotFound:
        raise
    except (InputError, OSError) as error:
        reason = f"{error.strerror}." if isinstance(error, OSError) else error
        raise LabError(f"The policy {name} cannot be read, so roll it back or deploy it again. {reason}") from None
