"""A throwaway PostgreSQL on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg


def programs():
    """The folder with the server's programs, or None. Debian keeps them off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: int(path.parts[-3]))
    initdb = found[-1] if found else shutil.which("initdb")
    return None if initdb is None else Path(initdb).resolve().parent


class Postgres:
    def __init__(self, folder, settings):
        self.folder = folder
        self.settings = settings
        self._numbers = count(1)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"mesh_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} {self.settings}"
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self, mode="immediate"):
        self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", mode, check=False)

    def run(self, program, *arguments, check=True):
        # PostgreSQL refuses to run as root.
        user = "postgres" if os.geteuid() == 0 else None
        command = [programs() / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=user, check=check, capture_output=True, timeout=60)


@contextmanager
def throwaway(settings=""):
    with tempfile.TemporaryDirectory(prefix="meshcore-postgres-") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
        server = Postgres(folder, settings)
        server.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.stop()
