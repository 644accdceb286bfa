"""MCP over stdio. The bridge is a client of the server, and lives as long as its coding session."""

import signal
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any, cast

import anyio
import trio
from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from meshcore.client import tools
from meshcore.client.errors import unwrapped
from meshcore.model.actions import UserTyped

from .doorbell import Doorbell
from .identity import Identity
from .pointer import pointer
from .server import Context, make_server
from .uplink import Uplink
from .waker import Waker

MAX_LINE_BYTES = 4 * 2**20


async def serve(me: Identity, uplink: Uplink) -> None:
    """Until stdin closes, or the client signals it to end."""
    waker = Waker(uplink.call)
    doorbell = Doorbell(waker, me.handle, partial(uplink.post, UserTyped()))
    introduced = me.instead_of is None

    async def call(context: Context, name: str, arguments: dict[str, Any]) -> tools.Result:
        nonlocal introduced
        doorbell.belongs_to((context.meta or {}).get("threadId"))  # Codex names its session in each call.
        result = await uplink.call_tool(name, arguments)
        if not introduced or (name == "whoami" and me.instead_of):
            result.notes.insert(0, me.introduction)
            introduced = True
        return result

    async def ring_channel(count: int) -> None:
        params = {"content": pointer(count), "meta": {"unread": str(count)}}
        notice = types.JSONRPCNotification(
            jsonrpc="2.0", method="notifications/claude/channel", params=params
        )
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await outgoing.send(SessionMessage(notice))

    async def initialized(context: Context, params: object) -> None:
        """Only the revisions with a handshake have this, and only they allow an unsolicited notification."""
        waker.use_channel(ring_channel)

    server = make_server(call, f"{me.introduction}\n\n{tools.INSTRUCTIONS}")
    server.add_notification_handler("notifications/initialized", types.NotificationParams, initialized)
    options = server.create_initialization_options(experimental_capabilities={"claude/channel": {}})
    with unwrapped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_cancel_on_signal, nursery.cancel_scope)
            await nursery.start(uplink.run)
            await nursery.start(doorbell.run)
            nursery.start_soon(waker.run)
            async with stdio_server(stdin=cast(Any, _lines())) as (incoming, outgoing):
                await server.run(incoming, outgoing, options)
            nursery.cancel_scope.cancel()


async def _cancel_on_signal(scope: trio.CancelScope) -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        await anext(signals)
    scope.cancel()


async def _lines() -> AsyncIterator[str]:
    """The SDK's own reader cannot be cancelled, so a failure would leave the process hanging."""
    stdin = open(0, "rb", closefd=False)  # noqa: SIM115  (closing would wait for the abandoned read)
    while line := await trio.to_thread.run_sync(stdin.readline, MAX_LINE_BYTES, abandon_on_cancel=True):
        yield line.decode(errors="replace")
