"""a2a-sdk's client over JSON-RPC, to its server in another process.

A2A has no mailbox: a send returns once the agent has answered, and one server stands for all the receivers.
"""

import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import httpx
from a2a.client import Client, ClientConfig, ClientFactory, minimal_agent_card
from a2a.helpers import get_data_parts, new_data_part, new_text_part
from a2a.types import Artifact, Message, Role, SendMessageRequest

from ..harness import Figures, free_port, server
from ..workloads.fan import Fan
from ..workloads.letters import Letter
from ..workloads.round_trip import Echo, round_trip


@asynccontextmanager
async def running(database: Path | None, clients: int) -> AsyncIterator[list[Client]]:
    """An HTTP client for each sender, since httpx's pool slows as it grows."""
    port = free_port()
    card = minimal_agent_card(f"http://127.0.0.1:{port}/", ["JSONRPC"])
    tls = httpx.create_ssl_context()  # unused, but slow enough to make that it is worth sharing
    arguments = [str(port), str(database)] if database else [str(port)]
    with server(sys.executable, "-m", "benchmarks.peers.a2a_server", *arguments, port=port):
        async with AsyncExitStack() as stack:

            def connect() -> Client:
                http = httpx.AsyncClient(timeout=None, verify=tls, trust_env=False)
                stack.push_async_callback(http.aclose)
                return ClientFactory(ClientConfig(streaming=False, httpx_client=http)).create(card)

            yield [connect() for _ in range(clients)]


async def send_letter(client: Client, letter: Letter) -> Artifact:
    parts = [new_text_part(letter.text), new_data_part(letter.data)]
    request = SendMessageRequest(message=Message(message_id=letter.key, role=Role.ROLE_USER, parts=parts))
    [response] = [response async for response in client.send_message(request)]
    artifact: Artifact = response.task.artifacts[0]
    return artifact


def echo_in(artifact: Artifact) -> Echo:
    return artifact.parts[0].text, get_data_parts(artifact.parts)[0]


async def fan(database: Path | None, each: int) -> Figures:
    workload = Fan(each)

    async def send(sender: int, receiver: int, letter: Letter) -> None:
        artifact = await send_letter(clients[sender], letter)
        workload.arrived(*echo_in(artifact), at=artifact.metadata.fields["at"].number_value)

    async with running(database, workload.width) as clients:
        await workload.run(send)
    return workload.figures()


async def ask_and_answer(database: Path | None, count: int) -> Figures:
    async def ask(letter: Letter) -> Echo:
        return echo_in(await send_letter(client, letter))

    async with running(database, 1) as [client]:
        return await round_trip(ask, count)
