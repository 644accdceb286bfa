"""The one place for what needs the owner: held messages, escalations, dead letters and notices."""

from contextlib import suppress

from quart import Blueprint, request
from werkzeug import Response

from meshcore.client.member import oldest_first
from meshcore.model.messages import Message
from meshcore.model.queries import DeadLetters, Held, Peek
from meshcore.model.refusals import Refusal
from meshcore.model.views import Letter, Page, ThreadState
from meshcore.rules.notices import ESCALATION

from . import forms
from .rendering import done, owner, page

SHOWN = 20
"""Of each kind, until the owner asks for that kind alone."""

views = Blueprint("review", __name__)


@views.get("/review")
async def index() -> str:
    me, only, cursor = owner(), request.args.get("only"), forms.text(request.args, "cursor")
    shown = None if only else SHOWN
    held, dead = Page[Letter]([]), Page[Letter]([])
    escalations: list[Message] = []
    notices: list[Message] = []
    if only in (None, "held"):
        held = await me.link.call(Held(cursor))
    if only in (None, "dead"):
        dead = await me.link.call(DeadLetters(None, cursor))
    if only in (None, "escalations"):
        escalations = await me.escalations()
    if only in (None, "notices"):
        notices = [n for n in await me.link.call(Peek(notices=True, limit=1_000)) if n.type != ESCALATION]
    return await page(
        "review.html",
        only=only,
        shown=shown,
        held=Page(oldest_first(held.items), held.cursor),
        dead=Page(oldest_first(dead.items), dead.cursor),
        escalations=Page(escalations),
        notices=Page(notices),
        threads={notice.id: await _thread_of(notice) for notice in escalations[:shown]},
    )


async def _thread_of(escalation: Message) -> ThreadState | None:
    with suppress(Refusal):  # An agent may name any thread, and retention removes old ones.
        if thread_id := escalation.data.get("thread_id"):
            return await owner().thread(thread_id, channel=escalation.data.get("channel"))
    return None


@views.post("/review/<id>/<any(approved, denied, retried, discarded, dismissed):action>")
async def act(id: str, action: str) -> Response:
    me, form = owner(), await forms.posted()
    of, reason = forms.text(form, "of"), forms.text(form, "reason")
    match action:
        case "approved":
            await me.approve(id, reason, of=of)
        case "denied":
            await me.deny(id, reason, of=of)
        case "retried":
            await me.retry(id, of)
        case "discarded":
            await me.discard(id, of)
        case "dismissed":
            await me.dismiss(id)
    return done("/me/review", action)
