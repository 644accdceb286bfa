"""What a transport gives the client."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

import attrs

from ..model.commands import Command
from ..model.views import Page

R = TypeVar("R")


class Link(Protocol):
    """One caller's way to a mesh. Commands take effect in the order they were given to it."""

    async def call(self, command: Command[R]) -> R:
        """The result, or a Refusal. If cancelled, it gives back whatever the command leased."""

    def post(self, command: Command[Any]) -> None:
        """Have a command carried out, without waiting to hear. Only for those that are safe to repeat."""

    async def also(self, token: str) -> "Link":
        """A link for another caller, on the same connection."""

    def new_id(self) -> str:
        """An id that nobody else will use."""

    def on_reconnect(self, greeting: Callable[[], Command[Any]]) -> AbstractContextManager[None]:
        """Within the block, post `greeting()` ahead of anything else after each reconnection."""


async def every_page(link: Link, query: Command[Page[R]]) -> list[R]:
    """All the items of a listing, fetched a page at a time."""
    items: list[R] = []
    while True:
        page = await link.call(query)
        items += page.items
        if page.cursor is None:
            return items
        query = attrs.evolve(query, cursor=page.cursor)  # type: ignore[misc]
