"""Signing in and out, and the checks that every request passes.

A browser's session is a token of purpose `page`, so it holds on every node, expires, and can be revoked.
"""

import hmac
from contextlib import suppress

from quart import Blueprint, current_app, g, request
from quart.typing import ResponseReturnValue
from werkzeug import Response

from meshcore.client.owner import Owner, participant_on
from meshcore.model.management import IssueToken, SignIn
from meshcore.model.records import Purpose
from meshcore.model.refusals import Refusal

from ..inprocess.links import NodeLink
from . import forms
from .rendering import bare_page, done, owner

LINK = "meshcore.link"
COOKIE = "meshcore_session"
SESSION_SECONDS = 14 * 24 * 3600

views = Blueprint("sessions", __name__)

_OPEN_TO_ALL = ("asset", "sessions.sign_in_form", "sessions.sign_in")


async def admit() -> None:
    changes = request.method not in ("GET", "HEAD")
    if changes and not _is_same_origin():
        raise Refusal("forbidden", "This request came from another site, so nothing was done.")
    if request.endpoint in _OPEN_TO_ALL:
        return
    session = request.cookies.get(COOKIE, "")
    g.owner = await _owner_with(session, "page")
    g.csrf = hmac.new(session.encode(), b"csrf", "sha256").hexdigest()
    if changes:
        given = request.headers.get("x-csrf") or (await forms.posted()).get("csrf", "")
        if not hmac.compare_digest(given.encode(), g.csrf.encode()):
            raise Refusal(
                "forbidden", "This form is from another site or an earlier sign-in. Reload the page."
            )


def _is_same_origin() -> bool:
    """The server's own check ignores ports, and another program's page may be on this very host."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")


async def _owner_with(token: str, purpose: Purpose) -> Owner:
    nobody: NodeLink = current_app.extensions[LINK]
    holder = await participant_on(nobody.acting_as(await nobody.call(SignIn(token, purpose))))
    if not isinstance(holder, Owner):
        raise Refusal("forbidden", "That token is an agent's. Only an account's owner signs in here.")
    return holder


def sign_in_page(refusal: Refusal) -> ResponseReturnValue:
    """Somebody who only came without a session has done nothing wrong, and is shown no error."""
    tried = request.method == "POST" or refusal.code != "unauthorized"
    page = bare_page("sign_in.html", token="", refusal=refusal if tried else None, back=_wanted())
    return page, refusal.status


def _wanted() -> str:
    return request.full_path.removesuffix("?") if request.method == "GET" else "/me"


@views.get("/sign-in")
async def sign_in_form() -> str:
    """Only the button uses a link up: chat programs and browsers fetch links that nobody has clicked."""
    return bare_page("sign_in.html", token=request.args.get("token", ""), refusal=None, back="/me")


@views.post("/sign-in")
async def sign_in() -> Response:
    form = await forms.posted()
    token = form.get("token", "").strip().rpartition("token=")[2]  # A whole link may be pasted.
    holder = None
    for purpose in ("sign_in", "api"):
        try:
            holder = holder or await _owner_with(token, purpose)
        except Refusal as refusal:
            if refusal.code != "unauthorized":
                raise
    if holder is None:
        detail = "That link or token is unknown, used, expired or revoked. `meshcore open` prints a new link."
        raise Refusal("unauthorized", detail)
    with suppress(Refusal):
        earlier = request.cookies.get(COOKIE, "")
        await (await _owner_with(earlier, "page")).revoke(earlier)
    session = await holder.link.call(IssueToken(holder.handle, SESSION_SECONDS, purpose="page"))
    assert session.token is not None
    response = done(forms.way_back(form, "/me"))
    # Behind a proxy that ends TLS, only the browser's Origin shows that the page is on https.
    secure = request.is_secure or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        COOKIE, session.token, SESSION_SECONDS, path="/me", secure=secure, httponly=True, samesite="Lax"
    )
    return response


@views.post("/sign-out")
async def sign_out() -> Response:
    await owner().revoke(request.cookies[COOKIE])
    response = done("/me/sign-in")
    response.delete_cookie(COOKIE, path="/me")
    return response
