"""Keep a server under load while clients come and go, and check that nothing in it grows."""

import argparse
import json
import socket
import struct
from collections import Counter
from collections.abc import Awaitable, Callable
from itertools import count, cycle
from pathlib import Path
from statistics import median
from typing import Any

import trio

from meshcore import Message, Operator, connect

from .rig import Load, Server, conclude, losses, scratch

SAMPLES = 90
GROWTH_ALLOWED = {"memory_mib": 8, "tasks": 10, "descriptors": 5, "actors": 100, "wal_mib": 1}
"""From the middle third of the run to the last. The first third is for caches to fill."""


def run(folder: Path, *, seconds: float, rate: float, visits_per_second: float) -> dict[str, Any]:
    with Server(folder) as server, Load(server, rate=rate, seconds=seconds + 600, size=1_000) as load:
        samples, visits = trio.run(_visit_and_watch, server, seconds, visits_per_second)
        report = load.report()
        errors = [line for line in server.log.read_text().splitlines() if "ERROR" in line.upper()]
    thirds = {name: by_thirds([sample[name] for sample in samples]) for name in GROWTH_ALLOWED}
    faults = losses(report) + growth(thirds) + errors[:10]
    return {"visits": visits, "thirds": thirds, "load": report, "faults": faults}


def by_thirds(values: list[float]) -> dict[str, list[float]]:
    thirds = [values[len(values) * n // 3 : len(values) * (n + 1) // 3] for n in range(3)]
    return {
        name: [round(of(third), 1) for third in thirds] for name, of in (("median", median), ("max", max))
    }


def growth(thirds: dict[str, dict[str, list[float]]]) -> list[str]:
    medians = {name: figures["median"] for name, figures in thirds.items()}
    return [
        f"{name} grew from {middle} to {last}"
        for name, (_, middle, last) in medians.items()
        if last > middle + GROWTH_ALLOWED[name]
    ]


async def _visit_and_watch(
    server: Server, seconds: float, visits_per_second: float
) -> tuple[list[dict[str, float]], Counter[str]]:
    samples, visits, began = [], Counter[str](), trio.current_time()

    async def keep_visiting(operator: Operator) -> None:
        for number, way in zip(count(), cycle(_WAYS)):
            await trio.sleep_until(began + number / visits_per_second)
            await _visit(server, operator, number, way)
            visits[way.__name__.lstrip("_")] += 1

    async with connect(server.url, server.token) as operator, trio.open_nursery() as nursery:
        await operator.configure("visitors")
        await operator.set_rate("visitors", 0)
        nursery.start_soon(keep_visiting, operator)
        for number in range(SAMPLES):
            await trio.sleep_until(began + seconds * number / SAMPLES)
            samples.append(await trio.to_thread.run_sync(_sample, server))
        nursery.cancel_scope.cancel()
    return samples, visits


def _sample(server: Server) -> dict[str, float]:
    metrics = server.metrics()
    return {
        "memory_mib": metrics["process_resident_memory_bytes"] / 2**20,
        "tasks": metrics["meshcore_tasks"],
        "descriptors": metrics["process_open_fds"],
        "actors": metrics["meshcore_actors"],
        "wal_mib": Path(f"{server.db}-wal").stat().st_size / 2**20,
    }


async def _visit(
    server: Server, operator: Operator, number: int, way: Callable[..., Awaitable[None]]
) -> None:
    """Two agents that have never been seen before, and never will be again."""
    handles = [(await operator.configure(f"visitors/{role}-{number}")).handle for role in ("guest", "host")]
    await way(server, *[await operator.token(handle) for handle in handles])
    for handle in handles:
        await operator.remove(handle)


async def _ask_and_answer(server: Server, guest_token: str, host_token: str) -> None:
    async def answer(message: Message) -> str:
        return "Here"

    async with (
        connect(server.url, guest_token) as guest,
        connect(server.url, host_token) as host,
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(host.serve, answer)
        await guest.ask(host.handle, "Anybody there?")
        nursery.cancel_scope.cancel()


async def _leave_mail_unacknowledged(server: Server, guest_token: str, host_token: str) -> None:
    async with connect(server.url, guest_token) as guest:
        host = await guest.also(host_token)
        await guest.send(host.handle, "Goodbye")
        await host.read(wait=5)


async def _reset_a_long_poll(server: Server, token: str, _: str) -> None:
    body = json.dumps({"wait": 60})
    await _reset_after(server, token, "POST /v1/read", f"Content-Length: {len(body)}\r\n\r\n{body}")


async def _reset_a_stream(server: Server, token: str, _: str) -> None:
    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    await _reset_after(server, token, "GET /v1/stream", f"{upgrade}Sec-WebSocket-Key: {'A' * 22}==\r\n\r\n")


async def _reset_after(server: Server, token: str, request: str, rest: str) -> None:
    """Vanish with no goodbye, as a killed client does."""
    head = f"{request} HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\nAuthorization: Bearer {token}\r\n"
    async with await trio.open_tcp_stream("127.0.0.1", server.port) as stream:
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        await stream.send_all((head + rest).encode())
        with trio.move_on_after(0.1):
            answer = await stream.receive_some()
            assert answer.startswith(b"HTTP/1.1 101"), answer


_WAYS = _ask_and_answer, _leave_mail_unacknowledged, _reset_a_long_poll, _reset_a_stream

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=900)
    parser.add_argument("--rate", type=float, default=100)
    parser.add_argument("--visits-per-second", type=float, default=3)
    with scratch() as folder:
        conclude(run(folder, **vars(parser.parse_args())))
