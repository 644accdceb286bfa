import pkgutil
from importlib import import_module

import pytest
import trio.testing

from . import stages
from .stage import Stage

STAGES = {
    value.name: value
    for module in pkgutil.iter_modules(stages.__path__)
    for value in vars(import_module(f"{stages.__name__}.{module.name}")).values()
    if isinstance(value, type) and issubclass(value, Stage) and hasattr(value, "name")
}


@pytest.fixture
def clock(request):
    """It stands still, so time passes only in `stage.advance`."""
    clock = trio.testing.MockClock()

    def run(main, **options):
        return trio.run(main, **options | {"clock": clock})

    # pytest-trio looks for a clock only among the test's own arguments.
    request.node.add_marker(pytest.mark.trio(run=run), append=False)
    return clock


@pytest.fixture(params=sorted(STAGES))
def stage(request, tmp_path, clock):
    return STAGES[request.param](tmp_path, clock, request)


@pytest.fixture
async def mesh(stage):
    """A mesh with the default limits."""
    async with stage.open() as mesh:
        yield mesh
