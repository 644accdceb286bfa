"""Adding meshcore to a coding tool's settings, and taking it out again."""

from .clients import CLIENTS
from .files import Change, SetupError

__all__ = ["CLIENTS", "Change", "SetupError"]
