import subprocess
import sys

import trio
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from meshcore import Limits, open_mesh
from meshcore.testing import run_mixed_traffic, strategies

quick = settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)

A_USERS_TESTS = """
import pytest, trio
from meshcore import Refusal, connect

async def test_in_virtual_time(mesh, autojump_clock):
    asker, _ = await mesh.agent("acme/asker"), await mesh.agent("acme/away")
    with pytest.raises(Refusal, match="request_expired"):
        await asker.ask("acme/away", "Hello?", timeout=3600)

async def test_over_the_network(mesh, mesh_url):
    await mesh.agent("acme/remote")
    async with connect(mesh_url, await mesh.token("acme/remote")) as agent:
        assert agent.handle == "acme/remote"

def test_simulated(simulate):
    runs = []
    async def scenario(sim):
        runs.append(await sim.agent("acme/writer"))
    simulate(scenario)
    assert len(runs) == 3
"""


def test_the_fixtures_work_in_a_project_of_their_own(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\ntrio_mode = true\n")
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["meshcore.testing.plugin"]\n')
    (tmp_path / "test_mine.py").write_text(A_USERS_TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:schemathesis", "--meshcore-seeds=3"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "3 passed" in result.stdout, result.stdout + result.stderr


@quick
@given(strategies.handles(), st.lists(strategies.contents(), min_size=1, max_size=5), st.data())
def test_whatever_the_strategies_make_is_accepted_and_arrives_exactly(handle, contents, data):
    spelling = data.draw(strategies.spellings(handle))

    async def send_and_read():
        async with open_mesh(":memory:", limits=Limits()) as mesh:
            recipient = await mesh.agent(handle)
            sender = await mesh.account(handle.partition("/")[0])
            for content in contents:
                await sender.send(spelling, **content)
            return await recipient.read()

    arrived = [repr((message.text, message.data)) for message in trio.run(send_and_read)]
    assert arrived == [repr((content.get("text"), content.get("data"))) for content in contents]


@quick
@given(strategies.messages(text=st.just("Ask @Acme/Lead"), type=st.just("review")))
def test_a_message_takes_the_fields_given(message):
    assert (message.type, message.mentions) == ("review", ["acme/lead"])


@settings(quick, max_examples=15)
@given(strategies.faults(), st.integers(0, 1_000))
def test_the_mesh_survives_any_mix_of_faults(faults, seed):
    run = run_mixed_traffic(seed, faults)
    assert not run.failed, run.report()
