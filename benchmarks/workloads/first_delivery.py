"""`python -m benchmarks.workloads.first_delivery STORE HANDLE`: start a mesh, and serve one message."""

import os
import sys
from pathlib import Path

import trio

from meshcore import Message, open_mesh


async def report(message: Message) -> None:
    """Print the process's peak memory in KiB, and stop it there."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print(status["VmHWM"].split()[0], flush=True)
    os._exit(0)


async def main(store: str, handle: str) -> None:
    async with open_mesh(store) as mesh:
        await (await mesh.agent(handle)).serve(report)


if __name__ == "__main__":
    trio.run(main, sys.argv[1], sys.argv[2])
