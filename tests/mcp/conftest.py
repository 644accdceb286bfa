import os
import signal
import time

import pytest
import trio

from meshcore import Limits, open_mesh
from meshcore.client.home import home
from meshcore.store.memory import MemoryStore
from meshcore.transports.cli import local

from .rig import stand_in_for_codex


@pytest.fixture(autouse=True)
def user(private_home, tmp_path, monkeypatch):
    """A user's home folder with no client settings in it. A server that a bridge starts is ended afterwards."""
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX"))]:
        monkeypatch.delenv(name)
    folder = tmp_path / "user"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("LOGNAME", "Ada.L")
    (home() / "config.toml").write_text('bind = "127.0.0.1:0"\n')
    yield folder
    if server := local.running_server():
        os.kill(server.pid, signal.SIGKILL)


@pytest.fixture(autouse=True)
def codex_calls(tmp_path, monkeypatch):
    """It stands first on PATH in every test, so a real `codex` is never run."""
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return stand_in_for_codex(tmp_path / "bin")


@pytest.fixture
async def mesh():
    """Its wall clock follows trio's, which a test may make virtual."""
    offset = time.time() - trio.current_time()
    store = MemoryStore(clock=lambda: offset + trio.current_time())
    async with open_mesh(store, limits=Limits(participant_per_minute=None, account_per_minute=None)) as mesh:
        yield mesh
