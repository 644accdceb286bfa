"""The Link to a node across a network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar

import anyio.lowlevel

from meshcore.model.commands import Command
from meshcore.model.management import SignIn
from meshcore.model.refusals import Refusal
from meshcore.rules import edge

from .calls import OpenCalls

R = TypeVar("R")


class RemoteLink:
    __slots__ = ("_agent", "_calls", "new_id")

    def __init__(self, calls: OpenCalls, agent: int) -> None:
        self._calls = calls
        self._agent = agent
        self.new_id = calls.new_id

    async def call(self, command: Command[R]) -> R:
        try:
            edge.check(command)
            call = self._calls.add(self._agent, command)
        except Refusal:
            await anyio.lowlevel.checkpoint()  # A loop of refused calls must still let others run.
            raise
        assert call.answered is not None
        try:
            await call.answered.wait()
        except BaseException:
            self._calls.abandon(call)
            raise
        result: R = call.result
        if isinstance(result, Refusal):
            raise result
        return result

    def post(self, command: Command[Any]) -> None:
        with suppress(Refusal):
            edge.check(command)
            self._calls.post(self._agent, command)

    async def also(self, token: str) -> Self:
        calls = self._calls
        agent = calls.seat(token)
        link = type(self)(calls, agent)
        try:
            await link.call(SignIn(calls.tokens[agent]))
        except BaseException:
            calls.tokens.pop(agent, None)
            raise
        return link

    @contextmanager
    def on_reconnect(self, greeting: Callable[[], Command[Any]]) -> Iterator[None]:
        self._calls.greetings[greeting] = self._agent
        try:
            yield
        finally:
            del self._calls.greetings[greeting]
