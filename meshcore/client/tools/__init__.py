"""The mesh as tools for a model. MCP and agent frameworks share this logic, wording and framing."""

from .calling import call, definitions, tools
from .results import Result
from .wording import INSTRUCTIONS

__all__ = ["INSTRUCTIONS", "Result", "call", "definitions", "tools"]
