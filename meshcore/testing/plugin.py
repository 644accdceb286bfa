"""pytest fixtures. Name this module in `pytest_plugins`, and set `trio_mode = true` for pytest-trio."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import TYPE_CHECKING

import pytest

import meshcore

from . import simulator

if TYPE_CHECKING:
    from meshcore import Mesh


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--meshcore-seeds", type=int, default=100, help="seeds for each `simulate` (default: 100)"
    )


@pytest.fixture
async def mesh() -> AsyncIterator["Mesh"]:
    """An empty mesh in memory. Beside `autojump_clock`, its leases, retries and deadlines take no real time."""
    async with meshcore.open_mesh(":memory:") as opened:
        yield opened


@pytest.fixture
async def mesh_url(mesh: "Mesh") -> AsyncIterator[str]:
    """Where `mesh` is served, on a free loopback port."""
    async with mesh.serve_http("127.0.0.1:0") as url:
        yield url


@pytest.fixture
def simulate(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`meshcore.testing.simulate`, with as many seeds as `--meshcore-seeds` says."""
    return partial(simulator.simulate, seeds=request.config.getoption("--meshcore-seeds"))
