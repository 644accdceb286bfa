"""SIGKILL a server over and over while it is under load, and check that nothing confirmed is lost."""

import argparse
import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from .rig import Load, Server, conclude, losses, scratch


def run(folder: Path, *, kills: int, rate: float, seconds_each: float) -> dict[str, Any]:
    """A run of the load has a fixed length, so it is repeated, on the same file, until all the kills are in."""
    pauses, killed, reports = random.Random(0), 0, []
    with Server(folder) as server:
        while killed < kills:
            seconds = seconds_each * (kills - killed)
            with Load(server, rate=rate, seconds=seconds) as load:
                # The last seconds are left alone, so that every kill lands while messages are being sent.
                stop_at = time.monotonic() + 0.8 * seconds
                while killed < kills and time.monotonic() < stop_at:
                    server.kill()
                    killed += 1
                    server.start()
                    server.await_messages()
                    time.sleep(pauses.uniform(0, 0.3))
                reports.append(load.report())
    faults = [fault for report in reports for fault in losses(report)]
    return {"kills": killed, "loads": reports, "faults": faults + corruption(server.db)}


def corruption(db: Path) -> list[str]:
    with closing(sqlite3.connect(db)) as connection:
        return [finding for (finding,) in connection.execute("PRAGMA integrity_check") if finding != "ok"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--rate", type=float, default=200)
    parser.add_argument("--seconds-each", type=float, default=3, help="of load, for each kill")
    with scratch() as folder:
        conclude(run(folder, **vars(parser.parse_args())))
