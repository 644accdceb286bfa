"""Real `meshcore` processes for tests.

with served(tmp_path / "home") as server:
    token = server.add("acme/writer")
    server.run("send", "--as", "acme/writer", "acme", "Hello")
    server.kill()
    server.start()  # The same port, store and operator's token.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

MESHCORE = [sys.executable, "-P", "-m", "meshcore"]
UNLIMITED = ("--participant-rate", "0", "--account-rate", "0")


def environment(home, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MESHCORE_")}
    return {**inherited, "MESHCORE_HOME": str(home), **variables}


def meshcore(home, *arguments, input="", status=0, **variables):
    """Run a command to its end. It must exit with `status`, unless that is None."""
    done = subprocess.run(
        [*MESHCORE, *map(str, arguments)],
        env=environment(home, **variables),
        input=input,
        capture_output=True,
        encoding="utf-8",
        timeout=90,
    )
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


class Server:
    """`meshcore serve` on a free port of loopback. `url` and `token`, the operator's, are set by `start`."""

    def __init__(self, home, *options):
        self.home = Path(home)
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.options = [*map(str, options)]
        self.output = self.home / "test-output.txt"
        self.process = self.url = self.token = None

    def start(self):
        bind = f"127.0.0.1:{urlsplit(self.url).port if self.url else 0}"
        with self.output.open("ab") as output:
            self.process = subprocess.Popen(
                [*MESHCORE, "serve", "--bind", bind, *self.options],
                env=environment(self.home),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(FileNotFoundError):
                address = json.loads((self.home / "server.json").read_text())
                if address["pid"] == self.process.pid:
                    self.url, self.token = address["url"], (self.home / "operator.token").read_text().strip()
                    return self
            time.sleep(0.02)
        self.kill()
        raise AssertionError(f"The server did not start:\n{self.output.read_text()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Gracefully. Returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def run(self, *arguments, **options):
        return meshcore(self.home, *arguments, **options)

    def add(self, handle, *options):
        """Create an agent, and return a token of its own. `connect(url, token)` is quicker for many."""
        self.run("agent", "add", handle, *options)
        return self.run("token", handle).stdout.strip()


@contextmanager
def served(home, *options):
    """A running server. `options` are those of `meshcore serve`, such as `*UNLIMITED`."""
    server = Server(home, *options).start()
    try:
        yield server
    finally:
        server.kill()
