"""Every environment at /envs/NAME, by the OpenEnv contract, for outside agents and trainers."""

import asyncio
import secrets
from contextlib import suppress
from typing import Annotated

from cachetools import TTLCache
from fastapi import Request, Response, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, ConfigDict, Field

from ..decisions import Json, read_json
from ..decisions.shapes import parse_as
from ..envs import Environment, State, make, names
from ..errors import InputError, LabError, NotFound, unknown
from ..version import VERSION
from .context import Context, Ctx, Router

MAX_EPISODES = 1024
MAX_CONNECTIONS = 64
IDLE_SECONDS = 600.0
CLOSING_SECONDS = 60.0  # for a client that has stopped reading
CONTRACT_VERSION = "1.0.0"
_ROUTES = {"/reset": "post", "/step": "post", "/state": "get", "/health": "get", "/metadata": "get", "/schema": "get"}

router = Router(prefix="/envs/{name}", tags=["OpenEnv"])
EpisodeId = Annotated[str, Field(min_length=1, max_length=255)]


class Reset(BaseModel):
    """Any other field is an option of the environment."""

    model_config = ConfigDict(extra="allow", strict=True)

    task: str | None = None
    seed: int | None = None
    episode_id: EpisodeId | None = None


class StepRequest(BaseModel):
    episode_id: EpisodeId
    action: dict[str, Json]


class Session:
    """One episode as a client sees it."""

    def __init__(self, name: str, request: Json) -> None:
        reset = parse_as(Reset, request)
        self.id = reset.episode_id or secrets.token_urlsafe(16)
        self.env = make(name, **(reset.model_extra or {}))
        self.env.reset(reset.task, secrets.randbits(32) if reset.seed is None else reset.seed)

    def step(self, action: Json) -> Json:
        # OpenEnv's typed actions all carry `metadata`.
        self.env.step({field: value for field, value in action.items() if field != "metadata"})
        return self.result()

    def result(self) -> Json:
        seen = self.env.observation
        metadata = {"episode_id": self.id} | ({} if seen.done else _as_decision(self.env))
        return {"observation": seen.model_dump(), "reward": seen.reward, "done": seen.done, "metadata": metadata}

    def state(self) -> Json:
        return {"episode_id": self.id, **self.env.state.model_dump()}


def _as_decision(env: Environment) -> Json:
    actions = {label: action.model_dump(exclude_none=True) for label, action in env.legal_actions().items()}
    return {"decision": env.decision().wire(), "actions": actions}


class Sessions:
    """The episodes played over HTTP, and the count of WebSockets. Used from the event loop only."""

    def __init__(self, context: Context) -> None:
        self.connections = 0
        self._episodes: TTLCache[tuple[str, str], Session] = TTLCache(MAX_EPISODES, IDLE_SECONDS)

    def keep(self, session: Session) -> Session:
        self._episodes[session.env.name, session.id] = session
        return session

    def get(self, name: str, episode_id: str) -> Session:
        if not (session := self._episodes.get((name, episode_id))):
            raise NotFound(
                f"There is no such episode. One is dropped after {IDLE_SECONDS:g} s unused, "
                f"or once {MAX_EPISODES:,} others have been used since. Reset to start another."
            )
        return self.keep(session)  # which starts its idle time again


@router.post("/reset")
async def reset(name: str, request: Request, ctx: Ctx) -> Json:
    session = ctx.service(Sessions).keep(Session(name, read_json(await request.body() or b"{}", "The body")))
    return session.result() | {"episode_id": session.id}


@router.post("/step")
async def step(name: str, asked: StepRequest, ctx: Ctx) -> Json:
    return ctx.service(Sessions).get(name, asked.episode_id).step(asked.action) | {"episode_id": asked.episode_id}


@router.get("/state")
async def state(name: str, episode_id: str, ctx: Ctx) -> Json:
    return ctx.service(Sessions).get(name, episode_id).state()


@router.get("/health")
async def health(name: str) -> Json:
    make(name)
    return {"status": "healthy"}


@router.get("/metadata")
async def metadata(name: str) -> Json:
    return {"name": name, "description": make(name).rules.description, "version": VERSION}


@router.get("/schema")
async def schema(name: str) -> Json:
    rules = make(name).rules
    shapes: dict[str, type[BaseModel]] = {"action": rules.action_type, "observation": rules.observation_type}
    return {part: shape.model_json_schema() for part, shape in (shapes | {"state": State}).items()}


