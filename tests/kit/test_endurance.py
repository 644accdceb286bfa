"""A small version of each long run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.endurance import soak
from tests.support import missing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they watch the server through Linux's /proc")


def endure(script, options):
    command = [sys.executable, "-m", f"benchmarks.endurance.{script}", *options.split()]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def test_nothing_confirmed_is_lost_to_sigkill():
    found = endure("kills", "--kills 2 --rate 100")
    assert found["kills"] == 2
    assert found["load"]["acknowledged"] == found["load"]["offered"] > 0


def test_nothing_confirmed_is_lost_to_a_full_disk():
    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode
    ):
        missing("unshare, with user namespaces,")
    load = endure("full_disk", "--rounds 1 --rate 200 --seconds-full 0.2")["load"]
    assert load["retries"] > 0
    assert load["acknowledged"] == load["offered"]


def test_clients_that_come_and_go_leave_no_task_or_descriptor_behind(tmp_path):
    found = soak.run(tmp_path, seconds=4, rate=20, visits_per_second=20)
    assert min(found["visits"].values()) >= 2
    # So short a run is too short for caches to fill, or for idle actors to retire.
    assert [fault for fault in found["faults"] if not fault.startswith(("memory", "wal", "actors"))] == []


def test_the_soak_tells_a_leak_from_a_cache_that_fills():
    assert soak.growth({"memory_mib": soak.by_thirds([*range(30), *[30] * 60])}) == []
    assert soak.growth({"memory_mib": soak.by_thirds([*range(90)])}) == ["memory_mib grew from 44.5 to 74.5"]


def test_handles_mentions_and_framing_survive_fuzzing():
    found = endure("fuzz", "--inputs 3000")
    assert min(found["accepted_or_escaped"].values()) > 30
