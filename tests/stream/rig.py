"""A served mesh, a relay that can fail, a client that speaks the wire by hand, and a server to kill."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import attrs
import trio
from wsproto import ConnectionType, WSConnection, events

from meshcore import Agent, Limits, Mesh

NO_RATES = Limits(participant_per_minute=None, account_per_minute=None)
PATIENCE_SECONDS = 30
GIF = b"GIF89a"


def port_of(url):
    return int(url.rpartition(":")[2])


async def until(condition):
    with anyio.fail_after(PATIENCE_SECONDS):
        while not condition():
            await anyio.sleep(0.005)


async def until_status(agent, message_id, status):
    with anyio.fail_after(PATIENCE_SECONDS):
        while await agent.status(message_id) != status:
            await anyio.sleep(0.005)


@attrs.frozen
class Site:
    mesh: Mesh
    url: str
    ann: Agent
    bob: Agent
    ann_token: str
    bob_token: str

    @classmethod
    async def on(cls, mesh, url):
        ann, bob = [await mesh.agent(handle, capacity=None) for handle in ("acme/ann", "acme/bob")]
        return cls(mesh, url, ann, bob, await mesh.token(ann.handle), await mesh.token(bob.handle))

    @property
    def connections(self):
        return len(self.mesh.node.world.presence.links) - 1

    @property
    def waits(self):
        node = self.mesh.node
        return sum(call.link not in (None, node.host_link) for call in node.world.waiting)


class Relay:
    """Stands between a client and its server, as a network does."""

    def __init__(self, target):
        self.target = target
        self.url = None
        self.is_down = False
        self.holds_requests = self.holds_answers = False
        self.held_bytes = 0
        self.requests = []
        """Each read from a client."""
        self._connections = set()

    @classmethod
    async def start(cls, nursery, target):
        relay = cls(target)
        [listener] = await nursery.start(lambda task_status: relay._listen(task_status))
        relay.url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        return relay

    def freeze(self):
        self.holds_requests = self.holds_answers = True

    def cut(self):
        """End every connection. What was held is lost, and new connections work."""
        for scope in self._connections:
            scope.cancel()
        self.holds_requests = self.holds_answers = False
        self.held_bytes = 0

    async def _listen(self, task_status):
        await trio.serve_tcp(self._serve, 0, host="127.0.0.1", task_status=task_status)

    async def _serve(self, client):
        if self.is_down:
            return
        async with await trio.open_tcp_stream("127.0.0.1", port_of(self.target)) as server:
            async with trio.open_nursery() as pumps:
                self._connections.add(pumps.cancel_scope)
                pumps.start_soon(self._pump, client, server, True, pumps.cancel_scope)
                pumps.start_soon(self._pump, server, client, False, pumps.cancel_scope)
            self._connections.remove(pumps.cancel_scope)

    async def _pump(self, source, sink, is_request, scope):
        def holds():
            return self.holds_requests if is_request else self.holds_answers

        with suppress(trio.BrokenResourceError):
            async for data in source:
                if is_request:
                    self.requests.append(data)
                self.held_bytes += len(data) * holds()
                while holds():
                    await trio.sleep(0.005)
                await sink.send_all(data)
        while holds():
            await trio.sleep(0.005)
        scope.cancel()


class ByHand:
    """A client written from docs/stream.md alone, which shares no code with `connect`."""

    def __init__(self, stream):
        self.stream = stream
        self.protocol = WSConnection(ConnectionType.CLIENT)
        self.frames = 0
        self._answers = {}

    async def event(self):
        with trio.fail_after(PATIENCE_SECONDS):
            while (event := next(self.protocol.events(), None)) is None:
                self.protocol.receive_data(await self.stream.receive_some() or None)
        return event

    async def say(self, message):
        if not isinstance(message, str | bytes):
            message = json.dumps(message)
        kind = events.TextMessage if isinstance(message, str) else events.BytesMessage
        await self.stream.send_all(self.protocol.send(kind(message)))

    async def hear(self):
        """The next message, or the event that closes the connection."""
        parts = []
        while isinstance(event := await self.event(), events.Message):
            parts.append(event.data)
            if event.message_finished:
                return event.data[:0].join(parts)
        return event

    async def answer(self, id):
        """The result, or the refusal's object."""
        while id not in self._answers:
            frame = await self.hear()
            if isinstance(frame, bytes):
                pieces = [frame]
                while pieces[-1][:1] == b"+":
                    pieces.append(await self.hear())
                frame = b"".join(piece[1:] for piece in pieces)
            if frame not in ("ping", "pong"):
                self.frames += 1
                self._answers |= {item[0]: item[-1] for item in json.loads(frame)}
        return self._answers.pop(id)

    async def call(self, name, agent=0, **fields):
        await self.say([[0, agent, name, fields]])
        return await self.answer(0)

    async def closed(self):
        while not isinstance(event := await self.hear(), events.CloseConnection):
            pass
        return event


@asynccontextmanager
async def by_hand(url, token, target="/v1/stream", *, accepted=True):
    async with await trio.open_tcp_stream("127.0.0.1", port_of(url)) as stream:
        client = ByHand(stream)
        headers = [(b"authorization", f"Bearer {token}".encode())] if token else []
        await stream.send_all(
            client.protocol.send(events.Request("127.0.0.1", target, extra_headers=headers))
        )
        if accepted:
            assert isinstance(await client.event(), events.AcceptConnection)
        yield client


class ServerProcess:
    def __init__(self, database):
        self.database = database
        self.url = "http://127.0.0.1:0"
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """On the port that it had before, if any."""
        script = Path(__file__).with_name("server_process.py")
        command = [sys.executable, script, self.database, self.url.removeprefix("http://")]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url, "the server did not start"

    def kill(self):
        self.process.kill()
        self.process.communicate()

    async def kill_and_restart(self):
        self.kill()
        await anyio.to_thread.run_sync(self.start)
