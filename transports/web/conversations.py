"""Conversations: the owner's own, which can be written in, and the agents', which are only watched."""

import attrs
import trio
from quart import Blueprint, request
from werkzeug import Response

from meshcore.client.errors import unwrapped
from meshcore.client.link import every_page
from meshcore.model.overview import GetExcerpt, LastActive, MarkRead, Preview, Previews
from meshcore.model.queries import GetConversation, Groups, History

from ..http.listener import stopping
from . import forms
from .rendering import done, owner, page, screenful

OWN_MESSAGES = 50
WATCHED_MESSAGES = 200
LISTED = 50
WAIT_SECONDS = 25

views = Blueprint("conversations", __name__)


@attrs.frozen
class Listing:
    previews: list[Preview]
    total: int
    skipped: int

    @property
    def next(self) -> int | None:
        return self.skipped + LISTED if self.skipped + LISTED < self.total else None


async def recent(*, of: str | None = None, whole_account: bool = False) -> Listing:
    """The most recently active first."""
    link, skipped = owner().link, forms.whole(request.args, "skip") or 0
    active = await every_page(link, LastActive(of, whole_account, forms.text(request.args, "q")))
    shown = [channel for _, channel in sorted(active, reverse=True)[skipped : skipped + LISTED]]
    return Listing(await link.call(Previews(shown, of)), len(active), skipped)


@views.get("/activity")
async def activity() -> str:
    return await page("activity.html", listing=await recent(whole_account=True))


@views.get("/messages")
async def inbox() -> str:
    return await page("inbox.html", listing=await recent())


@views.get("/write")
async def write() -> str:
    return await page("write.html", to=request.args.get("to", ""), client_id=owner().link.new_id())


@views.get("/c/<channel>")
async def show(channel: str) -> str:
    me = owner()
    conversation = await me.link.call(GetConversation(channel))
    is_own, before = me.handle in conversation.members, forms.whole(request.args, "before")
    excerpt = await me.link.call(GetExcerpt(channel, OWN_MESSAGES if is_own else WATCHED_MESSAGES, before))
    replying_to = forms.text(request.args, "reply_to")
    may_join = False
    if conversation.name and not is_own:
        joinable = await screenful(Groups(conversation.name))
        may_join = any(group.channel == conversation.channel for group in joinable.items)
    return await page(
        "conversation.html",
        conversation=conversation,
        is_own=is_own,
        may_join=may_join,
        before=before,
        is_unread=excerpt.unread and excerpt.messages and not before,
        excerpt=excerpt,
        by_id={message.id: message for message in excerpt.quoted + excerpt.messages},
        threads=[thread for thread in excerpt.threads if thread.turns > 1 or thread.closed or thread.cost],
        openers={message.thread_id: message for message in reversed(excerpt.messages)},
        replying_to=replying_to and await me.message(replying_to),
        client_id=me.link.new_id(),
    )


@views.get("/c/<channel>/wait")
async def wait(channel: str) -> dict[str, bool]:
    """A long poll: whether there is a message past `after`."""
    query = History(channel, 1, after=forms.whole(request.args, "after") or 0, wait=WAIT_SECONDS)
    news = False

    async def give_up_on_stopping() -> None:
        await stopping(request.scope).wait()
        waiting.cancel_scope.cancel()

    with unwrapped():
        async with trio.open_nursery() as waiting:
            waiting.start_soon(give_up_on_stopping)
            news = bool(await owner().link.call(query))
            waiting.cancel_scope.cancel()
    return {"news": news}


@views.post("/send")
async def send() -> Response:
    form = await forms.posted()
    receipt = await owner().send(
        forms.text(form, "to"),
        form["text"] if forms.text(form, "text") else None,
        channel=forms.text(form, "channel"),
        data=forms.parsed_json(form, "data"),
        type=forms.text(form, "type"),
        images=form.getlist("images"),
        reply_to=forms.text(form, "reply_to"),
        client_id=forms.text(form, "client_id"),
    )
    return done(f"/me/c/{receipt.channel}")


@views.post("/c/<channel>/read")
async def mark_read(channel: str) -> Response:
    """The owner's own mailbox would fill up otherwise. An agent's mail is never touched."""
    await owner().link.call(MarkRead(channel, forms.whole(await forms.posted(), "up_to")))
    return done(f"/me/c/{channel}")


@views.post("/c/<channel>/leave")
async def leave(channel: str) -> Response:
    await owner().leave(channel)
    await owner().link.call(MarkRead(channel))
    return done("/me/messages", "deleted")
