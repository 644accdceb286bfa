"""`open_mesh`, and the Mesh that it gives."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from random import Random
from typing import Any

import anyio
import trio

from meshcore.client.agent import Agent
from meshcore.client.manager import Operator
from meshcore.client.owner import Owner, participant_on
from meshcore.model.limits import Limits
from meshcore.model.management import Configure
from meshcore.model.refusals import invalid
from meshcore.model.settings import Kind
from meshcore.model.views import OPERATOR, Caller, Participant
from meshcore.store.opening import Location

from .hosts import Host, Service, hosting
from .links import NodeLink


class Mesh(Operator):
    """An embedded mesh. The program that holds it is its operator, and may act as anybody."""

    link: NodeLink

    def __init__(self, link: NodeLink, host: Host, on_trio: Callable[..., Awaitable[Any]]) -> None:
        super().__init__(link)
        self.node = host.node
        self._host = host
        self._on_trio = on_trio

    async def agent(self, handle: str, **settings: Any) -> Agent:
        """Creates what is missing, the account too, and changes only the settings given."""
        return Agent(*await self._configured(handle, "agent", settings))

    async def session(self, handle: str, **settings: Any) -> Agent:
        """Like `agent`, for an AI coding tool."""
        return Agent(*await self._configured(handle, "session", settings))

    async def account(self, name: str, /, **settings: Any) -> Owner:
        return Owner(*await self._configured(name, "owner", settings))

    async def sign_in(self, token: str) -> Agent:
        """The token's holder, for as long as the token lives."""
        return await participant_on(await self.link.also(token))

    def serve_http(self, bind: str = "127.0.0.1:7411", **options: Any) -> AbstractAsyncContextManager[str]:
        """Serve this mesh over HTTP and MCP for the length of the block, which is given the URL."""
        from ..http.server import serve

        return self.running(partial(serve, bind=bind, **options))

    @asynccontextmanager
    async def running(self, service: Service) -> AsyncIterator[Any]:
        """Run a transport beside the node, on its trio thread. Gives what it passed to `task_status.started`."""
        value, stop = await self._on_trio(self._host.start, service)
        try:
            yield value
        finally:
            with anyio.CancelScope(shield=True):
                await self._on_trio(stop)

    async def _configured(
        self, handle: str, kind: Kind, settings: dict[str, Any]
    ) -> tuple[NodeLink, Participant]:
        me = await self.link.call(Configure(handle, settings, kind))
        return self.link.acting_as(Caller(me.id)), me


@asynccontextmanager
async def open_mesh(
    store: Location,
    *,
    limits: Limits | None = None,
    webhook_allow: Sequence[str] = (),
    random: Random | None = None,
) -> AsyncIterator[Mesh]:
    """Run a mesh for the length of the block, on trio or asyncio.

    `store` is a file's path, ":memory:" or a postgresql:// URL. `webhook_allow` lists networks that
    webhooks may reach although they are not public. Give `random` only in tests: it makes every id and
    token predictable.
    """
    if not isinstance(limits, Limits | None):
        raise invalid("limits", "must be a meshcore.Limits")
    hosted = hosting(store, limits or Limits(), random, webhook_allow)
    if trio.lowlevel.in_trio_task():
        async with hosted as host:
            yield Mesh(
                NodeLink(host.node, OPERATOR, host.node.host_link), host, lambda run, *args: run(*args)
            )
    else:
        from .threaded import in_thread

        async with in_thread(hosted) as (host, link):
            yield Mesh(link, host, link.crossing.run)
