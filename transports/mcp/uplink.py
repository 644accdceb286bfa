"""The bridge's connection to its server, which may stop, and come back at another address."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

import trio

from meshcore.client import tools
from meshcore.client.agent import Agent
from meshcore.model.commands import Command
from meshcore.model.refusals import Closed, Refusal

from ..remote import connect

R = TypeVar("R")

log = logging.getLogger("meshcore.mcp")

_PATIENCE_SECONDS = 10
_LONGEST_CALL_SECONDS = 49
_LOOK_SECONDS = 2
_SLOW_SECONDS = 0.5


class Uplink:
    """`connect` reconnects to one address by itself. This adds starting a local server, and following it.

    `locate(start)` blocks, and gives the server's URL; with `start`, it first starts one if none runs.
    """

    def __init__(self, url: str, token: str, locate: Callable[[bool], str | None]) -> None:
        self._url = url
        self._token = token
        self._locate = locate
        self._agent: Agent
        self._moved = trio.Event()
        self._connected = trio.Event()

    async def run(self, *, task_status: trio.TaskStatus[None]) -> NoReturn:
        async with connect(self._url, self._token, patience=_PATIENCE_SECONDS) as self._agent:
            task_status.started()
            await self._until_moved()
        while True:
            try:
                async with connect(self._url, self._token, patience=_PATIENCE_SECONDS) as self._agent:
                    await self._until_moved()
            except Refusal as refusal:
                log.warning("%s", refusal)
                await trio.sleep(_LOOK_SECONDS)
                await self._look(start=False)

    async def call(self, command: Command[R]) -> R:
        return await self._agent.link.call(command)

    def post(self, command: Command[Any]) -> None:
        self._agent.link.post(command)

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> tools.Result:
        """Only a tool call starts a server: one that was stopped on purpose stays so while sessions idle."""
        result = tools.Result.refused(Refusal("store_unavailable", "The server did not answer in time.", 1))
        with trio.move_on_after(_LONGEST_CALL_SECONDS):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._keep_a_server)
                result = await self._call_across_a_move(name, arguments)
                nursery.cancel_scope.cancel()
        return result

    async def _call_across_a_move(self, name: str, arguments: dict[str, Any]) -> tools.Result:
        reconnected, result = self._connected, await tools.call(self._agent, name, arguments)
        if result.is_error and result.facts["detail"] == Closed().detail:
            with trio.move_on_after(_PATIENCE_SECONDS):
                await reconnected.wait()
            return await tools.call(self._agent, name, arguments)  # Every tool is safe to repeat.
        return result

    async def _keep_a_server(self) -> NoReturn:
        await trio.sleep(_SLOW_SECONDS)
        while True:
            await self._look(start=True)
            await trio.sleep(_LOOK_SECONDS)

    async def _until_moved(self) -> None:
        self._connected.set()
        self._connected, self._moved = trio.Event(), trio.Event()
        while not self._moved.is_set():
            with trio.move_on_after(_LOOK_SECONDS):
                await self._moved.wait()
                return
            await self._look(start=False)

    async def _look(self, *, start: bool) -> None:
        with suppress(Refusal, OSError):  # The call that is waiting says that the mesh cannot be reached.
            url = await trio.to_thread.run_sync(self._locate, start, abandon_on_cancel=True)
            if url not in (None, self._url):
                self._url = url
                self._moved.set()
