"""Who a request's caller is, and which routes each kind of caller may use. A route not listed here is the owner's."""

import hmac
import re
import time
from collections.abc import Mapping
from typing import Literal

from starlette.requests import cookie_parser
from starlette.types import Scope

from ..errors import Forbidden, LabError, Unauthorized
from ..settings import Settings

Role = Literal["owner", "client", "visitor"]
"""The owner may do everything. A client has DLAB_POLICY_KEY, and may only call policies. A visitor has no key."""
RawHeaders = Mapping[bytes, bytes]

# These work for a visitor on a visitor's `Context`: the public models, jobs of its own and a store in memory.
VISITOR_ROUTES = """
GET /
GET /static/{file:path}
GET /api/health
GET /api/status
POST /api/reload/{key}
GET /api/demos
GET /api/groups
POST /api/decide
POST /api/stream
POST /api/probes
GET /api/jobs
GET /api/jobs/{job_id}
POST /api/jobs/{job_id}/cancel
POST /api/uploads
POST /api/preview
POST /api/runs
POST /api/runs/plan
GET /api/runs
GET /api/runs/{run_id}
DELETE /api/runs/{run_id}
POST /api/runs/{run_id}/resume
POST /api/runs/{run_id}/probes
GET /api/runs/{run_id}/cases
GET /api/runs/{run_id}/cases/{number}
GET /api/runs/{run_id}/export
GET /api/runs/{run_id}/cascade
GET /api/runs/{run_id}/compare/{other}
POST /api/labelling
GET /api/labelling
GET /api/labelling/{job_id}
DELETE /api/labelling/{job_id}
GET /api/labelling/{job_id}/clusters
GET /api/labelling/{job_id}/file
POST /api/labelling/{job_id}/label
POST /api/labelling/{job_id}/skip
POST /api/labelling/{job_id}/undo
POST /api/labelling/{job_id}/questions
POST /api/labelling/{job_id}/prove
POST /api/labelling/{job_id}/teach
POST /api/labelling/{job_id}/finish
POST /api/labelling/{job_id}/retry
GET /api/environments
POST /api/plays
POST /api/plays/preview
GET /api/plays/{run_id}
GET /api/plays/{run_id}/{task}/{seed}
POST /api/surveys
POST /api/surveys/plan
GET /api/surveys
GET /api/surveys/{survey_id}
GET /api/surveys/{survey_id}/table
DELETE /api/surveys/{survey_id}
GET /envs/{route:path}
POST /envs/{route:path}
GET /config
GET /gradio_api/{route:path}
POST /gradio_api/{route:path}
POST /api/session
DELETE /api/session
"""
PROTOCOL_ROUTES = """
GET /v1/models
POST /v1/systemone
"""
POLICY_ROUTES = f"""
{PROTOCOL_ROUTES}
GET /api/health
POST /api/policies/{{name}}/decide
"""
CLIENT_ROUTES = POLICY_ROUTES + "POST /api/policies/{name}/feedback"

SESSION_SECONDS = 30 * 24 * 3600
_ROLE = "decisionlab.role"
_PROXY_HEADERS = {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip"}


def role_of(scope: Scope) -> Role:
    """The role that `Access.admit` found for this request."""
    role: Role = scope.get(_ROLE, "visitor")
    return role


class Access:
    def __init__(self, settings: Settings) -> None:
        keys = {"owner": settings.dlab_key, "client": settings.dlab_policy_key}
        self._keys = {role: key.get_secret_value().encode() for role, key in keys.items() if key}
        self._private = not (settings.reachable or settings.dlab_key)
        # Once there is a key, the protocol's clients expect to be refused without one.
        served = POLICY_ROUTES if "policies" in settings.dlab_open else "" if self._keys else PROTOCOL_ROUTES
        self._routes = {"client": _pattern(CLIENT_ROUTES), "visitor": _pattern(VISITOR_ROUTES + served)}

    def admit(self, scope: Scope, headers: RawHeaders) -> None:
        """Note the caller's role in `scope`, or refuse the request."""
        role = scope[_ROLE] = self._identify(scope, headers)
        method = scope.get("method", "GET").replace("HEAD", "GET")
        if role != "owner" and not self._routes[role].fullmatch(f"{method} {scope['path']}"):
            raise self._refusal(role)

    def _identify(self, scope: Scope, headers: RawHeaders) -> Role:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        has_token = bool(self._keys) and scheme.lower() == b"bearer"
        if has_token and (role := self.holder(token)):
            return role
        if self._has_session(headers):
            return "owner"
        if has_token:  # taken for a visitor, this caller would store nothing and not know it
            raise Unauthorized("That is not this lab's key.")
        return "owner" if self._private and not _proxied(scope, headers) else "visitor"

    def holder(self, key: bytes) -> Role | None:
        """Whose key this is."""
        roles: tuple[Role, ...] = ("owner", "client")
        for role in roles:
            if role in self._keys and hmac.compare_digest(key.strip(), self._keys[role]):
                return role
        return None

    def _refusal(self, role: Role) -> LabError:
        if role == "client":
            return Forbidden("That key may only call policies.")
        if self._keys:
            return Unauthorized("That needs the lab's key. Sign in, or send it as `Authorization: Bearer KEY`.")
        return Forbidden("Others can reach this lab, so that needs a key, and its owner has set none (DLAB_KEY).")

    # The page's session is a cookie, so that links, downloads and streams carry it and no script can read it.

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies between a host's ports, so labs with different keys use different names."""
        return f"decisionlab_{self._signed('name')[:2]}"

    def new_session(self) -> str:
        expires = str(int(time.time()) + SESSION_SECONDS)
        return f"{expires}.{self._signed(expires)}"

    def _has_session(self, headers: RawHeaders) -> bool:
        if "owner" not in self._keys or b"cookie" not in headers:
            return False
        session = cookie_parser(headers[b"cookie"].decode("latin-1")).get(self.cookie_name, "")
        expires, _, signature = session.partition(".")
        return hmac.compare_digest(signature.encode(), self._signed(expires).encode()) and int(expires) > time.time()

    def _signed(self, text: str) -> str:
        return hmac.new(self._keys.get("owner", b""), f"session {text}".encode(), "sha256").hexdigest()


def _proxied(scope: Scope, headers: RawHeaders) -> bool:
    """Left to its defaults, nginx adds no header, but speaks HTTP/1.0, which no browser does."""
    return not _PROXY_HEADERS.isdisjoint(headers) or scope.get("http_version") == "1.0"


def _pattern(routes: str) -> re.Pattern[str]:
    any_path = re.sub(r"\{\w+:path\}", ".*", "|".join(filter(None, routes.splitlines())))
    return re.compile(re.sub(r"\{\w+\}", "[^/]+", any_path))
