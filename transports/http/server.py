"""Everything that a mesh serves, on one port."""

import re
from collections.abc import Iterable
from functools import partial

import trio

from meshcore.actors.node import Node
from meshcore.client.errors import unwrapped

from .asgi import mount
from .limits import HttpLimits
from .listener import CannotListen, Tls, serve_app
from .mounts import MOUNTS, LazyApp
from .observing import Observer
from .rest import Rest

_BIND = re.compile(r"(?:(?:\[(?P<v6>[^\]]+)\]|(?P<host>[^:\s/]*)):)?(?P<port>[0-9]{1,5})")


def parse_bind(bind: str) -> tuple[str, int]:
    """The host and port in `HOST:PORT`. A port alone is on loopback."""
    match = _BIND.fullmatch(bind.strip())
    if match is None:
        raise CannotListen(f"Cannot listen on {bind!r}: write HOST:PORT, such as 127.0.0.1:7411.")
    return match["v6"] or match["host"] or "127.0.0.1", int(match["port"])


async def serve(
    node: Node,
    *,
    bind: str,
    tls: Tls | None = None,
    allowed_hosts: Iterable[str] = (),
    limits: HttpLimits | None = None,
    task_status: trio.TaskStatus[str] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Started with the URL. It serves until cancelled, and then stops gracefully."""
    host, port = parse_bind(bind)
    listen = partial(serve_app, host=host, port=port, tls=tls, allowed_hosts=allowed_hosts, limits=limits)
    with unwrapped(), unwrapped():
        async with trio.open_nursery() as nursery:
            apps = {path: LazyApp(module, node, nursery) for path, module in MOUNTS.items()}
            observer = Observer(node)
            site = observer.watch(mount(Rest(node, observer), apps), MOUNTS)
            try:
                async with trio.open_nursery() as listening:
                    url = await listening.start(listen, site)
                    node.store.announce(url)
                    task_status.started(url)
            finally:
                for app in apps.values():
                    app.close()
