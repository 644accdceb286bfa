import logging
import os
import random
import subprocess
import sys

import attrs
import pytest
import trio

from benchmarks.endurance import seeds
from examples import idempotent_handler
from meshcore import Limits, Reply, Router
from meshcore.actors.handlers import sending
from meshcore.testing import (
    Faults,
    SimulationFailed,
    events,
    mixed_traffic,
    run_mixed_traffic,
    run_seed,
    simulate,
)

NO_FAULTS = Faults.only()


def test_the_mesh_keeps_its_promises_under_every_kind_of_fault():
    found = seeds.run(range(80))
    assert found["faults"] == []
    assert set(found["injected"]) == set(Faults.kinds())
    assert found["deliveries"] > found["messages"] > 800


def test_a_seed_gives_the_same_history_in_any_process():
    program = (
        "import hashlib; from meshcore.testing import run_mixed_traffic\n"
        "for seed in {}: print(seed, hashlib.md5(repr(run_mixed_traffic(seed).history.events).encode()).hexdigest())"
    )

    def digests(order, hash_seed):
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        lines = subprocess.check_output([sys.executable, "-c", program.format(order)], env=env, text=True)
        return dict(line.split() for line in lines.splitlines())

    forwards = digests("range(25)", "1")
    assert forwards == digests("reversed(range(25))", "2")
    assert len(set(forwards.values())) == 25


@pytest.mark.parametrize("kind", Faults.kinds())
def test_only_the_faults_asked_for_are_injected(kind):
    runs = [run_mixed_traffic(seed, Faults.only(**{kind: 0.1})) for seed in range(4)]
    assert {fault.kind for run in runs for fault in run.history.of(events.Fault)} == {kind}
    assert [run.report() for run in runs if run.failed] == []


def test_a_serve_loop_never_starts_a_message_that_it_is_still_handling():
    async def scenario(sim):
        writer, reviewer = await sim.agent("acme/writer"), await sim.agent("acme/reviewer")

        async def review(message):
            await trio.sleep(100)

        sim.serve(reviewer, review)
        await writer.send("acme/reviewer", "Take your time")

    simulate(scenario, seeds=10, faults=Faults.only(clock_jumps=0.2), limits=Limits(lease_seconds=5))


def test_the_example_finds_the_double_charge_and_passes_the_fix(capsys):
    idempotent_handler.main()
    bug, fix = capsys.readouterr().out.split("Simulating charge_once")
    assert "for orders worth 87" in bug
    assert "attempt 2" in bug
    assert len(bug.splitlines()) < 40
    assert fix.strip() == "200 seeds passed."


async def greet_once(sim):
    greeter, caller = await sim.agent("acme/greeter"), await sim.agent("acme/caller")
    greeted = set()

    def greet(message):
        assert message.id not in greeted, "greeted twice"
        greeted.add(message.id)

    sim.serve(greeter, greet)
    await caller.send("acme/greeter", "Hello")


def test_an_assert_in_a_handler_fails_the_run_and_its_seed_repeats_it(monkeypatch):
    faults = Faults.only(handler_crashes=0.1)
    with pytest.raises(SimulationFailed, match="greeted twice") as first:
        simulate(greet_once, faults=faults)
    seed = first.value.run.seed
    assert f"MESHCORE_SEED={seed}" in str(first.value)
    assert "** acme/greeter is killed" in str(first.value)

    monkeypatch.setenv("MESHCORE_SEED", str(seed))
    with pytest.raises(SimulationFailed) as again:
        simulate(greet_once, seeds=[seed + 1], faults=faults)
    assert str(again.value) == str(first.value)


def test_routers_and_plain_functions_are_served_on_several_nodes():
    @attrs.frozen
    class Sum:
        terms: list[int]

    router = Router()
    router.on("sum", Sum)(lambda message, job: Reply(data=sum(job.terms)))

    async def scenario(sim):
        asker = await sim.agent("acme/asker")
        sim.serve(await sim.agent("acme/adder"), router)
        for n in range(3):
            answer = await asker.ask("acme/adder", type="sum", data=Sum([n, 1]), timeout=None)
            assert answer.data == n + 1

    simulate(scenario, seeds=15, nodes=3)


def test_a_scenario_that_waits_for_ever_is_stopped():
    async def scenario(sim):
        await trio.sleep_forever()

    assert "still waiting after 7200 virtual seconds" in run_seed(scenario, 0).report()


def test_a_handler_that_hangs_leaves_work_undrained():
    async def scenario(sim):
        writer = await sim.agent("acme/writer")
        sim.serve(await sim.agent("acme/reviewer"), lambda message: trio.sleep_forever())
        await writer.send("acme/reviewer", "Hello")

    [violation] = run_seed(scenario, 0, faults=NO_FAULTS).violations
    assert violation.promise == "work_drains"


def test_a_crash_inside_the_mesh_fails_the_run_though_the_mesh_survives_it(monkeypatch):
    real, crashes = sending.posting.compose, [ZeroDivisionError()]

    def compose(*arguments):
        if crashes:
            raise crashes.pop()
        return real(*arguments)

    monkeypatch.setattr(sending.posting, "compose", compose)
    assert isinstance(run_seed(greet_once, 0, faults=NO_FAULTS).error, ZeroDivisionError)


def test_a_run_leaves_the_process_as_it_was(caplog):
    before = random.getstate()
    run_mixed_traffic(1)
    assert random.getstate() == before
    logging.getLogger("meshcore").warning("heard again")
    assert caplog.messages == ["heard again"]


@pytest.mark.parametrize(("options", "saying"), [({"seeds": 0}, "`seeds`"), ({"nodes": 0}, "`nodes`")])
def test_a_simulation_that_would_test_nothing_is_refused(options, saying):
    with pytest.raises(ValueError, match=saying):
        simulate(mixed_traffic, **options)


async def test_starting_one_inside_an_event_loop_says_what_to_do():
    with pytest.raises(RuntimeError, match="plain `def`"):
        simulate(mixed_traffic)


def test_the_kit_needs_neither_pytest_nor_hypothesis():
    program = "import sys; sys.modules.update(pytest=None, hypothesis=None); import meshcore.testing as kit\n"
    subprocess.run([sys.executable, "-c", program + "assert not kit.run_mixed_traffic(0).failed"], check=True)
