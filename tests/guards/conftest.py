import pytest
import trio

from meshcore import open_mesh
from meshcore.store.memory import MemoryStore

from ..behaviour.stage import START


@pytest.fixture
def clock(request, autojump_clock):
    """Whenever everybody waits, it jumps. Left alone, pytest-trio looks only at a test's own arguments."""

    def run(main, **options):
        return trio.run(main, **options | {"clock": autojump_clock})

    request.node.add_marker(pytest.mark.trio(run=run), append=False)
    return autojump_clock


@pytest.fixture
async def mesh(clock):
    """In memory and in virtual time, with the default limits."""
    async with open_mesh(MemoryStore(clock=lambda: START + clock.current_time())) as mesh:
        yield mesh
