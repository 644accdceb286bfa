"""What can go wrong in a simulation, and the dice that decide when it does."""

from random import Random
from typing import Any, Self

import attrs


def _chance(default: float) -> Any:
    return attrs.field(default=default, validator=[attrs.validators.ge(0), attrs.validators.le(1)])


@attrs.frozen(kw_only=True)
class Faults:
    """The chance of each fault. Every seed scales each one afresh, from never to twice as likely."""

    crashes: float = _chance(0.02)
    """Per commit: the node is killed, just before or just after it."""
    power_losses: float = _chance(0.01)
    """Per commit: every node and handler stops, and what was written but not synced vanishes."""
    failed_commits: float = _chance(0.02)
    """Per commit: the store refuses it, and may stay out of reach for some seconds."""
    doubtful_commits: float = _chance(0.02)
    """Per commit: it takes effect, but the node is told that it failed."""
    stalls: float = _chance(0.01)
    """Per commit: the node freezes for some seconds, and others may take it for dead."""
    restarts: float = _chance(0.005)
    """Per commit: the node is shut down cleanly, and started again."""
    clock_jumps: float = _chance(0.01)
    """Per commit: the wall clock steps forward by up to two minutes, or back by some seconds."""
    lost_responses: float = _chance(0.03)
    """Per response: the connection drops, and the client reconnects and sends again."""
    duplicates: float = _chance(0.05)
    """Per send or ack: a copy arrives later, at any node."""
    slow_handlers: float = _chance(0.05)
    """Per message: the handler starts late, perhaps by more than a lease."""
    handler_crashes: float = _chance(0.05)
    """Per message: the handler's process is killed, part way or just before its ack."""

    @classmethod
    def kinds(cls) -> list[str]:
        return list(attrs.fields_dict(cls))

    @classmethod
    def only(cls, **chances: float) -> Self:
        """These faults, and no others."""
        return cls(**dict.fromkeys(cls.kinds(), 0.0) | chances)


class Dice(Random):
    """All of a simulation's chance."""

    def load(self, faults: Faults) -> None:
        # Some bugs hide behind other faults, so most seeds leave a few kinds out altogether.
        self._chances = {
            name: chance and min(chance * self.choice((0, 0.5, 1, 2)), 0.5)
            for name, chance in attrs.asdict(faults).items()
        }

    def strikes(self, fault: str) -> bool:
        return self.random() < self._chances[fault]

    def pause(self, longest: float) -> float:
        """Mostly short, and now and then near the longest."""
        return longest * self.random() ** 3
