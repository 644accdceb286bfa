import pytest

from meshcore import open_mesh
from meshcore.store.memory import MemoryStore

from ..behaviour.stage import START


@pytest.fixture
async def mesh(autojump_clock):
    """In memory, with the default limits. Whenever everybody waits, the clock jumps."""
    async with open_mesh(MemoryStore(clock=lambda: START + autojump_clock.current_time())) as mesh:
        yield mesh
