"""Real nodes on a store that misbehaves, in virtual time."""

from collections.abc import Callable
from contextlib import nullcontext
from random import Random
from typing import Any

import trio

from ..actors.node import Node
from ..model.limits import Limits
from ..store.contract import Begun, Commit, StoreError, Waits
from ..store.memory import MemoryStore
from .faults import Dice
from .history import History

EPOCH = 1_800_000_000
LONGEST_SYNC_SECONDS = 0.01
_CYCLES_AT_ONE_INSTANT = 10_000


class Disk(MemoryStore):
    """A store that tells written from synced."""

    def __init__(self, *, shared: bool, clock: Callable[[], float]) -> None:
        super().__init__(shared=shared, clock=clock)
        self._written: list[Commit] = []
        self._synced = 0

    def write(self, commit: Commit) -> None:
        self._written.append(commit)
        self.commit(commit)

    def sync(self) -> None:
        self._synced = len(self._written)

    def lose_power(self) -> None:
        del self._written[self._synced :]
        MemoryStore.__init__(self, shared=self.shared, clock=self.clock)
        for commit in self._written:
            self.commit(commit)


class _Killed(BaseException):
    """Ends a node where it stands, with no chance to tidy up."""


class _Injected(StoreError):
    pass


class Cluster:
    def __init__(self, size: int, limits: Limits, dice: Dice, nursery: trio.Nursery) -> None:
        self.limits = limits
        self.dice = dice
        self.nursery = nursery
        self._clock_offset = EPOCH + dice.uniform(45, 60)  # A rate's minute soon turns.
        self.history = History(
            lag=2 * LONGEST_SYNC_SECONDS, clock=trio.current_time, wall_clock=self.wall_time
        )
        self.disk = Disk(shared=size > 1, clock=self.wall_time)
        self.lock = trio.Lock() if size > 1 else nullcontext()
        self.running: list[SimulatedNode] = []
        self.on_power_loss: dict[Callable[[], None], None] = {}
        for number in range(1, size + 1):
            nursery.start_soon(self._keep_running, f"node {number}")

    def wall_time(self) -> float:
        return self._clock_offset + trio.current_time()

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        async def wait_and_act() -> None:
            await trio.sleep(seconds)
            action()

        self.nursery.start_soon(wait_and_act)

    def step_clock(self, seconds: float) -> None:
        was = self.wall_time()
        self._clock_offset += seconds
        self.history.fault("clock_jumps", f"the clock jumps by {seconds:+.1f} s", (was, was + seconds))

    def lose_power(self) -> None:
        self.history.fault("power_losses", "the power fails")
        for stop in list(self.on_power_loss):
            stop()
        self.disk.lose_power()

    async def _keep_running(self, name: str) -> None:
        while True:
            node = SimulatedNode(self, name)
            self.on_power_loss[node.kill] = None
            with node.life:
                try:
                    async with trio.open_nursery() as nursery:
                        await nursery.start(node.run)
                        if node.alive:
                            self.running.append(node)
                except* (_Killed, _Injected):
                    pass
            node.kill()
            del self.on_power_loss[node.kill]
            await trio.sleep(self.dice.pause(4))


class SimulatedNode(Node):
    def __init__(self, cluster: Cluster, name: str) -> None:
        super().__init__(_FaultyStore(cluster, self), cluster.limits, Random(cluster.dice.getrandbits(64)))
        # Small enough, at times, that a short run files changes into the tables over and over.
        self.world.ledger.seal_at_rows = cluster.dice.choice((8, 40, 200, 100_000))
        self.name = name
        self.alive = True
        self.life = trio.CancelScope()
        self.on_loss: dict[Callable[[], None], None] = {}
        """How to tell each client that its connection has gone."""
        self._cluster = cluster

    def kill(self) -> None:
        self.alive = False
        self.life.cancel()
        self.stop_listening()

    def stop_listening(self) -> None:
        if self in self._cluster.running:
            self._cluster.running.remove(self)
        for hang_up in list(self.on_loss):
            hang_up()

    async def in_thread(self, work: Callable[[], Any]) -> Any:
        cluster, dice = self._cluster, self._cluster.dice
        if dice.strikes("stalls"):
            seconds = dice.uniform(1, 6)
            cluster.history.fault("stalls", f"{self.name} freezes for {seconds:.1f} s")
            await trio.sleep(seconds)
        async with cluster.lock:
            result = work()
            if dice.random() < 0.3:
                await trio.sleep(dice.uniform(0, LONGEST_SYNC_SECONDS))
        return result


class _FaultyStore:
    """One node's way to the disk."""

    def __init__(self, cluster: Cluster, node: SimulatedNode) -> None:
        self._cluster, self._node = cluster, node
        self._unreachable_until = 0.0
        self._instant, self._cycles = 0.0, 0
        disk = cluster.disk
        self.shared = disk.shared
        self.waits = Waits.ALWAYS if disk.shared else Waits.ON_COMMIT
        self.get, self.scan, self.blob, self.rollback = disk.get, disk.scan, disk.blob, disk.rollback
        self.wait_for_others, self.announce, self.close = disk.wait_for_others, disk.announce, disk.close

    def begin(self, position: int) -> Begun:
        now = trio.current_time()
        self._instant, self._cycles = now, self._cycles + 1 if now == self._instant else 0
        if self._cycles > _CYCLES_AT_ONE_INSTANT:
            raise RuntimeError(f"{self._node.name} is kept busy, and no time passes")
        if not isinstance(self._node.trouble, _Injected | None):
            raise RuntimeError(f"{self._node.name} cannot use a store that works") from self._node.trouble
        if not self._node.alive:
            raise _Killed
        if now < self._unreachable_until:
            raise _Injected("The simulated store is out of reach.")
        return self._cluster.disk.begin(position)

    def commit(self, commit: Commit) -> None:
        cluster, node = self._cluster, self._node
        dice, disk, note = cluster.dice, cluster.disk, cluster.history.fault
        if not node.alive:
            raise _Killed
        if dice.strikes("failed_commits"):
            seconds = dice.pause(5)
            self._unreachable_until = trio.current_time() + seconds
            note("failed_commits", f"a commit fails, and {node.name} loses its store for {seconds:.1f} s")
            raise _Injected("The simulated commit failed.")
        crashes = dice.strikes("crashes")
        if crashes and dice.random() < 0.5:
            self._crash("before")
        disk.write(commit)
        if dice.strikes("power_losses"):
            cluster.lose_power()
            raise _Killed
        disk.sync()
        if crashes:
            self._crash("after")
        if dice.strikes("clock_jumps"):
            cluster.step_clock(dice.pause(120) if dice.random() < 0.6 else -dice.uniform(0, 10))
        if dice.strikes("restarts"):
            note("restarts", f"{node.name} shuts down")
            node.stop_listening()
            node.close()
        if dice.strikes("doubtful_commits"):
            note("doubtful_commits", f"a commit succeeds, but {node.name} is told that it failed")
            raise _Injected("The simulated commit may have failed.")

    def _crash(self, when: str) -> None:
        self._cluster.history.fault("crashes", f"{self._node.name} crashes {when} a commit")
        self._node.kill()
        raise _Killed
