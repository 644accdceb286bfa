"""The ASGI app of `/v1/stream`: the handshake, the heartbeat, and reading frames."""

from contextlib import suppress
from urllib.parse import parse_qsl

import trio

from meshcore.actors.node import Node
from meshcore.model.refusals import Refusal, invalid

from ..http.asgi import App, Receive, Scope, Send
from ..http.auth import Gate
from ..http.listener import stopping
from ..http.problems import send_problem
from . import framing, wire
from .peer import Peer

MAX_FRAME_BYTES = 14 * 2**20
"""The largest image, in base64."""
SILENCE_SECONDS = 15
"""A peer that is silent for this long is pinged, and after as long again it is dropped."""


async def mount(node: Node, *, task_status: trio.TaskStatus[App] = trio.TASK_STATUS_IGNORED) -> None:
    task_status.started(StreamApp(node))
    await trio.sleep_forever()


class StreamApp:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._gate = Gate(node)
        self._peers: dict[object, Peer] = {}
        """By the name that each client gave itself."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            caller = (await self._gate.sign_in(scope)).caller
            agent, client = _parse_address(scope)
        except Refusal as refusal:
            return await send_problem(scope, send, refusal)
        await receive()
        await send({"type": "websocket.accept"})
        if client in self._peers:  # It has given up on that connection, which must not take its mail.
            self._peers[client].end(1000, "The client has connected again.")
        async with trio.open_nursery() as nursery:
            peer = self._peers[client] = Peer(self._node, send, nursery)
            try:
                peer.seat(agent, caller)
                await _listen(peer, receive)
            except framing.Malformed as error:
                peer.end(1008, str(error))
            finally:
                peer.end()
                if self._peers.get(client) is peer:
                    del self._peers[client]
                # All at once, or the last to go would be handed what the first was working on.
                while self._peers and stopping(scope).is_set():
                    self._peers.popitem()[1].end(1001, "The server is stopping.")
        code, reason = peer.farewell
        await send(
            {"type": "websocket.close", "code": code, "reason": reason.encode()[:120].decode(errors="ignore")}
        )
        return None


def _parse_address(scope: Scope) -> tuple[int, object]:
    """The number of the handshake's agent, and the client's name."""
    if scope["type"] != "websocket" or scope["path"] != framing.PATH:
        raise Refusal("invalid_request", f"Open a WebSocket to {framing.PATH}.")
    query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
    client = query.get("client")
    if client is not None and not 16 <= len(client) <= 128:
        raise invalid("client", "must be 16 to 128 random characters")
    with suppress(ValueError):
        if 0 <= (agent := int(query.get("agent", "0"))) <= 2**53:
            return agent, client or object()
    raise invalid("agent", "must be a whole number from 0 to 2^53")


async def _listen(peer: Peer, receive: Receive) -> None:
    joiner, pinged = framing.Joiner(MAX_FRAME_BYTES), False
    while True:
        event = None
        with trio.move_on_after(SILENCE_SECONDS):
            event = await receive()
        if event is None:
            if pinged:
                return peer.end(1001, "No answer came to a ping.")
            peer.beat(framing.PING)
        elif event["type"] == "websocket.disconnect":
            return None
        else:
            await _hear(peer, joiner, event["bytes"] if event["text"] is None else event["text"].encode())
        pinged = event is None


async def _hear(peer: Peer, joiner: framing.Joiner, message: bytes) -> None:
    frame = joiner.add(message)
    # A client cannot get a ping past its own long upload, so each piece counts as one.
    if frame is None or frame == framing.PING:
        peer.beat(framing.PONG)
    elif frame != framing.PONG:
        await peer.take(wire.decode_requests(frame))
    await trio.lowlevel.checkpoint()
