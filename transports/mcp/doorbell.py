"""The bridge's end of the hooks: a loopback port that answers one line of JSON with a count."""

import json
import logging
import os
import re
import secrets
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import anyio.abc
import trio
from anyio.streams.buffered import BufferedByteReceiveStream

from . import cards
from .pointer import pointer
from .waker import Waker

log = logging.getLogger("meshcore.mcp")

_SESSION_ID = re.compile(r"\w[\w-]{0,127}", re.ASCII)
_QUESTION_BYTES = 16_384
_QUESTION_SECONDS = 5
_QUEUE_SECONDS = 30


class Doorbell:
    def __init__(self, waker: Waker, handle: str, user_typed: Callable[[], None]) -> None:
        self._waker = waker
        self._user_typed = user_typed
        self._card = cards.Card(
            handle=handle,
            folder=str(cards.project_folder()),
            session=None,
            client_pid=cards.client_process().pid,
            pid=os.getpid(),
            port=0,
            secret=secrets.token_hex(16),
        )

    async def run(self, *, task_status: trio.TaskStatus[None]) -> None:
        async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener:
            self._card["port"] = listener.extra(anyio.abc.SocketAttribute.local_port)
            cards.leave(self._card)
            try:
                task_status.started()
                await listener.serve(self._answer)
            finally:
                cards.take_back(self._card)

    def belongs_to(self, session: object) -> None:
        """Note the client's id for this session, so that its hooks keep coming to this bridge."""
        if isinstance(session, str) and _SESSION_ID.fullmatch(session) and session != self._card["session"]:
            self._card["session"] = session
            cards.leave(self._card)

    async def _answer(self, stream: anyio.abc.SocketStream) -> None:
        gone = (anyio.BrokenResourceError, anyio.IncompleteRead, anyio.EndOfStream, trio.TooSlowError)
        async with stream:
            with suppress(*gone, anyio.DelimiterNotFound, ValueError, RecursionError):
                with trio.fail_after(_QUESTION_SECONDS):
                    line = await BufferedByteReceiveStream(stream).receive_until(b"\n", _QUESTION_BYTES)
                question = json.loads(line)
                if isinstance(question, dict) and secrets.compare_digest(
                    ascii(question.get("secret")), ascii(self._card["secret"])
                ):
                    await stream.send(b"%d\n" % await self._count_for(question, stream))

    async def _count_for(self, question: dict[str, Any], stream: anyio.abc.SocketStream) -> int:
        waker = self._waker
        self.belongs_to(question.get("session"))
        if question.get("client") == "codex" and self._card["session"] is not None:
            waker.use_queue(partial(codex_queue, self._card["session"]))
        match question.get("event"):
            case "watch":
                return await self._watch(stream)
            case "UserPromptSubmit" if question.get("typed"):
                self._user_typed()
                return await waker.in_turn(starting=True)
            case "UserPromptSubmit" | "PostToolUse":
                return await waker.in_turn()
            case "Stop":
                return await waker.at_turn_end()
        return 0

    async def _watch(self, stream: anyio.abc.SocketStream) -> int:
        """A watcher that has been killed must not use up a wake."""

        async def until_it_leaves() -> None:
            with suppress(anyio.BrokenResourceError, anyio.EndOfStream):
                await stream.receive()
            nursery.cancel_scope.cancel()

        count = 0
        async with trio.open_nursery() as nursery:
            nursery.start_soon(until_it_leaves)
            count = await self._waker.watch()
            nursery.cancel_scope.cancel()
        return count


async def codex_queue(thread: str, count: int) -> None:
    """Whether it worked shows only in the mail being read, so a failure is just logged."""
    command = [shutil.which("codex") or "codex", "queue", "--thread", thread, "--message", pointer(count)]
    try:
        with trio.fail_after(_QUEUE_SECONDS):
            await trio.run_process(command, stdout=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError, trio.TooSlowError) as error:
        log.warning("Could not wake the session with `codex queue`: %r", error)
