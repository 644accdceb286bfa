"""A whole transport in one file: lines of JSON over TCP. It needs no change to meshcore.

A connection's first line is a token. Each later one is [operation, fields], and gets one line back.
"""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import trio

from meshcore import Refusal, open_mesh
from meshcore.actors.node import Node
from meshcore.model.commands import Ack, Command, Read, Send
from meshcore.model.convert import converter, structure
from meshcore.model.views import NOBODY
from meshcore.transports.inprocess.links import NodeLink

OPERATIONS: dict[str, type[Command[Any]]] = {"send": Send, "read": Read, "ack": Ack}
MAX_LINE_BYTES = 256 * 1024


async def serve(node: Node, *, task_status: trio.TaskStatus[int]) -> None:
    """Started with its port, and runs until cancelled."""
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    task_status.started(listener.socket.getsockname()[1])
    await trio.serve_listeners(partial(converse, node), [listener])


async def converse(node: Node, stream: trio.SocketStream) -> None:
    connection = node.open_link()  # What it has read goes to other readers as soon as it closes.
    link = NodeLink(node, NOBODY, connection)
    try:
        with suppress(trio.BrokenResourceError):
            async with aclosing(lines(stream)) as incoming:
                async for line in incoming:
                    try:
                        if link.caller is NOBODY:
                            link, result = await link.also(line.decode("latin-1").strip()), None
                        else:
                            result = await link.call(command_in(line))
                        answer = {"result": converter.unstructure(result)}
                    except Refusal as refusal:
                        answer = {"refused": refusal.to_json()}
                    await stream.send_all(json.dumps(answer).encode() + b"\n")
    finally:
        node.close_link(connection)


def command_in(line: bytes) -> Command[Any]:
    try:
        operation, fields = json.loads(line)
        kind = OPERATIONS[operation]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Refusal("invalid_request", f"Write [operation, fields], with one of {[*OPERATIONS]}.") from None
    return structure(fields, kind)


async def lines(stream: trio.SocketStream) -> AsyncGenerator[bytes, None]:
    """It ends at a line that is too long."""
    rest = b""
    while len(rest) <= MAX_LINE_BYTES and (piece := await stream.receive_some()):
        *whole, rest = (rest + piece).split(b"\n")
        for line in whole:
            yield line


async def main() -> None:
    async with open_mesh(":memory:") as mesh, mesh.running(serve) as port:
        reviewer = await mesh.agent("acme/reviewer")
        token = await mesh.token((await mesh.agent("acme/writer")).handle)
        send = json.dumps(["send", {"to": "acme/reviewer", "text": "Please review", "client_id": "1"}])

        async with (
            await trio.open_tcp_stream("127.0.0.1", port) as stream,
            aclosing(lines(stream)) as answers,
        ):
            await stream.send_all(f"{token}\n{send}\n{send}\n".encode())
            await anext(answers)
            for _ in range(2):
                print("duplicate:", json.loads(await anext(answers))["result"]["duplicate"])

        for message in await reviewer.read():
            print(f"{message.sender}: {message.text}")


if __name__ == "__main__":
    trio.run(main)
