"""A2A tasks through `meshcore serve`, from the official client. On asyncio."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from time import perf_counter

import anyio
import httpx
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.types import ListTasksRequest

from meshcore import Message, Reply, connect, open_mesh

from ..harness import Figures
from ..peers.a2a_sdk import echo_in, send_letter
from .agents import NO_RATE_LIMITS
from .letters import Letter
from .round_trip import Echo, round_trip
from .streamed import Served, served
from .timing import WrongResult, percentiles

ASKER, RESPONDER = "bench/asker", "bench/responder"
PAGE_SIZE = 50


@asynccontextmanager
async def _client(mesh: Served) -> AsyncIterator[Client]:
    headers = {"authorization": f"Bearer {mesh.tokens[0]}"}
    async with httpx.AsyncClient(headers=headers, timeout=None, trust_env=False) as http:
        factory = ClientFactory(ClientConfig(streaming=False, httpx_client=http))
        yield await factory.create_from_url(f"{mesh.url}/a2a/{RESPONDER}")


async def ask_and_answer(folder: Path, count: int) -> Figures:
    async def echo(message: Message) -> Reply:
        return Reply(message.text, data=message.data)

    async def ask(letter: Letter) -> Echo:
        return echo_in(await send_letter(client, letter))

    async with (
        served(folder, [ASKER, RESPONDER]) as mesh,
        connect(mesh.url, mesh.tokens[1]) as responder,
        _client(mesh) as client,
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(responder.serve, echo)
        figures = await round_trip(ask, count)
        tasks.cancel_scope.cancel()
    return figures


async def listing(folder: Path, stored: int, pages: int) -> Figures:
    """Fetch the first page again and again, with `stored` tasks in the conversation."""
    async with open_mesh(folder / "mesh.db", limits=NO_RATE_LIMITS) as embedded:
        asker = await embedded.agent(ASKER)
        await embedded.agent(RESPONDER, capacity=stored)

        async def submit(numbers: range) -> None:
            for number in numbers:
                await asker.send(RESPONDER, "Please review", correlation_id=str(number))

        async with anyio.create_task_group() as tasks:
            for first in range(256):
                tasks.start_soon(submit, range(first, stored, 256))

    seconds = []
    async with served(folder, [ASKER]) as mesh, _client(mesh) as client:
        for _ in range(pages):
            started = perf_counter()
            page = await client.list_tasks(ListTasksRequest(page_size=PAGE_SIZE))
            seconds.append(perf_counter() - started)
            if len(page.tasks) != min(stored, PAGE_SIZE):
                raise WrongResult(f"A page had {len(page.tasks)} tasks")
    return percentiles(seconds)
