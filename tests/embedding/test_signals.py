"""Real programs, stopped in the middle of a handler."""

import signal
import subprocess
import sys

import pytest

from meshcore.blocking import open_mesh

BLOCKING = """
import sys, time
from meshcore.blocking import open_mesh

def slow(message):
    print("working", flush=True)
    time.sleep(600)

with open_mesh(sys.argv[1]) as mesh:
    mesh.agent("acme/reviewer").serve(slow)
"""

ASYNC = """
import sys, {loop}
from meshcore import open_mesh

async def slow(message):
    print("working", flush=True)
    await {loop}.sleep(600)

async def main():
    async with open_mesh(sys.argv[1]) as mesh:
        await (await mesh.agent("acme/reviewer")).serve(slow)

{start}
"""

PROGRAMS = {
    "blocking": BLOCKING,
    "asyncio": ASYNC.format(loop="asyncio", start="asyncio.run(main())"),
    "trio": ASYNC.format(loop="trio", start="trio.run(main)"),
}
# A shell that runs the tests in the background has them ignore Ctrl-C, and children inherit that.
HEAR_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"


def stop_while_handling(path, program, how):
    """Returns what the program wrote to stderr, and how the message's first attempt ended."""
    with open_mesh(path) as mesh:
        mesh.agent("acme/reviewer")
        sent = mesh.agent("acme/writer").send("acme/reviewer", "job")
    command = [sys.executable, "-c", HEAR_CTRL_C + PROGRAMS[program], path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "working\n"
            process.send_signal(how)
            _, errors = process.communicate(timeout=20)
        finally:
            process.kill()
    with open_mesh(path) as mesh:
        reviewer = mesh.agent("acme/reviewer")
        assert [(message.id, message.attempt) for message in reviewer.read()] == [(sent.id, 2)]
        return errors, reviewer.transcript(sent.thread_id)[0].attempts[0].outcome


@pytest.mark.parametrize("program", PROGRAMS)
def test_ctrl_c_is_a_clean_stop(tmp_path, program):
    errors, outcome = stop_while_handling(tmp_path / "mesh.db", program, signal.SIGINT)
    assert (errors.splitlines()[-1], outcome) == ("KeyboardInterrupt", "released")


def test_a_killed_consumers_message_comes_again_at_once(tmp_path):
    assert stop_while_handling(tmp_path / "mesh.db", "blocking", signal.SIGKILL) == ("", "lapsed")
