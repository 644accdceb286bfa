"""Running a node, and the services beside it, for as long as a block lasts."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from random import Random
from typing import Any, TypeAlias

import attrs
import trio

from meshcore.actors.node import Node
from meshcore.client.errors import unwrapped
from meshcore.model.limits import Limits
from meshcore.store.opening import Location, open_store

from ..webhook import deliver

Service: TypeAlias = Callable[..., Awaitable[Any]]
"""`async def service(node, *, task_status)`: a trio task that runs beside the node until it is cancelled."""


@attrs.frozen
class Host:
    """Its methods belong to the node's trio thread."""

    node: Node
    _services: trio.Nursery

    async def start(self, service: Service) -> tuple[Any, Callable[[], Awaitable[None]]]:
        """Returns what the service reported when it started, and how to stop it."""
        scope, stopped = trio.CancelScope(), trio.Event()

        async def run(task_status: trio.TaskStatus[Any]) -> None:
            try:
                with scope:
                    await service(self.node, task_status=task_status)
            finally:
                stopped.set()

        async def stop() -> None:
            scope.cancel()
            with trio.CancelScope(shield=True):
                await stopped.wait()

        return await self._services.start(run), stop


@asynccontextmanager
async def hosting(
    location: Location, limits: Limits, random: Random | None, webhook_allow: Sequence[str]
) -> AsyncIterator[Host]:
    """However the block ends, the services stop first, and then the node finishes what is queued."""
    if isinstance(location, str) and "://" in location:
        store = await trio.to_thread.run_sync(open_store, location)
    else:
        store = open_store(location)
    node = Node(store, limits, random)

    async def run_to_the_end(task_status: trio.TaskStatus[None]) -> None:
        with trio.CancelScope(shield=True):
            await node.run(task_status=task_status)

    try:
        with unwrapped():
            async with trio.open_nursery() as nursery:
                try:
                    await nursery.start(run_to_the_end)
                    with unwrapped():
                        async with trio.open_nursery() as services:
                            await services.start(partial(deliver, allow=webhook_allow), node)
                            yield Host(node, services)
                            services.cancel_scope.cancel()
                finally:
                    node.close()
    finally:
        store.close()
