"""Where a behaviour test runs. The suite is written once, and every stage must pass all of it."""

from contextlib import asynccontextmanager

import trio
import trio.testing

from meshcore import Limits, open_mesh

START = 1_900_000_020.0
"""The mesh's wall time when a test begins: the first second of a clock minute."""


class Stage:
    """A store and a way to reach it. Subclasses in `stages/` are found by their `name`."""

    name: str

    def __init__(self, folder, clock, request):
        self.folder = folder
        self.clock = clock
        self.request = request
        self.meshes = []

    def now(self):
        """The mesh's wall time."""
        return START + self.clock.current_time()

    def store(self):
        """A store with this test's data, on this stage's clock."""
        raise NotImplementedError

    @asynccontextmanager
    async def open(self, **limits):
        """Gives something with the methods of a Mesh. Opening it again is a restart."""
        async with self.node(**limits) as mesh:
            yield mesh

    @asynccontextmanager
    async def node(self, **limits):
        async with open_mesh(self.store(), limits=Limits(**limits)) as mesh:
            self.meshes.append(mesh)
            try:
                yield mesh
            finally:
                self.meshes.remove(mesh)

    async def settle(self):
        """Let everything happen that can without time passing."""
        quiet = 0
        while quiet < 2:
            before = self._commits()
            await trio.testing.wait_all_tasks_blocked()
            for mesh in self.meshes:
                await mesh.tokens()
            quiet = quiet + 1 if self._commits() == before else 0

    async def advance(self, seconds, step=5):
        """Move the clock on, in steps short enough for live handlers to renew their leases."""
        await self.settle()
        while seconds > 0:
            self.clock.jump(min(step, seconds))
            seconds -= step
            await self.settle()

    def _commits(self):
        return sum(mesh.node.world.totals["commits"] for mesh in self.meshes)
