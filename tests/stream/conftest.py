import pytest
import trio

from meshcore import open_mesh

from .rig import NO_RATES, Relay, Site


@pytest.fixture
async def site():
    """A mesh on a real port, with two agents."""
    async with open_mesh(":memory:", limits=NO_RATES) as mesh, mesh.serve_http("127.0.0.1:0") as url:
        yield await Site.on(mesh, url)


@pytest.fixture
async def relay(site):
    async with trio.open_nursery() as nursery:
        yield await Relay.start(nursery, site.url)
        nursery.cancel_scope.cancel()
