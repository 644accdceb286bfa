"""SIGKILL a server over and over while it is under load, and check that nothing confirmed is lost."""

import argparse
import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from .rig import Load, Server, conclude, losses, scratch


def run(folder: Path, *, kills: int, rate: float) -> dict[str, Any]:
    pauses = random.Random(0)
    with Server(folder) as server, Load(server, rate=rate) as load:
        for _ in range(kills):
            time.sleep(pauses.uniform(0, 0.3))
            server.kill()
            server.start()
            server.await_messages()
        report = load.report()
    return {"kills": kills, "load": report, "faults": losses(report) + corruption(server.db)}


def corruption(db: Path) -> list[str]:
    with closing(sqlite3.connect(db)) as connection:
        return [finding for (finding,) in connection.execute("PRAGMA integrity_check") if finding != "ok"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--rate", type=float, default=200)
    with scratch() as folder:
        conclude(run(folder, **vars(parser.parse_args())))
