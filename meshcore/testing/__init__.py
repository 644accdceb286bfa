"""Test delivery: a deterministic simulator, a checker of the mesh's promises, and replay.

`meshcore.testing.strategies` needs Hypothesis and `meshcore.testing.plugin` needs pytest; this needs neither.
"""

from .checker import PROMISES, Violation, check
from .faults import Faults
from .history import History
from .replay import replay
from .simulation import Simulation
from .simulator import Run, SimulationFailed, run_seed, simulate
from .timeline import timeline
from .traffic import mixed_traffic, run_mixed_traffic

__all__ = [
    "PROMISES", "Faults", "History", "Run", "Simulation", "SimulationFailed", "Violation", "check",
    "mixed_traffic", "replay", "run_mixed_traffic", "run_seed", "simulate", "timeline",
]  # fmt: skip
