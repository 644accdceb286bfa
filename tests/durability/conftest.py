import pytest
import trio
import trio.testing

from meshcore import Limits, open_mesh
from meshcore.store.memory import MemoryStore, trio_wall_clock

from ..store.faults import Faulty


@pytest.fixture
def store():
    return Faulty(MemoryStore(clock=trio_wall_clock(1_900_000_020)))


@pytest.fixture
def virtual_time(request):
    def run(main, **options):
        return trio.run(main, **options | {"clock": trio.testing.MockClock(autojump_threshold=0)})

    # pytest-trio looks for a clock only among the test's own arguments.
    request.node.add_marker(pytest.mark.trio(run=run), append=False)


@pytest.fixture
async def mesh(store, virtual_time):
    async with open_mesh(store, limits=Limits(participant_per_minute=None, account_per_minute=None)) as mesh:
        yield mesh


@pytest.fixture
async def agents(mesh):
    return [await mesh.agent(f"acme/{name}") for name in ("alice", "bob", "carol")]
