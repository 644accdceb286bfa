"""Finding others: the directory, one participant's entry, and group channels."""

from quart import Blueprint, request
from werkzeug import Response
from werkzeug.utils import redirect

from meshcore.client.link import every_page
from meshcore.model.handles import account_of
from meshcore.model.overview import LastActive
from meshcore.model.queries import Directory, Groups, LookUp

from . import forms
from .rendering import done, owner, page, screenful

views = Blueprint("directory", __name__)


@views.get("/directory")
async def index() -> str:
    query = Directory(forms.text(request.args, "q"), forms.text(request.args, "cursor"))
    return await page("directory.html", entries=await screenful(query))


@views.get("/who/<path:handle>")
async def who(handle: str) -> str | Response:
    """Where a mention leads."""
    me = owner()
    entry = await me.link.call(LookUp(handle))
    if entry.handle == me.handle:
        return redirect("/me/account/settings")
    if account_of(entry.handle) == me.handle:
        return redirect(f"/me/agents/{entry.handle.partition('/')[2]}")
    return await page("who.html", entry=entry)


@views.get("/groups")
async def groups() -> str:
    query = Groups(forms.text(request.args, "q"), forms.text(request.args, "cursor"))
    joined = {channel for _, channel in await every_page(owner().link, LastActive(query="#"))}
    return await page("groups.html", groups=await screenful(query), joined=joined)


@views.post("/groups")
async def create() -> Response:
    me, form = owner(), await forms.posted()
    name = form.get("name", "").strip().lower().removeprefix(f"#{me.handle}/")
    group = await me.create_channel(
        name, open=forms.flag(form, "open"), description=forms.text(form, "description")
    )
    return done(f"/me/c/{group.channel}")


@views.post("/c/<channel>/join")
async def join(channel: str) -> Response:
    return done(f"/me/c/{(await owner().join(channel)).channel}")


@views.post("/c/<channel>/invite")
async def invite(channel: str) -> Response:
    await owner().invite(channel, (await forms.posted()).get("handle", ""))
    return done(f"/me/c/{channel}", "invited")


@views.post("/c/<channel>/expel")
async def expel(channel: str) -> Response:
    await owner().expel(channel, (await forms.posted()).get("handle", ""))
    return done(f"/me/c/{channel}", "expelled")
