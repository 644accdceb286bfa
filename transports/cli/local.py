"""The server of this home folder: finding it, starting it, and the files through which it is found.

A server holds `server.lock` for as long as its process lives. So nothing needs cleaning up after a crash,
and the operator's token is never sent to whatever has taken a dead server's port.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from meshcore.client.home import home
from meshcore.model.refusals import Refusal

LOCK = "server.lock"
ADDRESS = "server.json"
TOKEN = "operator.token"
LAST_START = "last-start.json"
LOG = "server.log"

START_SECONDS = 60
_POLL_SECONDS = 0.02


class Running(NamedTuple):
    url: str
    pid: int


def find_server() -> tuple[str, str] | None:
    """The URL and token from the environment, else those of this home's server if it is running."""
    url, token = setting("MESHCORE_URL"), setting("MESHCORE_TOKEN")
    if url and token:
        return url, token
    server = running_server()
    if url and (server is None or not is_same_url(url, server.url)):
        detail = "MESHCORE_URL is not this home's running server, so set MESHCORE_TOKEN too."
        raise Refusal("unauthorized", detail)
    return None if server is None else (server.url, token or (home() / TOKEN).read_text().strip())


def ensure_server() -> tuple[str, str]:
    """Like `find_server`, but starts a detached server if none runs, with the options of the last one."""
    if found := find_server():
        return found
    from filelock import FileLock

    with FileLock(home() / "starting.lock", mode=0o600):
        return wait_for_server() or _start_detached()


def wait_for_server() -> tuple[str, str] | None:
    """Like `find_server`, but patient with a server that is still starting."""
    deadline = time.monotonic() + START_SECONDS
    while (found := find_server()) is None and is_claimed() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return found


def running_server() -> Running | None:
    address = read_record(ADDRESS) if is_claimed() else None
    return Running(address["url"], address["pid"]) if address else None


def is_claimed() -> bool:
    """Whether a server of this home is starting, running or stopping."""
    try:
        with open(home() / LOCK, "rb") as file:
            if sys.platform == "win32":
                file.read(1)  # Windows refuses to read a locked byte.
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):
        return True
    return False


@contextmanager
def claim() -> Iterator[None]:
    """Be this home's only server for the length of the block."""
    from filelock import FileLock, Timeout

    lock, deadline = FileLock(home() / LOCK, mode=0o600), time.monotonic() + START_SECONDS
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:  # Perhaps only by somebody who is looking, or by a rival that will fail to start.
            if (rival := running_server()) or time.monotonic() > deadline:
                where = f", at {rival.url} (process {rival.pid})" if rival else ""
                raise OSError(
                    f"A server is already running for {home()}{where}. Use that one, end it with"
                    " `meshcore stop`, or give this one a MESHCORE_HOME of its own."
                ) from None
            time.sleep(_POLL_SECONDS)
    try:
        (home() / ADDRESS).unlink(missing_ok=True)
        yield
    finally:
        (home() / ADDRESS).unlink(missing_ok=True)
        lock.release()


def is_same_url(typed: str, served: str) -> bool:
    return served in (url := typed.rstrip("/").lower(), url.replace("//localhost:", "//127.0.0.1:"))


def setting(variable: str) -> str | None:
    return os.environ.get(variable, "").strip() or None


def read_record(name: str) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads((home() / name).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return record


def write_private(name: str, content: str) -> None:
    """Readers see the old content or the new, and other users neither."""
    draft = home() / f"{name}.new"
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(content + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(home() / name)


def _start_detached() -> tuple[str, str]:
    import subprocess
    import threading

    folder = home().resolve()
    with open(os.open(folder / LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "meshcore", "serve", "--resume"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder,
            env={**os.environ, "MESHCORE_HOME": str(folder), "MESHCORE_TOKEN": ""},
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # So that it leaves no zombie.
    deadline = time.monotonic() + START_SECONDS
    while process.returncode is None and time.monotonic() < deadline:
        if found := find_server():
            return found
        time.sleep(_POLL_SECONDS)
    if found := find_server():  # One that was started by hand won the race.
        return found
    raise Refusal("store_unavailable", f"The local server did not start. {last_words()}")


def last_words() -> str:
    """How the log of the last detached server ends."""
    log = home() / LOG
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    return f"{log} ends: {last_line[:500]}"
