"""A2A 1.0 over JSON-RPC. A task is a mesh request, so this package keeps no state."""

from importlib.util import find_spec

if find_spec("a2a") is None:  # Name what to install: `a2a` on PyPI is something else.
    raise ModuleNotFoundError("A2A needs the `a2a` extra", name="meshcore-agents[a2a]")