@router.get("/openapi.json")
async def openapi(name: str) -> Json:
    paths = {path: {method: {"responses": {"200": {"description": "OK"}}}} for path, method in _ROUTES.items()}
    return {"openapi": "3.1.0", "info": {"title": make(name).rules.title, "version": CONTRACT_VERSION}, "paths": paths}


@router.post("/mcp", response_model=None)
async def mcp(name: str, request: Request) -> Json:
    """JSON-RPC. These environments are played by steps, so they offer no tools."""
    make(name)
    body = await request.body()
    try:
        call = read_json(body, "The body")
    except InputError as error:
        return _rpc_error(None, -32700, str(error))
    if not isinstance(call, dict) or call.get("jsonrpc") != "2.0" or not isinstance(call.get("method"), str):
        return _rpc_error(None, -32600, 'A request needs "jsonrpc": "2.0" and a method.')
    if "id" not in call:
        return Response(status_code=202)
    if call["method"] != "tools/list":
        return _rpc_error(call["id"], -32601, unknown("method", call["method"], ["tools/list"]))
    return {"jsonrpc": "2.0", "id": call["id"], "result": {"tools": []}}


def _rpc_error(call_id: Json, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": call_id, "error": {"code": code, "message": message}}


class _Refusal(LabError):
    def __init__(self, code: str, message: object) -> None:
        self.reply = {"type": "error", "data": {"message": str(message), "code": code}}


class _Conversation:
    """One WebSocket: a reply for each message, about its one episode."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._session: Session | None = None

    def reply(self, frame: str | bytes) -> Json:
        """None when the client asks to close."""
        try:
            return self._answer(*_parse_message(frame))
        except _Refusal as refusal:
            return refusal.reply
        except InputError as error:
            return _Refusal("VALIDATION_ERROR", error).reply

    def _answer(self, kind: str, data: dict[str, Json]) -> Json:
        if kind == "close":
            return None
        if kind == "reset":
            self._session = Session(self._name, data)
        if self._session is None:
            raise _Refusal("EXECUTION_ERROR", "There is no episode yet. Reset first.")
        if kind == "state":
            return {"type": "state", "data": self._session.state()}
        return {"type": "observation", "data": self._session.step(data) if kind == "step" else self._session.result()}


def _parse_message(frame: str | bytes) -> tuple[str, dict[str, Json]]:
    try:
        message = read_json(frame, "The message")
    except InputError as error:
        raise _Refusal("INVALID_JSON", error) from None
    kinds = "reset", "step", "state", "close"
    if (kind := message.get("type") if isinstance(message, dict) else None) not in kinds:
        raise _Refusal("UNKNOWN_TYPE", unknown("message type", kind, kinds))
    if not isinstance(data := message.get("data", {}), dict):
        raise InputError("A message's data must be an object.")
    return str(kind), data


@router.websocket("/ws")
async def websocket(name: str, socket: WebSocket, ctx: Ctx) -> None:
    sessions = ctx.service(Sessions)
    sessions.connections += 1
    try:
        with suppress(WebSocketDisconnect, TimeoutError):
            await socket.accept()
            refusal = _connection_refusal(name, sessions) or await _converse(socket, _Conversation(name))
            async with asyncio.timeout(CLOSING_SECONDS):
                if refusal:
                    await socket.send_json(refusal.reply)
                await socket.close()
    finally:
        sessions.connections -= 1


def _connection_refusal(name: str, sessions: Sessions) -> _Refusal | None:
    if name not in names():
        return _Refusal("FACTORY_ERROR", unknown("environment", name, names()))
    if sessions.connections > MAX_CONNECTIONS:
        return _Refusal("CAPACITY_REACHED", f"{MAX_CONNECTIONS} connections are open, which is the limit.")
    return None


async def _converse(socket: WebSocket, conversation: _Conversation) -> _Refusal | None:
    """Until the client closes, or neither writes nor reads for too long."""
    try:
        while True:
            async with asyncio.timeout(IDLE_SECONDS):
                frame = await socket.receive()
                if frame["type"] == "websocket.disconnect":
                    raise WebSocketDisconnect
                if not (reply := conversation.reply(frame.get("text") or frame.get("bytes") or "")):
                    return None
                await socket.send_json(reply)
    except TimeoutError:
        return _Refusal("SESSION_ERROR", f"The connection was closed after {IDLE_SECONDS:g} s unused.")
