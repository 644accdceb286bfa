"""Users' functions, sync or async, as something to await."""

import inspect
from collections.abc import Awaitable, Callable
from math import inf
from typing import Any

import anyio.to_thread

from ..model.refusals import invalid


def awaitable(function: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    """A plain function runs in a thread, so that a blocking model call cannot stall the event loop."""
    if not callable(function):
        raise invalid("handler", f"must be a function or a Router, not {type(function).__name__}")
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        return function

    async def in_thread(*arguments: Any) -> Any:
        # The serve loop bounds the threads. anyio's shared limit would let handlers starve one another.
        unlimited = anyio.CapacityLimiter(inf)
        # Boxed, since trio refuses a coroutine as a thread's result, and a lambda may well return one.
        [result] = await anyio.to_thread.run_sync(
            lambda: [function(*arguments)], abandon_on_cancel=True, limiter=unlimited
        )
        return await result if inspect.isawaitable(result) else result

    return in_thread
