"""Signing in from the page: the key is exchanged once for a cookie."""

from fastapi import Request, Response
from pydantic import BaseModel

from ..errors import Forbidden, Unauthorized
from ..settings import Settings
from .access import SESSION_SECONDS, Access
from .context import Ctx, Router

router = Router(prefix="/api/session", tags=["Access"])


class SignIn(BaseModel):
    key: str


@router.post("", status_code=204)
async def sign_in(asked: SignIn, request: Request, ctx: Ctx) -> Response:
    access = Access(ctx.settings)
    if (role := access.holder(asked.key.encode())) == "client":
        raise Forbidden("That key may only call policies. The page needs the owner's key.")
    if role is None:
        raise Unauthorized("That is not this lab's key.")
    return _with_cookie(
        f"{access.cookie_name}={access.new_session()}; Max-Age={SESSION_SECONDS}", request, ctx.settings
    )


@router.delete("", status_code=204)
async def sign_out(request: Request, ctx: Ctx) -> Response:
    return _with_cookie(f"{Access(ctx.settings).cookie_name}=; Max-Age=0", request, ctx.settings)


def _with_cookie(cookie: str, request: Request, settings: Settings) -> Response:
    if settings.space_id:  # the Hub shows a Space in a frame of another site
        scope = "SameSite=None; Secure; Partitioned"
    else:
        scope = "SameSite=Strict" + ("; Secure" if request.headers.get("origin", "").startswith("https:") else "")
    return Response(status_code=204, headers={"Set-Cookie": f"{cookie}; Path=/; HttpOnly; {scope}"})
