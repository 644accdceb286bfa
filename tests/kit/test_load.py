import json
import sys
import time
from xml.etree import ElementTree

import pytest
import trio

from meshcore import Limits, open_mesh
from meshcore.store.table import Table
from meshcore.testing import History, check
from meshcore.transports.load import Plan, plot, run_load
from meshcore.transports.load.report import Percentiles
from tests.support import refused


@pytest.fixture
async def mesh():
    async with open_mesh(":memory:", limits=Limits(participant_per_minute=5)) as mesh:
        yield mesh


@pytest.fixture
async def url(mesh):
    async with mesh.serve_http("127.0.0.1:0") as url:
        yield url


async def load(url, options):
    command = [sys.executable, "-m", "meshcore", "load", url, *options.split()]
    return await trio.run_process(command, capture_stdout=True, capture_stderr=True, check=False)


async def test_a_run_reports_plots_and_leaves_no_agent_behind(mesh, url, tmp_path, monkeypatch):
    monkeypatch.setenv("MESHCORE_TOKEN", await mesh.token(None))
    files = f"--plot {tmp_path}/load.svg --history {tmp_path}/load.jsonl"
    result = await load(url, f"--rate 200 --seconds 0.5 --pairs 2 --json {files}")
    report = json.loads(result.stdout)
    assert (result.returncode, report["sent"], report["acknowledged"], report["violations"]) == (
        0,
        100,
        100,
        [],
    )
    assert 0 < report["latencies"]["delivery"]["p50_ms"] <= report["latencies"]["delivery"]["max_ms"]
    assert b"of 100 acknowledged" in result.stderr
    assert len(ElementTree.parse(tmp_path / "load.svg").findall("{*}polyline")) == 3
    assert check(History.load(tmp_path / "load.jsonl")) == []
    assert [each.handle for each in await mesh.agents()] == ["meshcore-load"]


async def test_a_server_that_breaks_a_promise_fails_the_run(mesh, url, monkeypatch):
    real = Table.put

    def put(table, scope, item, value):
        if table.name == "messages" and item == 2:
            value.text = "Something else"
        real(table, scope, item, value)

    monkeypatch.setattr(Table, "put", put)
    monkeypatch.setenv("MESHCORE_TOKEN", await mesh.token(None))
    result = await load(url, "--rate 100 --seconds 100ms --pairs 1")
    assert result.returncode == 1
    assert b"nothing_lost: m_" in result.stdout


async def test_an_owner_is_held_to_the_rates_and_refusals_are_counted(mesh, url):
    await mesh.account("acme")
    report, _ = await run_load(url, await mesh.token("acme"), Plan(rate=200, seconds=0.1, pairs=1))
    assert report.sent in range(5, 11)  # A minute may turn.
    assert report.refused == {"rate_limited": 20 - report.sent}
    assert (report.acknowledged, report.violations) == (report.sent, [])


async def test_a_stall_counts_against_every_message_that_was_due_in_it(mesh, url):
    stalls = [0.4]

    def stall_once(tally):
        if stalls:
            time.sleep(stalls.pop())

    report, _ = await run_load(url, await mesh.token(None), Plan(rate=100, seconds=0.4, pairs=1), stall_once)
    assert report.sent == 40
    assert report.latencies["send"].p50_ms > 150
    ElementTree.fromstring(plot(report))


async def test_an_agents_token_is_refused(mesh, url):
    await mesh.agent("acme/writer")
    with refused("forbidden", "operator's token"):
        await run_load(url, await mesh.token("acme/writer"), Plan(rate=1, seconds=1))


async def test_a_server_that_is_not_this_homes_needs_a_token(url):
    result = await load(url, "")
    assert result.returncode == 1
    assert b"set MESHCORE_TOKEN" in result.stderr


@pytest.mark.parametrize(
    ("rate", "seconds", "code"),
    [
        (0, 1, "invalid_request"),
        (float("nan"), 1, "invalid_request"),
        (1, 0, "invalid_request"),
        (1e6, 60, "too_large"),
    ],
)
def test_every_run_is_bounded(rate, seconds, code):
    with refused(code):
        Plan(rate=rate, seconds=seconds)


def test_percentiles_are_by_nearest_rank():
    assert Percentiles.of([n / 1000 for n in range(200, 0, -1)]) == Percentiles(100, 180, 198, 200)
