"""A throwaway PostgreSQL on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

# PostgreSQL refuses to run as root.
USER = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def programs() -> Path | None:
    """The folder with the server's programs. Debian keeps them off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: int(path.parts[-3]))
    initdb = found[-1] if found else shutil.which("initdb")
    return None if initdb is None else Path(initdb).resolve().parent


class Postgres:
    def __init__(self, folder: Path, settings: str) -> None:
        self.folder = folder
        self.settings = settings
        self._numbers = count(1)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"mesh_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} {self.settings}"
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self, mode: str = "immediate") -> None:
        """`immediate` is a crash, and `fast` a clean shutdown."""
        self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", mode, check=False)

    def run(self, program: str, *arguments: str, check: bool = True) -> None:
        command = [str(Path(programs() or "", program)), *arguments]
        subprocess.run(command, cwd=self.folder, user=USER, check=check, capture_output=True, timeout=60)


@contextmanager
def throwaway(settings: str = "", parent: Path | None = None) -> Iterator[Postgres]:
    """Its files go in `parent`, except under root, whose folders the server's user could not enter."""
    within = "/var/tmp" if parent and USER else parent
    with tempfile.TemporaryDirectory(prefix="meshcore-postgres-", dir=within) as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Postgres(Path(folder), settings)
        server.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.stop()
