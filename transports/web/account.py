"""The account itself: its settings, its figures and its tokens."""

from quart import Blueprint, request
from werkzeug import Response

from meshcore.model.management import Tokens
from meshcore.model.queries import Stats
from meshcore.rules.credentials import token_hash

from . import forms, settings
from .rendering import done, owner, page, screenful
from .sessions import COOKIE

views = Blueprint("account", __name__)

_DAY_SECONDS = 24 * 3600


@views.get("/account/settings")
async def settings_form() -> str:
    me = await owner().whoami()
    return await page("settings.html", subject=me, sections=settings.sections(me))


@views.post("/account/settings")
async def save() -> Response:
    await owner().configure(owner().handle, **settings.changes(await forms.posted()))
    return done(request.path, "saved")


@views.get("/account/figures")
async def figures() -> str:
    peers = await owner().link.call(Stats(None, forms.text(request.args, "cursor")))
    return await page("figures.html", subject=await owner().whoami(), peers=peers)


@views.get("/account/tokens")
async def tokens() -> str:
    found = await screenful(Tokens(None, forms.text(request.args, "cursor"), holder_only=True))
    current = token_hash(request.cookies[COOKIE])
    return await page("tokens.html", subject=await owner().whoami(), tokens=found, current=current)


@views.post("/tokens")
async def issue() -> str:
    """Answered with a page and not a redirect, so that the secret is never in an address."""
    form = await forms.posted()
    handle, days = form.get("handle", ""), forms.whole(form, "days")
    secret = await owner().token(
        handle, expires_in=days and days * _DAY_SECONDS, label=forms.text(form, "label")
    )
    return await page("token_issued.html", handle=handle, secret=secret, back=forms.way_back(form, "/me"))


@views.post("/tokens/<id>/revoke")
async def revoke(id: str) -> Response:
    await owner().revoke(id)
    return done(forms.way_back(await forms.posted(), "/me"), "revoked")
