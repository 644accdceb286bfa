"""One thread: its guards, and every attempt to deliver each of its messages."""

from quart import Blueprint, request
from werkzeug import Response

from meshcore.model.queries import Transcript

from . import forms
from .rendering import done, owner, page, screenful, url

views = Blueprint("threads", __name__)


@views.get("/c/<channel>/thread")
async def show(channel: str) -> str:
    thread = await owner().thread(request.args.get("id", ""), channel=channel)
    letters = await screenful(Transcript(thread.thread_id, channel, forms.text(request.args, "cursor")))
    by_id = {letter.id: letter.message for letter in letters.items}
    return await page("thread.html", thread=thread, letters=letters, by_id=by_id)


@views.post("/c/<channel>/thread/close")
async def close(channel: str) -> Response:
    form = await forms.posted()
    reason = forms.text(form, "reason") or "closed"
    thread = await owner().close_thread(form.get("thread_id", ""), channel=channel, reason=reason)
    return done(url(f"/me/c/{thread.channel}/thread", id=thread.thread_id), "closed")


@views.post("/c/<channel>/thread/reopen")
async def reopen(channel: str) -> Response:
    form = await forms.posted()
    thread = await owner().reopen(
        form.get("thread_id", ""),
        channel=channel,
        max_turns=forms.whole(form, "max_turns"),
        max_cost=forms.text(form, "max_cost"),
        closes_at=forms.moment(form, "closes_at"),
    )
    if escalation := forms.text(form, "settles"):
        await owner().dismiss(escalation)
    return done(forms.way_back(form, url(f"/me/c/{thread.channel}/thread", id=thread.thread_id)), "reopened")
