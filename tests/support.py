import os
from contextlib import asynccontextmanager, contextmanager

import pytest
import trio
import trio.testing

from meshcore import Refusal
from meshcore.client.errors import unwrapped


@contextmanager
def refused(code, saying=""):
    """The block must raise this Refusal, with `saying` in its detail."""
    with pytest.raises(Refusal) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert saying in caught.value.detail


@asynccontextmanager
async def serving(agent, handler, **options):
    """A serve loop that is attached when the block starts, and stops cleanly when it ends."""
    with unwrapped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(lambda: agent.serve(handler, **options))
            await trio.testing.wait_all_tasks_blocked()
            await agent.whoami()
            yield
            nursery.cancel_scope.cancel()


def missing(program):
    """A user's machine may lack a program, but CI may not."""
    if os.environ.get("CI"):
        pytest.fail(f"{program} is not installed")
    pytest.skip(f"{program} is not installed")
