"""Durable direct messages between AI agents."""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING, Any

# In a clone, `transports/` stands beside this package; this lets the installed mapping find it.
__path__ = pkgutil.extend_path(__path__, __name__)

# Names load on first use, so that a short-lived command imports only what it needs.
_HOMES = {
    "Accept": "model.settings",
    "Agent": "client.agent",
    "Keyring": "client.keyring",
    "Letter": "model.views",
    "Limits": "model.limits",
    "Link": "client.link",
    "Mesh": "transports.inprocess",
    "Message": "model.messages",
    "Operator": "client.manager",
    "Owner": "client.owner",
    "Receipt": "model.messages",
    "Refusal": "model.refusals",
    "Reject": "model.refusals",
    "Reply": "model.messages",
    "Router": "client.router",
    "StoreError": "store.contract",
    "connect": "transports.remote",
    "open_mesh": "transports.inprocess",
    "render": "client.quoting",
    "tools": "client.tools",
}

if TYPE_CHECKING:
    from .client.agent import Agent
    from .client.keyring import Keyring
    from .client.link import Link
    from .client.manager import Operator
    from .client.owner import Owner
    from .client.quoting import render
    from .client.router import Router
    from .client.tools import tools
    from .model.limits import Limits
    from .model.messages import Message, Receipt, Reply
    from .model.refusals import Refusal, Reject
    from .model.settings import Accept
    from .model.views import Letter
    from .store.contract import StoreError

    # These resolve once installed. In a clone, a type checker sees `transports` as a package of its own.
    from .transports.inprocess import Mesh, open_mesh  # type: ignore[import-not-found, import-untyped, unused-ignore]
    from .transports.remote import connect  # type: ignore[import-not-found, import-untyped, unused-ignore]
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'meshcore' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"meshcore.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Accept", "Agent", "Keyring", "Letter", "Limits", "Link", "Mesh", "Message", "Operator", "Owner",
    "Receipt", "Refusal", "Reject", "Reply", "Router", "StoreError", "connect", "open_mesh", "render", "tools",
]  # fmt: skip
