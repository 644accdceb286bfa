"""Apps that are imported and started by the first request to their path, so an unused one costs nothing."""

import logging
from importlib import import_module

import trio

from meshcore.actors.node import Node
from meshcore.model.refusals import Refusal

from .asgi import App, Receive, Scope, Send
from .problems import send_problem

log = logging.getLogger("meshcore.http")

MOUNTS = {"/v1/stream": "..stream.server", "/mcp": "..mcp.http", "/me": "..web.app", "/a2a": "..a2a.app"}
"""Each module has `async def mount(node, *, task_status)`, started with its app and run until cancelled."""


class LazyApp:
    """An app that fails takes nothing else with it, and the next request starts it again."""

    def __init__(self, module: str, node: Node, nursery: trio.Nursery) -> None:
        self._module = module
        self._node = node
        self._nursery = nursery
        self._app: App | None = None
        self._started: trio.Event | None = None
        self._missing: str | None = None
        self._life = trio.CancelScope()

    def close(self) -> None:
        """Cancelling its nursery does not end it: it must outlast the requests of a graceful stop."""
        self._life.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None and self._missing is None:
            if self._started is None:
                # Not in this request's task, which its peer can cancel by leaving.
                self._started = trio.Event()
                self._life = trio.CancelScope(shield=True)
                self._nursery.start_soon(self._run, self._started)
            await self._started.wait()
        if self._app is not None:
            await self._app(scope, receive, send)
        elif self._missing is not None:
            detail = f"This path needs the Python package `{self._missing}`, which the server lacks."
            await send_problem(scope, send, Refusal("invalid_request", detail), 404)
        else:
            detail = "This part of the server failed to start. Its log says why."
            await send_problem(scope, send, Refusal("store_unavailable", detail, retry_after=1))

    async def _run(self, started: trio.Event) -> None:
        try:
            with self._life:
                module = await trio.to_thread.run_sync(
                    import_module, self._module, __package__, abandon_on_cancel=True
                )
                async with trio.open_nursery() as nursery:
                    self._app = await nursery.start(module.mount, self._node)
                    started.set()
                    await trio.sleep_forever()
        except ModuleNotFoundError as error:
            self._missing = error.name
            log.warning("Cannot serve %s: %s", self._module.lstrip("."), error)
        except Exception:
            log.exception("%s failed", self._module.lstrip("."))
        finally:
            self._app = self._started = None
            started.set()
