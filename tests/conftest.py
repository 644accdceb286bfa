import os

import pytest


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test sees, or changes, the state of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("MESHCORE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MESHCORE_HOME", str(tmp_path_factory.mktemp("home")))
