"""Redis Streams, synced on every write: a stream for each inbox, read through a consumer group.

Each sender and reader has a connection of its own, which spares it the pool. Reads and acks go in batches.
The idempotency key is carried but not checked.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
import hiredis  # noqa: F401  # without it, redis-py would silently parse in Python
from redis.asyncio import Redis

from ..harness import Figures, free_port, program, server
from ..workloads.fan import Fan
from ..workloads.letters import Letter, decode, echoed
from ..workloads.round_trip import Echo, round_trip

GROUP = "agents"


@asynccontextmanager
async def running(folder: Path, inboxes: Sequence[str]) -> AsyncIterator[Callable[[], Awaitable[Any]]]:
    """Start a server with these inboxes, and give a way to connect to it."""
    port = free_port()
    address = ["--bind", "127.0.0.1", "--port", str(port)]
    storage = ["--dir", str(folder), "--appendonly", "yes", "--appendfsync", "always", "--save", ""]
    with server(program("redis-server"), *address, *storage, port=port):
        async with AsyncExitStack() as connections:

            async def connect() -> Any:
                # A socket timeout would cost a timer for every command.
                client = Redis(
                    host="127.0.0.1",
                    port=port,
                    protocol=2,
                    single_connection_client=True,
                    socket_timeout=None,
                )
                return await connections.enter_async_context(client)

            admin = await connect()
            for inbox in inboxes:
                await admin.xgroup_create(inbox, GROUP, mkstream=True)
            yield connect


async def fan(folder: Path, each: int, *, reader_per_agent: bool) -> Figures:
    workload = Fan(each)
    inboxes = [f"inbox:{index}" for index in range(workload.width)]
    acks = 0

    async def read(client: Any, names: list[str]) -> None:
        nonlocal acks
        streams = dict.fromkeys(names, ">")
        while True:
            batches = await client.xreadgroup(GROUP, "reader", streams, count=1000, block=0)
            for _, entries in batches:
                for _, fields in entries:
                    workload.arrived(*decode(fields[b"body"]))
            done = await _acknowledge(client, batches)
            acks += done  # in a step of its own, since other readers add to it during the await

    def send(sender: int, receiver: int, letter: Letter) -> Awaitable[object]:
        return senders[sender].xadd(inboxes[receiver], {"body": letter.encode()})

    async def acknowledged() -> bool:
        return acks == workload.arrivals

    async with running(folder, inboxes) as connect, anyio.create_task_group() as readers:
        senders: list[Redis] = [await connect() for _ in inboxes]
        for names in [[inbox] for inbox in inboxes] if reader_per_agent else [inboxes]:
            readers.start_soon(read, await connect(), names)
        await workload.run(send, acknowledged)
        readers.cancel_scope.cancel()
    return workload.figures()


async def _acknowledge(client: Any, batches: list[Any]) -> int:
    """One exchange with the server. A pipeline is only worth its cost for several commands."""
    commands = [(inbox, GROUP, *(entry_id for entry_id, _ in entries)) for inbox, entries in batches]
    if len(commands) == 1:
        return int(await client.xack(*commands[0]))
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.xack(*command)
    return int(sum(await pipeline.execute()))


class _Party:
    """One side of a round trip, whose ack, send and next read share a pipeline, and so a sync."""

    def __init__(self, client: Any, inbox: str, peer: str) -> None:
        self._client, self._inbox, self._peer = client, inbox, peer
        self._held: bytes | None = None

    async def exchange(self, body: bytes | None) -> bytes:
        pipeline = self._client.pipeline(transaction=False)
        if self._held:
            pipeline.xack(self._inbox, GROUP, self._held)
        if body:
            pipeline.xadd(self._peer, {"body": body})
        pipeline.xreadgroup(GROUP, "reader", {self._inbox: ">"}, count=1, block=0)
        *_, [(_, [(self._held, fields)])] = await pipeline.execute()
        return bytes(fields[b"body"])


async def ask_and_answer(folder: Path, count: int) -> Figures:
    async def respond(responder: _Party) -> None:
        reply = None
        while True:
            reply = echoed(await responder.exchange(reply))

    async def ask(letter: Letter) -> Echo:
        return decode(await asker.exchange(letter.encode()))

    async with running(folder, ["asker", "responder"]) as connect, anyio.create_task_group() as serving:
        asker = _Party(await connect(), "asker", "responder")
        serving.start_soon(respond, _Party(await connect(), "responder", "asker"))
        figures = await round_trip(ask, count)
        serving.cancel_scope.cancel()
    return figures
