"""The one way that a call over HTTP is answered by a policy or a bare model."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import get_args

from fastapi import Request

from ..decisions import Decision, Result
from ..errors import Busy, InputError, LabError, ModelError, NotReady, Stopped
from ..serving import Outcome, Policy, PolicyStore
from ..serving.answering import LOAD_ROUNDS, model_keys, needed_keys
from ..serving.recorder import Recorder, new_ticket
from ..serving.walking import walk, walk_threshold
from .access import Role, role_of
from .context import Context, leaving
from .queues import ModelQueue
from .targets import Names, Target

WATCH_AFTER_SECONDS = 0.25  # watching for a client that leaves costs more than most calls do
TRIES = 3  # a model may be loaded again while a call waits for it


def served_calls(request: Request) -> "ServedCalls":
    owner: Context = request.scope["app"].state.context
    return owner.service(ServedCalls)


class ServedCalls:
    """Look a name up with `find`, then `answer` by it. Both run on the event loop, and never block it on a model."""

    def __init__(self, owner: Context) -> None:
        self.settings = owner.settings
        self.names: dict[Role, Names] = {role: Names(owner, role) for role in get_args(Role)}
        self.recorder = Recorder(PolicyStore(owner.settings))
        owner.on_shutdown.callback(self.recorder.flush)
        self._lab = owner.lab
        self._queues: dict[tuple[str, bool, bool], ModelQueue] = {}
        self._found: dict[tuple[Role, str, bool], Target] = {}
        self._loads: dict[str, Future[object]] = {}
        self._waiting_for_loads = 0

    async def find(self, request: Request, name: str, policies_only: bool = False) -> Target:
        """What the name means to this caller, with its models loaded."""
        role = role_of(request.scope)
        if target := self._found.get((role, name, policies_only)):
            return target
        try:
            found = self.names[role].find(name, policies_only)
            if not (target := self._if_ready(found)):
                if isinstance(found, str) and self._loads_with_the_lab(found):
                    raise NotReady(f"{found} is still loading.")
                return await self._loaded(found)
        except LabError as error:
            raise _for_caller(role, error) from None
        # The calls that arrived together share one look at the disk. The next ones look again.
        self._found[role, name, policies_only] = target
        asyncio.get_running_loop().call_soon(self._found.clear)
        return target

    async def answer(
        self, request: Request, target: Target, decision: Decision, size: int, threshold: float = 1
    ) -> Outcome:
        """For a request whose body, of `size` bytes, has been read. `threshold` is for a bare model."""
        ticket = new_ticket()
        try:
            for _ in range(TRIES):
                outcome = await self._walk(request, target, decision, size, threshold)
                if all(self._lab.ready_facts(own) is target.facts.get(key) for key, own in target.keys.items()):
                    break
                before, target = target, await self._loaded(target.policy or target.name)
                if target.changed == before.changed if target.policy else target.identities == before.identities:
                    break
            else:
                raise ModelError(f"A model of {target.name} changes from one answer to the next.")
        except LabError as error:
            raise _for_caller(role_of(request.scope), error) from None
        outcome.id = ticket.id
        if target.policy:
            self.recorder.record(target.policy, ticket, decision.state, outcome)
        return outcome

    async def _walk(self, request: Request, target: Target, decision: Decision, size: int, threshold: float) -> Outcome:
        if target.policy:
            steps = walk(target.policy, decision, target.changed)
        else:
            steps = walk_threshold(target.name, threshold, decision)
        watch = _Watch(request, self.settings.max_decide_seconds)
        try:
            key, asked = next(steps)
            while True:
                watch.awaited = result = self._queue(target.keys[key]).ask(asked, size)
                key, asked = steps.send(await result)
        except StopIteration as done:
            outcome: Outcome = done.value
            return outcome
        finally:
            watch.end()

    def _queue(self, key: str) -> ModelQueue:
        facts = self._lab.ready_facts(key)
        kind = key, self._lab.is_remote(key), bool(facts and facts.thread_safe)  # a key can pass to another model
        if kind not in self._queues:
            self._queues[kind] = ModelQueue(self._lab, *kind)
        return self._queues[kind]

    def _if_ready(self, found: Policy | str) -> Target | None:
        keys, needed = self._keys(found)
        facts = {key: ready for key, own in keys.items() if (ready := self._lab.ready_facts(own))}
        if any(own in needed and key not in facts for key, own in keys.items()):
            return None
        return Target(found, None, keys, facts) if isinstance(found, str) else Target(found.name, found, keys, facts)

    def _keys(self, found: Policy | str) -> tuple[dict[str, str], list[str]]:
        if isinstance(found, str):
            return {found: found}, [found]
        return (keys := model_keys(self._lab, found)), needed_keys(self._lab, found, keys)

    def _loads_with_the_lab(self, key: str) -> bool:
        """Such a load may take minutes, or wait behind others. One that a call began is waited for."""
        return self._lab.describe(key).status == "loading" and (key not in self._loads or self._loads[key].done())

    async def _loaded(self, found: Policy | str) -> Target:
        for _ in range(LOAD_ROUNDS):
            for key in self._keys(found)[1]:
                if not self._lab.ready_facts(key):
                    await self._load(key)
            if target := self._if_ready(found):
                return target
        raise NotReady("A model is being loaded again.")

    async def _load(self, key: str) -> None:
        """On one thread for all who wait, so that the load outlives a caller who gives up."""
        if self._waiting_for_loads >= self.settings.max_queued_calls:
            raise Busy("Too many calls are waiting for a model to load (MAX_QUEUED_CALLS). Try again shortly.")
        if not (load := self._loads.get(key)) or load.done():
            load = self._loads[key] = Future()
            load.set_running_or_notify_cancel()
            threading.Thread(target=self._require, args=(key, load), name="loader", daemon=True).start()
        self._waiting_for_loads += 1
        try:
            await asyncio.wait_for(asyncio.wrap_future(load), self.settings.max_decide_seconds)
        except TimeoutError:
            raise NotReady(f"{key} is still loading.") from None
        finally:
            self._waiting_for_loads -= 1

    def _require(self, key: str, load: Future[object]) -> None:
        try:
            self._lab.refresh()
            load.set_result(self._lab.require([key]))
        except InputError as error:  # the policy names a model that has gone, which is not the caller's fault
            load.set_exception(ModelError(str(error)))
        except Exception as error:
            load.set_exception(error)


class _Watch:
    """Fails the future that a call awaits, once its client has gone or its time is up."""

    def __init__(self, request: Request, seconds: float) -> None:
        self.awaited: asyncio.Future[Result] | None = None
        self._request, self._seconds = request, seconds
        self._pending: asyncio.TimerHandle | asyncio.Task[None]
        self._pending = asyncio.get_running_loop().call_later(min(seconds, WATCH_AFTER_SECONDS), self._start)

    def end(self) -> None:
        self._pending.cancel()

    def _start(self) -> None:
        self._pending = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(leaving(self._request)(), max(0, self._seconds - WATCH_AFTER_SECONDS))
        while not self.awaited or self.awaited.done():  # between two steps of a cascade
            await asyncio.sleep(0)
        self.awaited.set_exception(Stopped(f"Stopped at the time limit of {self._seconds:g} s."))


def _for_caller(role: Role, error: LabError) -> LabError:
    """Why a policy or a model fails can name a path or a server, so only the owner is told."""
    if role == "owner" or isinstance(error, InputError | NotReady | Busy | Stopped):
        return error
    return ModelError("It cannot answer. The lab's owner can see why.")
