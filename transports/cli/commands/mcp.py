"""`meshcore mcp`."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from hashlib import blake2b
from typing import Annotated

import typer

from .. import local
from ..running import App

app = App()


@app.command()
def mcp(
    handle: Annotated[
        str | None,
        typer.Option(
            "--as",
            envvar="MESHCORE_AS",
            help="The session's handle. Unset, one made of your name and this folder's.",
        ),
    ] = None,
) -> None:
    """Serve MCP over stdio, as one session. The session, and a local server, are made if they are missing."""
    gc.disable()  # The imports make no garbage, and searching for it is a good part of their time.
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(local.ensure_server)  # It starts up while the SDK is being imported.
        import trio

        from ...mcp import bridge, identity, uplink

        url, token = starting.result()
    gc.freeze()
    gc.enable()
    is_local = (server := local.running_server()) is not None and server.url == url
    mesh_key = "local" if is_local else blake2b(url.encode(), digest_size=8).hexdigest()
    with ExitStack() as held:
        me = trio.run(identity.establish, handle, url, token, mesh_key, held)
        # From here on, neither the bridge nor a program that it starts has more than the session's token.
        del token, starting
        os.environ.pop("MESHCORE_TOKEN", None)
        os.environ.pop("MESHCORE_URL", None)
        trio.run(bridge.serve, me, uplink.Uplink(url, me.token, _local_url if is_local else lambda _: url))


def _local_url(start: bool) -> str | None:
    if server := local.running_server():
        return server.url
    return local.ensure_server()[0] if start else None
