"""The round trip: one request and its reply at a time. The responder echoes the text and the data."""

from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Any

from ..harness import Figures
from .letters import Letter, letters
from .timing import WrongResult, hide_from_collector, percentiles

WARM_UP = 20

Echo = tuple[str | None, Any]


async def round_trip(ask: Callable[[Letter], Awaitable[Echo]], count: int) -> Figures:
    """Time `count` calls of `ask`, which returns the reply's text and data."""
    seconds = []
    for letter in _requests(count):
        started = perf_counter()
        echo = await ask(letter)
        seconds.append(perf_counter() - started)
        _check(letter, echo)
    return percentiles(seconds[WARM_UP:])


def round_trip_blocking(ask: Callable[[Letter], Echo], count: int) -> Figures:
    seconds = []
    for letter in _requests(count):
        started = perf_counter()
        echo = ask(letter)
        seconds.append(perf_counter() - started)
        _check(letter, echo)
    return percentiles(seconds[WARM_UP:])


def _requests(count: int) -> list[Letter]:
    requests = letters(WARM_UP + count)
    hide_from_collector()
    return requests


def _check(letter: Letter, echo: Echo) -> None:
    if echo != (letter.text, letter.data):
        raise WrongResult(f"Request {letter.number} was answered with {echo!r}")
