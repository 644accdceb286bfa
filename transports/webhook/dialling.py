"""Opening connections, to permitted addresses only. There is no proxy, and no second look-up of a name."""

import socket
import ssl
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import httpcore2
import httpx2
import trio

from meshcore.rules.addresses import Network, may_dial

CONNECT_SECONDS = 5
"""For the look-up, for each address, and for the TLS handshake."""
MAX_ADDRESSES = 4
MAX_LOOK_UPS = 128


class NotPermitted(httpcore2.ConnectError):
    """The name has no address that may be dialled."""


class Dialler(httpcore2.AsyncNetworkBackend):
    def __init__(self, allowed: Sequence[Network]) -> None:
        self._allowed = allowed
        self._backend = httpcore2.TrioBackend()
        # Threads of its own: a slow name server must not take those that run the host's handlers.
        self._look_ups = trio.CapacityLimiter(MAX_LOOK_UPS)

    @cached_property
    def tls(self) -> ssl.SSLContext:
        return httpx2.create_ssl_context()

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore2.AsyncNetworkStream:
        permitted = [address for address in await self._resolve(host) if may_dial(address, self._allowed)]
        failure: Exception = NotPermitted("its address is not public")
        for address in permitted[:MAX_ADDRESSES]:
            try:
                return await self._backend.connect_tcp(address, port, CONNECT_SECONDS)
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
                failure = error
        raise failure

    async def _resolve(self, host: str) -> list[str]:
        look_up = partial(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
        try:
            with trio.fail_after(CONNECT_SECONDS):
                found = await trio.to_thread.run_sync(look_up, limiter=self._look_ups, abandon_on_cancel=True)
        except (OSError, UnicodeError, trio.TooSlowError):
            raise httpcore2.ConnectError("its name does not resolve") from None
        return [str(entry[4][0]) for entry in found]
