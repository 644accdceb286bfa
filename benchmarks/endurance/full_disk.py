"""Fill the disk under a loaded server, kill it there, free the space, and check that nothing confirmed is lost.

The disk is a small tmpfs in a mount namespace of this script's own, which needs Linux but not root.
"""

import argparse
import errno
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from .kills import corruption
from .rig import Load, Server, conclude, losses, scratch, until

DISK_MIB = 128


def run(folder: Path, disk: Path, *, rounds: int, rate: float, seconds_full: float) -> dict[str, Any]:
    ballast = disk / "ballast"
    with (
        Server(folder, disk / "mesh.db") as server,
        Load(server, rate=rate) as load,
    ):
        for _ in range(rounds):
            for restart in (False, True):
                _fill(ballast)
                until(lambda: not server.is_healthy(), "the store to fail")
                time.sleep(seconds_full)
                if restart:
                    server.kill()
                    server.start()
                ballast.unlink()
                until(server.is_healthy, "the store to recover")
                server.await_messages()
        report = load.report()
    faults = losses(report) + corruption(server.db)
    return {"times_full": 2 * rounds, "killed_while_full": rounds, "load": report, "faults": faults}


def _fill(ballast: Path) -> None:
    with ballast.open("wb", buffering=0) as file:
        try:
            for _ in range(2 * DISK_MIB):
                file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rate", type=float, default=200)
    parser.add_argument("--seconds-full", type=float, default=3, help="each time")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    if not options.pop("inside"):
        again = [sys.executable, "-m", __spec__.name, "--inside", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", *again])
    with scratch() as folder:
        (disk := folder / "disk").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MIB}m", "tmpfs", disk], check=True)
        try:
            conclude(run(folder, disk, **options))
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)
