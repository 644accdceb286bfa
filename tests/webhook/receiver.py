"""A webhook receiver on loopback, whose answers a test scripts."""

import json
from contextlib import asynccontextmanager, suppress
from math import inf
from types import SimpleNamespace

import h11
import trio


def answer(status, headers=""):
    return f"HTTP/1.1 {status} X\r\nContent-Length: 0\r\n{headers}\r\n".encode()


class Receiver:
    """`script` holds its next answers, as bytes or an async function of the stream. After that it says 200."""

    def __init__(self, socket, nursery, tls):
        self.port = socket.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook"
        self.script, self.posts = [], []
        self.connections = self.open = 0
        self._socket, self._nursery, self._tls = socket, nursery, tls
        self._arrived, self._arrivals = trio.open_memory_channel(inf)

    def listen(self):
        self._socket.listen()
        self._nursery.start_soon(trio.serve_listeners, self._serve, [trio.SocketListener(self._socket)])

    async def next(self):
        with trio.fail_after(20):
            return await self._arrivals.receive()

    async def _serve(self, stream):
        self.connections += 1
        self.open += 1
        if self._tls:
            stream = trio.SSLStream(stream, self._tls, server_side=True, https_compatible=True)
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            while post := await _read_request(stream):
                self.posts.append(post)
                self._arrived.send_nowait(post)
                reply = self.script.pop(0) if self.script else answer(200)
                await (reply(stream) if callable(reply) else stream.send_all(reply))
        self.open -= 1


async def _read_request(stream):
    parser, body = h11.Connection(h11.SERVER), b""
    while not isinstance(event := parser.next_event(), h11.EndOfMessage):
        if event is h11.NEED_DATA:
            if not (data := await stream.receive_some()):
                return None
            parser.receive_data(data)
        elif isinstance(event, h11.Request):
            target, headers = event.target, {name.decode(): value.decode() for name, value in event.headers}
        else:
            body += event.data
    return SimpleNamespace(
        target=target, headers=headers, body=body, at=trio.current_time(), **json.loads(body)
    )


@asynccontextmanager
async def receiving(*, listen=True, tls=None):
    """Its port is its own from the start, and refuses connections until it listens."""
    with trio.socket.socket() as socket:
        await socket.bind(("127.0.0.1", 0))
        async with trio.open_nursery() as nursery:
            receiver = Receiver(socket, nursery, tls)
            if listen:
                receiver.listen()
            yield receiver
            nursery.cancel_scope.cancel()
