import gc
import io
import json
import socket
import sys
from itertools import count
from typing import NamedTuple

import pytest

from meshcore.transports.cli.main import main

from .rig import UNLIMITED, served

_accounts = count()


class Done(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("served"), *UNLIMITED) as running:
        yield running


@pytest.fixture
def nowhere():
    """An address on loopback that is ours, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a command in this process, which saves Python's start-up. Keywords are environment variables."""
    monkeypatch.setattr(gc, "freeze", lambda: None)

    def run(*arguments, status=0, input=b"", **variables):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input)))
            for name, value in variables.items():
                patch.setenv(name, str(value))
            try:
                main([*map(str, arguments)])
                code = 0
            except SystemExit as exit:
                code = exit.code or 0
        done = Done(*capsys.readouterr())
        assert code == status, done
        return done

    return run


@pytest.fixture
def cli(run, server, private_home, monkeypatch):
    """`run`, in the home of the shared server."""
    monkeypatch.setenv("MESHCORE_HOME", str(server.home))
    return run


@pytest.fixture
def acme(cli):
    """A new account, with a writer and a reviewer."""
    account = f"acme{next(_accounts)}"
    cli("agent", "add", f"{account}/writer")
    cli("agent", "add", f"{account}/reviewer")
    return account


@pytest.fixture
def writer(acme):
    return f"{acme}/writer"


@pytest.fixture
def reviewer(acme):
    return f"{acme}/reviewer"


@pytest.fixture
def as_owner(cli, acme):
    return {"MESHCORE_TOKEN": cli("token", acme).out.strip()}
