import pytest

from .server import throwaway


@pytest.fixture(scope="package")
def _stoppable(postgres):
    with throwaway("-c fsync=off") as server:
        yield server


@pytest.fixture
def own_postgres(_stoppable):
    """A server that the test may stop, provided that it starts it again."""
    return _stoppable
