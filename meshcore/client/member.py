"""The part of an Agent that looks after its conversations, threads, groups and records."""

from collections.abc import AsyncIterator
from typing import Any

from ..model import actions, queries, views
from ..model.convert import converter
from ..model.messages import Message
from ..model.records import Status
from .link import Link, every_page
from .reader import Reader


class Member:
    """`of`, where a method has it, lets an owner act for one of its agents or sessions."""

    def __init__(self, link: Link, me: views.Participant) -> None:
        self.link = link
        self.id = me.id
        self.handle = me.handle
        self.kind = me.kind
        self._reader = Reader(link, me.id, "default")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.handle}>"

    async def whoami(self) -> views.Participant:
        """Its settings, presence and backlog as they are now."""
        me = await self.link.call(queries.WhoAmI())
        assert me is not None
        return me

    async def message(self, message_id: str) -> Message:
        return self._reader.adopt([await self.link.call(queries.GetMessage(message_id))])[0]

    async def status(self, message_id: str) -> Status:
        status = (await self.message(message_id)).status
        assert status is not None
        return status

    async def history(
        self,
        channel: str,
        *,
        last: int = 50,
        before: int | str | None = None,
        after: int | str | None = None,
        wait: float = 0,
    ) -> list[Message]:
        """Oldest first. `before` and `after` are a `seq` or an id. With `after`, `wait` waits for more."""
        return self._reader.adopt(await self.link.call(queries.History(channel, last, before, after, wait)))

    async def conversations(self, of: str | None = None) -> list[views.Conversation]:
        """The most recently active first."""
        found = await every_page(self.link, queries.Conversations(of))
        return sorted(found, key=lambda conversation: conversation.last_at, reverse=True)

    async def leave(self, channel: str) -> None:
        await self.link.call(actions.Leave(channel))

    async def directory(self, query: str | None = None) -> list[views.Listing]:
        """Those whom it may reach, and whose entry has every word of `query`."""
        found = await every_page(self.link, queries.Directory(query or None))
        return sorted(found, key=lambda listing: listing.handle)

    async def thread(self, thread_id: str, *, channel: str | None = None) -> views.ThreadState:
        """`channel` is needed, here and below, only for a thread whose name a sender chose."""
        return await self.link.call(queries.GetThread(thread_id, channel))

    async def close_thread(
        self, thread_id: str, *, channel: str | None = None, reason: str = "closed"
    ) -> views.ThreadState:
        return await self.link.call(actions.CloseThread(thread_id, channel, reason))

    async def transcript(
        self, thread_id: str | None = None, *, channel: str | None = None
    ) -> list[views.Letter]:
        """A thread, or with `channel` alone a whole conversation, with every attempt and outcome."""
        return await every_page(self.link, queries.Transcript(thread_id, channel))

    async def escalate(
        self, reason: str, *, channel: str | None = None, thread_id: str | None = None, data: Any = None
    ) -> None:
        """Put a decision to the owner, or to the account's delegate."""
        await self.link.call(actions.Escalate(reason, channel, thread_id, data))

    async def stats(self, of: str | None = None) -> list[views.PeerFigures]:
        return await every_page(self.link, queries.Stats(of))

    async def dead_letters(self, of: str | None = None) -> list[views.Letter]:
        """Oldest first. An owner gets the whole account's."""
        return oldest_first(await every_page(self.link, queries.DeadLetters(of)))

    async def retry(self, message_id: str, of: str | None = None) -> None:
        """Queue a dead letter again."""
        await self.link.call(actions.Retry(message_id, of))

    async def discard(self, message_id: str, of: str | None = None) -> None:
        """Take a dead letter off the list. It stays in history."""
        await self.link.call(actions.Retry(message_id, of, discard=True))

    async def create_channel(
        self, name: str, *, open: bool = False, description: str | None = None
    ) -> views.Conversation:
        """A group channel, `#account/name`. Anybody may join an open one; otherwise members invite."""
        return await self.link.call(actions.CreateGroup(name, open, description))

    async def channels(self, query: str | None = None) -> list[views.Group]:
        """The group channels that it may join."""
        return sorted(
            await every_page(self.link, queries.Groups(query or None)), key=lambda group: group.name
        )

    async def join(self, channel: str) -> views.Conversation:
        return await self.link.call(actions.Join(channel))

    async def invite(self, channel: str, handle: str) -> None:
        await self.link.call(actions.Invite(channel, handle))

    async def expel(self, channel: str, handle: str) -> None:
        await self.link.call(actions.Expel(channel, handle))

    async def upload(self, content: bytes) -> str:
        """Store a PNG, JPEG, GIF or WebP, and return the id to put in `images`."""
        return (await self.link.call(actions.Upload(content))).id

    async def image(self, image_id: str) -> views.Image:
        return await self.link.call(queries.GetImage(image_id))

    async def export(self) -> AsyncIterator[dict[str, Any]]:
        """Its conversations, left ones too, as the objects of a JSON Lines file. An owner gets the account's.

        Each has a `record`: a `conversation`, then each `message` of it, and an `image` before its first use.
        """
        cursor, seen = None, set()
        while True:
            page = await self.link.call(queries.Export(cursor))
            if page.conversation is not None:
                yield {"record": "conversation", **converter.unstructure(page.conversation)}
            for message in page.messages:
                for id in message.images:
                    if id not in seen:
                        seen.add(id)
                        yield {"record": "image", **converter.unstructure(await self.image(id))}
                yield {"record": "message", **converter.unstructure(message)}
            if (cursor := page.cursor) is None:
                return


def oldest_first(letters: list[views.Letter]) -> list[views.Letter]:
    return sorted(letters, key=lambda letter: (letter.message.sent_at, letter.message.seq))
