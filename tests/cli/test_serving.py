"""The server's life, through real processes."""

import datetime
import ipaddress
import json
import os
import shlex
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
import trio
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from meshcore import connect
from meshcore.transports.cli import local

from ..support import refused
from .rig import MESHCORE, UNLIMITED, environment, meshcore, served


@pytest.fixture
def home(private_home):
    """A server that is left running in it is ended."""
    yield Path(os.environ["MESHCORE_HOME"])
    if server := local.running_server():
        os.kill(server.pid, signal.SIGKILL)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def test_a_new_server_says_what_to_do_next_and_that_works(run, tmp_path):
    with served(tmp_path / "new") as server:
        eventually(lambda: "meshcore open" in server.output.read_text())
        steps = server.output.read_text().split("another terminal:\n")[1].split("\n\n")[0].splitlines()
        outputs = [run(*shlex.split(step)[1:], MESHCORE_HOME=server.home).out for step in steps]
        assert "Please review" in outputs[-1]
        assert not [p for p in server.home.iterdir() if p != server.output and p.stat().st_mode & 0o077]


def test_after_sigkill_in_mid_send_it_has_every_confirmed_message_and_the_same_token(run, home):
    with served(home, *UNLIMITED) as server:
        run("agent", "add", "acme/writer")
        run("agent", "add", "acme/reviewer", "--capacity", 100_000)
        headers = {"Authorization": f"Bearer {run('token', 'acme/writer').out.strip()}"}
        operator, confirmed = server.token, []

        def send(lane):
            with suppress(httpx2.TransportError), httpx2.Client(headers=headers, timeout=60) as client:
                for number in range(5_000):
                    body = {"to": "acme/reviewer", "text": "x", "client_id": f"{lane}-{number}"}
                    confirmed.append(client.post(f"{server.url}/v1/messages", json=body).json()["id"])

        with ThreadPoolExecutor() as pool:
            senders = [pool.submit(send, lane) for lane in range(3)]
            eventually(lambda: len(confirmed) > 30)
            server.kill()
        assert [sender.result() for sender in senders] == [None] * 3
        assert "No server is running" in run("agent", status=1).err

        server.start()
        kept = run("history", "acme/writer", "--as", "acme/reviewer", "--last", 20_000, "--json").json
        assert set(confirmed) <= {message["id"] for message in kept}
        assert len({message["client_id"] for message in kept}) == len(kept)
        assert server.token == operator
        assert [token["handle"] for token in run("token", "list", "--json").json].count(None) == 1


def test_revoking_the_stored_token_replaces_it(run, home):
    with served(home) as server:
        run("token", "revoke", server.token)
        eventually(lambda: local.find_server()[1] != server.token)
        assert len(run("token", "list", "--json").json) == 1


def test_two_servers_racing_on_one_home_leave_one(run, home):
    command = [*MESHCORE, "serve", "--bind", "127.0.0.1:0"]
    options = {
        "env": environment(home),
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    with subprocess.Popen(command, **options) as one, subprocess.Popen(command, **options) as other:
        try:
            [loser] = eventually(lambda: [each for each in (one, other) if each.poll() is not None])
            winner, complaint = local.running_server(), loser.stderr.read()
            assert {winner.pid, loser.pid} == {one.pid, other.pid} and loser.returncode == 1
            assert "already running" in complaint and winner.url in complaint and complaint.count("\n") == 1
            run("doctor")
            run("stop")
            assert sorted([one.wait(30), other.wait(30)]) == [0, 1]
        finally:
            one.kill()
            other.kill()


def test_racing_clients_start_one_server_which_resumes_the_last_one(run, home, tmp_path):
    with served(home, "--db", tmp_path / "elsewhere.db") as first:
        run("agent", "add", "acme/writer")
    script = "from meshcore.transports.cli.local import ensure_server; print(*ensure_server())"

    def client(_):
        return subprocess.check_output(
            [sys.executable, "-c", script], env=environment(home), text=True, timeout=90
        )

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(client, range(8))) == {f"{first.url} {first.token}\n"}
    assert "acme/writer" in run("agent").out
    log = (home / "server.log").read_text()
    assert log.count('"Serving"') == 1 and "already running" not in log


def test_a_detached_server_that_cannot_start_says_why(home):
    (home / "config.toml").write_text("bnid = 0")
    with refused("store_unavailable", "did you mean `bind`"):
        local.ensure_server()


def test_a_start_that_fails_is_explained(home, tmp_path, nowhere):
    (tmp_path / "notes.txt").write_text("Not a database. " * 100)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, saying in [
            (("--bind", taken.getsockname()[1]), "the port is in use"),
            (("--bind", 0, "--db", tmp_path / "notes.txt"), "not a meshcore database"),
            (("--bind", 0, "--db", f"postgresql://me:hunter2@{nowhere}/mesh"), "PostgreSQL"),
        ]:
            complaint = meshcore(home, "serve", *options, status=1).stderr
            assert saying in complaint and "Traceback" not in complaint and "hunter2" not in complaint


async def test_it_stops_gracefully_with_streams_open_and_logs_no_body_or_secret(home):
    (home / "config.toml").write_text('[log]\nlevel = "debug"\nfile = "mesh.log"')
    with served(home) as server:
        async with connect(server.url, server.token) as operator:
            await operator.configure("acme/writer")
            token = await operator.token("acme/writer")
        async with (
            connect(server.url, token) as agent,
            httpx2.AsyncClient(base_url=server.url, headers={"Authorization": f"Bearer {token}"}) as http,
            trio.open_nursery() as nursery,
        ):
            await agent.send("acme", "a private body")
            await http.post(f"/v1/messages?token={token}", content=b'{"text": "a private body')
            nursery.start_soon(agent.serve, lambda message: None)
            while not (await agent.whoami()).connected:
                pass
            assert await trio.to_thread.run_sync(server.stop) == 0
            nursery.cancel_scope.cancel()
    log = (home / "mesh.log").read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert [line["event"] for line in lines[-2:]] == ["Stopping", "Stopped"]
    assert any(line.get("route") == "/v1/messages" and line["status"] == 400 for line in lines)
    assert not any(
        secret in log + server.output.read_text() for secret in (token, server.token, "private body")
    )
    assert local.find_server() is None


def test_tls_and_allowed_hosts(run, home):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (home / "c.pem").write_bytes(certificate.public_bytes(pem))
    (home / "k.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    (home / "config.toml").write_text(
        'allowed_hosts = ["mesh.test"]\n[tls]\ncertificate = "c.pem"\nkey = "k.pem"'
    )
    with served(home) as server:
        assert server.url.startswith("https://")
        assert "certificate" in run("doctor", status=1).out.lower()
        run("doctor", SSL_CERT_FILE=home / "c.pem")
        with httpx2.Client(
            base_url=server.url, verify=ssl.create_default_context(cafile=home / "c.pem")
        ) as http:
            statuses = [
                http.get("/healthz", headers={"Host": host}).status_code for host in ("mesh.test", "x.test")
            ]
        assert statuses == [200, 403]


def test_the_demo_survives_its_crash(home):
    demo = Path(__file__).parents[2] / "examples" / "demo.py"
    done = subprocess.run([sys.executable, demo], capture_output=True, text=True, timeout=110)
    assert (done.returncode, done.stderr) == (0, "")
    assert "kill -9" in done.stdout
    assert "10 messages in order, 10 acknowledged, 0 lost, 0 doubled." in done.stdout
    assert list(home.iterdir()) == []
