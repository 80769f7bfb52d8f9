"""What an entry of `models.toml` may say. No message repeats a value, because it could be a key."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError

from ...decisions import Json
from ...errors import ModelError, unknown
from .checkpoint import FAMILIES

SEE_DOCS = "docs/remote-models.md shows every field."
_ROUTES = {"systemone": "/v1/systemone", "chat": "/chat/completions"}


def _address(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("it must be an address that starts with http:// or https://")
    if "@" in parts.netloc:
        raise ValueError("it must hold no user or password; name a variable in api_key_env")
    return url


def _variable(name: str) -> str:
    if not re.fullmatch(r"([A-Z_][A-Z0-9_]{0,63})?", name := name.removeprefix("$").strip("{}")):
        raise ValueError("it must be a variable's name in capitals, such as MY_API_KEY, and not the key itself")
    return name


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)
    name: str = ""


class Repo(_Entry):
    type: str
    repo: str = Field(min_length=1)
    revision: str = ""
    subfolder: Annotated[str, AfterValidator(lambda folder: folder.strip("/"))] = ""


class Server(_Entry):
    type: Literal["systemone", "chat"]
    url: Annotated[str, AfterValidator(_address)]
    model: str = ""
    api_key_env: Annotated[str, AfterValidator(_variable)] = ""
    timeout: float = Field(default=60, gt=0, le=3600)
    retries: int = Field(default=2, ge=0, le=10)
    router: bool = False  # the server picks a model for each call
    body: dict[str, JsonValue] = {}

    @property
    def origin(self) -> str:
        """The address as it may be shown: a query can hold a key."""
        return urlsplit(self.url)._replace(query="", fragment="").geturl().rstrip("/")

    @property
    def endpoint(self) -> str:
        """People give a server's root, its /v1 or its whole route."""
        parts, route = urlsplit(self.url), _ROUTES[self.type]
        base = parts.path.rstrip("/").removesuffix(route)
        base = base.removesuffix("/v1") if self.type == "systemone" else base if parts.path.strip("/") else "/v1"
        return parts._replace(path=base + route, fragment="").geturl()

    @property
    def is_hugging_face(self) -> bool:
        parts = urlsplit(self.url)
        domains = (".huggingface.co", ".endpoints.huggingface.cloud")
        return parts.scheme == "https" and f".{parts.hostname}".endswith(domains)


def parse_entry(written: dict[str, Json]) -> Repo | Server:
    fields = {name.strip().lower().replace("-", "_"): value for name, value in written.items()}
    if fields.keys() & {"api_key", "key", "token"}:
        raise ModelError("It holds a key.", "Move the key to .env, and give that variable's name as api_key_env.")
    kind = re.sub(r"[\W_]", "", str(fields.get("type", ""))).lower()
    if kind not in _ROUTES and kind not in FAMILIES:
        raise ModelError(f"Its type must be one of: {', '.join([*_ROUTES, *FAMILIES])}.", SEE_DOCS)
    shape = Server if kind in _ROUTES else Repo
    if strangers := [name for name in fields if name not in shape.model_fields]:
        raise ModelError(unknown("field", strangers[0], shape.model_fields), SEE_DOCS)
    try:
        return shape.model_validate(fields | {"type": kind})
    except ValidationError as error:
        first = error.errors()[0]
        fault = first["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        message = "is missing" if first["type"] == "missing" else f"is not valid: {fault}"
        raise ModelError(f"Its {first['loc'][0]} {message}.", SEE_DOCS) from None
