"""What the figures were measured on."""

import os
import platform
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from .processes import program
from .suite import ROOT, Unavailable

SCRATCH = ROOT / "build/bench"  # not the system's temporary folder, which is often held in memory
LIBRARIES = ["trio", "uvloop", "redis", "hiredis", "nats-py", "autogen-core", "persist-queue", "a2a-sdk"]
SERVERS = ["redis-server", "nats-server"]


def hardware(scratch: Path) -> str:
    memory_gib = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{_processor()}, {os.cpu_count()} cores, {memory_gib:.0f} GiB, {platform.system()}, "
        f"{filesystem(scratch)} with a sync of {_sync_ms(scratch):.2f} ms, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )


def versions() -> dict[str, str]:
    found = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    for name in SERVERS:
        with suppress(Unavailable):
            found[name] = re.findall(r"\d+\.\d+\.\d+", _output(program(name), "--version"))[0]
    return found


def filesystem(folder: Path) -> str:
    if sys.platform != "linux":
        return "local disk"
    return _output("df", "--output=fstype", str(folder)).split()[-1]


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else []
    return models[0] if models else platform.machine()


def _sync_ms(folder: Path) -> float:
    """The median time to append one page and sync it."""
    seconds = []
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        for _ in range(100):
            started = time.perf_counter()
            file.write(bytes(4096))
            os.fsync(file.fileno())
            seconds.append(time.perf_counter() - started)
    return statistics.median(seconds) * 1000


def _output(*command: str) -> str:
    return subprocess.check_output(command, text=True)
