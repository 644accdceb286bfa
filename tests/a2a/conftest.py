import pytest

from meshcore import Limits, open_mesh

from .rig import calling


@pytest.fixture
async def mesh():
    async with open_mesh(
        ":memory:", limits=Limits(participant_per_minute=None, account_per_minute=None)
    ) as mesh:
        yield mesh


@pytest.fixture
async def site(mesh):
    async with mesh.serve_http("127.0.0.1:0") as url:
        yield url


@pytest.fixture
async def reviewer(mesh):
    return await mesh.agent("acme/reviewer", description="Reviews branches")


@pytest.fixture
async def writer(mesh):
    return await mesh.agent("acme/writer")


@pytest.fixture
async def caller(mesh, site, reviewer, writer):
    """The writer, as an A2A client of the reviewer."""
    async with calling(site, await mesh.token("acme/writer")) as caller:
        yield caller
