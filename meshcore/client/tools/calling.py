"""Calling a tool by name, as MCP does, or as a plain function, as agent frameworks do."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from ...model.refusals import Refusal
from ..agent import Agent
from . import arguments
from .results import Result
from .toolbox import Toolbox

_TOOLS: dict[str, Callable[..., Awaitable[Result]]] = {
    name: method for name, method in vars(Toolbox).items() if not name.startswith("_")
}


def definitions() -> list[dict[str, Any]]:
    """Each tool's `name`, `description` and `inputSchema`."""
    return [
        {"name": name, "description": _description(tool), "inputSchema": arguments.schema(tool)}
        for name, tool in _TOOLS.items()
    ]


async def call(agent: Agent, name: str, given: Mapping[str, Any]) -> Result:
    """A refusal is a result too, since the model must get to read it."""
    try:
        if name not in _TOOLS:
            raise Refusal("invalid_request", f"There is no such tool. Use one of {', '.join(_TOOLS)}.")
        return await _TOOLS[name](Toolbox(agent), **arguments.understand(_TOOLS[name], given))
    except Refusal as refusal:
        return Result.refused(refusal)


def tools(agent: Agent) -> list[Callable[..., Awaitable[str]]]:
    """The agent's tools as async functions with type hints and docstrings, each returning text for a model."""
    return [_as_function(agent, name) for name in _TOOLS]


def _as_function(agent: Agent, name: str) -> Callable[..., Awaitable[str]]:
    signature = inspect.signature(getattr(Toolbox(agent), name)).replace(return_annotation=str)

    async def function(*args: Any, **kwargs: Any) -> str:
        return (await call(agent, name, {**signature.bind_partial(*args).arguments, **kwargs})).text

    # Not functools.wraps: frameworks would follow it back to the method, and see `self` and a Result.
    function.__name__ = function.__qualname__ = name
    function.__doc__ = _description(_TOOLS[name])
    function.__annotations__ = {**_TOOLS[name].__annotations__, "return": str}
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _description(tool: Callable[..., Any]) -> str:
    return " ".join((tool.__doc__ or "").split())
