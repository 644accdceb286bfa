"""NATS JetStream on files: a subject for each inbox, read by durable push consumers.

All agents share one connection, so the client joins their writes. `Nats-Msg-Id` carries the idempotency key.
Acks are sent without waiting, and confirmed once at the end.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import nats
from nats.aio.msg import Msg
from nats.js import JetStreamContext

from ..harness import Figures, Unavailable, free_port, program, server
from ..harness.machine import versions
from ..workloads.fan import Fan
from ..workloads.letters import Letter, decode, echoed
from ..workloads.round_trip import Echo, round_trip


@asynccontextmanager
async def running(folder: Path, synced: bool, subjects: Sequence[str]) -> AsyncIterator[JetStreamContext]:
    executable, port, config = program("nats-server"), free_port(), folder / "nats.conf"
    if synced and [int(part) for part in versions()["nats-server"].split(".")] < [2, 10]:
        raise Unavailable("sync_interval needs nats-server 2.10 or later: run benchmarks/setup.sh")
    sync = "sync_interval: always" if synced else ""
    config.write_text(f'listen: "127.0.0.1:{port}"\njetstream {{\nstore_dir: "{folder}"\n{sync}\n}}\n')
    with server(executable, "--config", config, port=port):
        async with await nats.connect(f"nats://127.0.0.1:{port}") as connection:
            stream = connection.jetstream(timeout=30)
            for index, subject in enumerate(subjects):
                await stream.add_stream(name=f"mail-{index}", subjects=[subject])
            yield stream


def _stream_subjects(inboxes: list[str], synced: bool) -> list[str]:
    """A stream syncs one message at a time, so several overlap their syncs. Unsynced, one is quicker."""
    return inboxes if synced else ["inbox.*"]


async def fan(folder: Path, each: int, *, synced: bool) -> Figures:
    workload = Fan(each)
    inboxes = [f"inbox.{index}" for index in range(workload.width)]

    async def handle(message: Msg) -> None:
        workload.arrived(*decode(message.data))
        await message.ack()

    def send(sender: int, receiver: int, letter: Letter) -> Awaitable[object]:
        return stream.publish(inboxes[receiver], letter.encode(), headers={"Nats-Msg-Id": letter.key})

    async def acknowledged() -> bool:
        states = await asyncio.gather(*(consumer.consumer_info() for consumer in consumers))
        return not any(state.num_ack_pending for state in states)

    subjects = _stream_subjects(inboxes, synced)
    async with running(folder, synced, subjects) as stream:
        consumers = [
            await stream.subscribe(subject, durable="reader", cb=handle, manual_ack=True)
            for subject in subjects
        ]
        await workload.run(send, acknowledged)
    return workload.figures()


async def ask_and_answer(folder: Path, count: int, *, synced: bool) -> Figures:
    """Request and reply are both stored. Core NATS request-reply is quicker, but keeps neither."""
    replies: asyncio.Queue[Msg] = asyncio.Queue()

    async def respond(request: Msg) -> None:
        await stream.publish("inbox.asker", echoed(request.data))
        await request.ack()

    async def ask(letter: Letter) -> Echo:
        await stream.publish("inbox.responder", letter.encode(), headers={"Nats-Msg-Id": letter.key})
        reply = await replies.get()
        await reply.ack()
        return decode(reply.data)

    subjects = _stream_subjects(["inbox.asker", "inbox.responder"], synced)
    async with running(folder, synced, subjects) as stream:
        await stream.subscribe("inbox.responder", durable="responder", cb=respond, manual_ack=True)
        await stream.subscribe("inbox.asker", durable="asker", cb=replies.put, manual_ack=True)
        return await round_trip(ask, count)
