import pytest

from .rest_rig import served


@pytest.fixture
async def site():
    async with served() as site:
        yield site
