"""The mesh against its model. MODEL_RUNS=5000 gives a long, unseeded search."""

import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from meshcore.actors import cycle, mailbox
from meshcore.actors.agent import AgentActor
from meshcore.actors.timers import Timers
from meshcore.rules import allowance, leases, requests
from meshcore.store import ledger

from .machine import MeshMachine

LONG_RUNS = int(os.environ.get("MODEL_RUNS", 0))
SHAPES = {
    "one node": {},
    "actors retire after every cycle": {"idle_seconds": 0},
    "two nodes": {"nodes": 2},
}
MUST_REACH = """
    duplicate client_id_reused participant_not_found agent_busy rate_limited nobody_listening redelivered
    lease_lost acknowledged dead expired answered request.timeout request_expired thread_closed loop_detected
"""


@pytest.fixture(autouse=True)
def tiny_buffers(monkeypatch):
    monkeypatch.setattr(ledger, "SEAL_AT_ROWS", 30)
    monkeypatch.setattr(mailbox, "WINDOW", 2)


def run(shape, runs, phases):
    machine = type("Machine", (MeshMachine,), {**SHAPES[shape], "seen": Counter()})
    options = settings(
        max_examples=runs,
        stateful_step_count=80,
        phases=phases,
        derandomize=False,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine if LONG_RUNS else seed(1)(machine), settings=options)
    return +machine.seen


@pytest.mark.timeout(0 if LONG_RUNS else 120)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_mesh_behaves_like_the_model(shape):
    seen = run(shape, LONG_RUNS or 40, (Phase.generate, Phase.shrink) if LONG_RUNS else (Phase.generate,))
    assert set(MUST_REACH.split()) <= seen.keys()


def do_nothing(*args, **kwargs):
    return None


def forget_the_rates(self, spending, now):
    """Counted in memory, and never stored."""
    for _, _, rate in spending:
        allowance.spend(rate, now)


PLANTED = {
    "a lease can be taken from its holder": ("one node", leases, "check_holder", do_nothing),
    "a late answer gets in": ("one node", requests, "check_answerable", do_nothing),
    "rates are not stored": ("one node", AgentActor, "spend", forget_the_rates),
    "a new timer is overlooked": ("one node", Timers, "observe", do_nothing),
    "a new actor counts no mail": (
        "actors retire after every cycle",
        mailbox.Mailbox,
        "_count_all",
        do_nothing,
    ),
    "nodes ignore each other": ("two nodes", cycle, "follow", do_nothing),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    shape, *patch = PLANTED[bug]
    monkeypatch.setattr(*patch)
    with pytest.raises(AssertionError):
        run(shape, 500, (Phase.generate,))
