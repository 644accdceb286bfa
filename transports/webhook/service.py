"""Keeps one task running for each agent that has a webhook."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

import trio

from meshcore.actors.node import Node
from meshcore.client.outbox import patiently
from meshcore.model.management import Webhooks
from meshcore.model.refusals import Closed
from meshcore.model.views import OPERATOR
from meshcore.rules.addresses import parse_networks

from ..inprocess.links import NodeLink

_LISTED_PER_SECOND = 20_000


async def deliver(
    node: Node, *, allow: Sequence[str] = (), task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
) -> None:
    """Post agents' mail to their webhooks, until cancelled.

    `allow` lists networks that may be dialled although they are not public. Every node of a mesh may run this.
    """
    networks = parse_networks(allow)
    operator = NodeLink(node, OPERATOR, node.host_link)
    known: dict[str, str] = {}
    running: dict[str, trio.CancelScope] = {}
    dialler = None
    task_status.started()
    async with trio.open_nursery() as nursery:
        with suppress(Closed):
            while True:
                agents = await patiently(operator, Webhooks(known, wait=None))
                wanted = {agent.id: agent.settings.webhook or "" for agent in agents}
                for id, _ in known.items() - wanted.items():
                    running.pop(id).cancel()
                known = wanted
                if dialler is None:
                    # In a thread, since loading an HTTP client would hold up every delivery.
                    await trio.to_thread.run_sync(import_module, ".hook", __package__)
                from .dialling import Dialler
                from .hook import Hook

                dialler = dialler or Dialler(networks)
                for agent in agents:
                    if agent.id not in running:
                        running[agent.id] = trio.CancelScope()
                        nursery.start_soon(Hook(operator, agent, dialler).run, running[agent.id])
                # Every change lists them all, so a run of changes must share its listings.
                await trio.sleep(len(agents) / _LISTED_PER_SECOND)
        nursery.cancel_scope.cancel()
