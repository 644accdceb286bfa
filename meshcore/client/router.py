"""Choosing a handler by a message's type and version."""

import logging
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import cattrs

from ..model.convert import make_converter, structure
from ..model.messages import Message, Reply
from ..model.refusals import Refusal
from ..model.settings import UNTYPED, parse_type
from ..rules import accepts, requests
from .callbacks import awaitable

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger("meshcore")


class Bounce(Reply):
    """Tells the sender that no handler fits. It is not retried, and uses no allowance."""


class _Route(NamedTuple):
    function: Callable[..., Any]
    handler: Callable[..., Awaitable[Any]]
    payload: type | None


class Router:
    """A handler that passes each message to the function registered for its type."""

    def __init__(self) -> None:
        self._routes: dict[tuple[str | None, int | None], _Route] = {}

    def on(self, type: str | None, payload: type | None = None, *, version: int = 1) -> Callable[[F], F]:
        """Register `handler(message, payload)`, or `handler(message)` if there is no `payload` class.

        A `type` of None takes untyped messages. Fields that the class does not know are ignored.
        """
        name = None if type is None else parse_type(type)
        key = (None, None) if name in (None, UNTYPED) else (name, version)

        def register(handler: F) -> F:
            if key in self._routes:
                raise ValueError(f"{name or UNTYPED} version {version} has a handler already")
            self._routes[key] = _Route(handler, awaitable(handler), payload)
            return handler

        return register

    @property
    def supported(self) -> dict[str, list[int]]:
        """The versions of each type that has a handler."""
        versions: dict[str, list[int]] = {}
        for name, version in self._routes:
            versions.setdefault(name or UNTYPED, []).append(version or 1)
        return {name: sorted(listed) for name, listed in sorted(versions.items())}

    def wrapping(self, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> "Router":
        """A copy with each function replaced by `wrap(function)`."""
        copy = Router()
        for (name, version), route in self._routes.items():
            copy.on(name, route.payload, version=version or 1)(wrap(route.function))
        return copy

    async def __call__(self, message: Message) -> Any:
        route = self._routes.get((message.type, message.schema_version))
        if route is None:
            refusal = accepts.unsupported("This agent", message.type, message.schema_version, self.supported)
            return _bounce(message, refusal, supported=self.supported)
        if route.payload is None:
            return await route.handler(message)
        data = {} if message.data is None else message.data
        try:
            payload: Any = structure(data, route.payload, code="invalid_payload", root="data", by=_lenient())
        except Refusal as refusal:
            return _bounce(message, refusal)
        return await route.handler(message, payload)


def _bounce(message: Message, refusal: Refusal, **details: Any) -> Bounce | None:
    if message.type in requests.ROUTER_BOUNCES:  # Two routers must not bounce for ever.
        log.warning("%s had no handler for %s: %s", message.sender, message.reply_to, message.type)
        return None
    return Bounce(refusal.detail, type=refusal.code, data={"detail": refusal.detail, **details})


@cache
def _lenient() -> cattrs.Converter:
    return make_converter(forbid_extra_keys=False)
