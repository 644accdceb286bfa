import pkgutil
from importlib import import_module

import pytest

from . import sites
from .site import Site

SITES = {
    value.name: value
    for module in pkgutil.iter_modules(sites.__path__)
    for value in vars(import_module(f"{sites.__name__}.{module.name}")).values()
    if isinstance(value, type) and issubclass(value, Site) and hasattr(value, "name")
}


@pytest.fixture(params=sorted(SITES))
def site(request, tmp_path):
    return SITES[request.param](tmp_path, request)


@pytest.fixture(params=sorted(name for name, site in SITES.items() if site.shared))
def shared_site(request, tmp_path):
    return SITES[request.param](tmp_path, request)


@pytest.fixture
def store(site):
    return site.open()
