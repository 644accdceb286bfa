"""`connect`: an Agent on a mesh that runs elsewhere."""

import os
import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

import anyio

from meshcore.client.errors import unwrapped
from meshcore.client.manager import Operator
from meshcore.client.owner import participant
from meshcore.model.queries import WhoAmI
from meshcore.model.refusals import invalid

from .addresses import parse_addresses
from .calls import OpenCalls
from .connection import Connection
from .link import RemoteLink

__all__ = ["RemoteLink", "connect"]


@asynccontextmanager
async def connect(
    url: str | Iterable[str],
    token: str,
    *,
    ca: str | os.PathLike[str] | ssl.SSLContext | None = None,
    patience: float = 30,
    silence: float | None = None,
) -> AsyncIterator[Any]:
    """The token's holder, for the length of the block: an Agent, an Owner or the Operator.

    It reconnects and resends by itself, and with several URLs moves on to the next. A call waits `patience`
    seconds for a server to come back, and is then refused as `store_unavailable`. A server that is silent for
    `silence` seconds is taken for lost: 3 with several URLs, else 20. `ca` is a PEM file to trust for TLS.
    """
    addresses = parse_addresses(url, ca)
    if silence is None:
        silence = 3 if len(addresses) > 1 else 20
    for name, seconds in (("patience", patience), ("silence", silence)):
        if not isinstance(seconds, int | float) or not seconds > 0:
            raise invalid(name, "must be a number of seconds above 0")
    calls = OpenCalls()
    link = RemoteLink(calls, calls.seat(token))
    connection = Connection(calls, addresses, patience, silence)
    with unwrapped():
        async with anyio.create_task_group() as tasks:
            await connection.open(tasks)
            try:
                me = await link.call(WhoAmI())
                yield Operator(link) if me is None else participant(link, me)
            finally:
                await connection.close()
