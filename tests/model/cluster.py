"""Real nodes on one store, driven from Hypothesis's plain functions. They run on a trio thread."""

from contextlib import ExitStack
from random import Random

import trio
import trio.testing
from anyio.from_thread import start_blocking_portal

from meshcore.actors.calls import Call
from meshcore.actors.node import Node
from meshcore.store.memory import MemoryStore


class Awaited(Call):
    must_land = False

    def deliver(self):
        self.done.set()


class Cluster:
    """Its clock is `now`. Trio's stands still, so no cycle runs unless a command asks for one."""

    def __init__(self, size, limits, now):
        self.now = now
        self.limits = limits
        self.nodes = [None] * size
        self._runs = [None] * size
        self._random = Random(0)
        self._store = MemoryStore(shared=size > 1, clock=lambda: self.now)
        self._cleanup = ExitStack()
        options = {"clock": trio.testing.MockClock()}
        self._portal = self._cleanup.enter_context(start_blocking_portal("trio", options))
        for index in range(size):
            self._start(index)

    def call(self, index, calls, *, connected=True):
        """The results of `(caller, command)` pairs, which all reach the node for the same cycle."""
        return self._portal.call(self._call, self.nodes[index], calls, connected)

    def restart(self, index, *, crash):
        run, scope = self._runs[index]
        self._portal.call(scope.cancel if crash else self.nodes[index].close)
        run.result()
        self._start(index)

    def close(self):
        for _, scope in self._runs:
            self._portal.call(scope.cancel)
        self._cleanup.close()
        for run, _ in self._runs:
            run.result()

    def _start(self, index):
        self.nodes[index] = Node(self._store, self.limits, self._random)
        self._runs[index] = self._portal.start_task(self._run, self.nodes[index])

    async def _run(self, node, task_status):
        with trio.CancelScope() as scope:
            async with trio.open_nursery() as nursery:
                await nursery.start(node.run)
                task_status.started(scope)

    async def _call(self, node, calls, connected):
        awaited = [
            Awaited(command, caller, node.host_link if connected else None) for caller, command in calls
        ]
        for call in awaited:
            call.done = trio.Event()
            node.submit(call)
        for call in awaited:
            await call.done.wait()
        return [call.result for call in awaited]
