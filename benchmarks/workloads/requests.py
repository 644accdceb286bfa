"""Requests at rest and typed requests, and a send path with the features taken out to compare with."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any
from unittest.mock import patch

import anyio
import attrs

from meshcore import Agent, Mesh, Message, Reply, Router
from meshcore.model.records import Envelope

from ..harness import Figures
from .letters import Letter
from .round_trip import Echo, round_trip
from .timing import WrongResult

PAIRS = 200  # so that 100,000 requests fit in mailboxes of the default capacity
SCHEMA = {
    "type": "object",
    "required": ["number", "task", "urgent"],
    "additionalProperties": False,
    "properties": {
        "number": {"type": "integer", "minimum": 0},
        "task": {"enum": ["review", "triage", "deploy"]},
        "urgent": {"type": "boolean"},
    },
}
GUARDED: dict[str, Any] = {
    "accepts": {"task.request": {"schema": SCHEMA}, "payment": {}, "untyped": {}},
    "confirm": ["payment"],
    "max_turns": 20,
    "max_cost": 10,
}


@attrs.frozen
class Task:
    number: int
    task: str
    urgent: bool


async def open_requests(mesh: Mesh, count: int) -> None:
    """Leave `count` typed requests unanswered, each with a deadline of its own, a day or more away."""
    tomorrow = datetime.now(UTC) + timedelta(days=1)

    async def request_from(index: int) -> None:
        asker = await mesh.agent(f"bench/asker-{index}")
        provider = await mesh.agent(f"bench/provider-{index}", **GUARDED)
        numbers = range(index, count, PAIRS)
        for number in numbers:
            await asker.send(
                provider.handle,
                type="task.request",
                data=Task(number, "review", False),
                correlation_id=str(number),
                deadline=tomorrow + timedelta(seconds=number),
            )
        if (await provider.whoami()).backlog != len(numbers):
            raise WrongResult(f"Some requests to {provider.handle} are not open")

    async with anyio.create_task_group() as askers:
        for index in range(PAIRS):
            askers.start_soon(request_from, index)


@contextmanager
def features_stubbed_out() -> Iterator[None]:
    """Skip the calls that a plain send makes for envelopes and guards. Its tests of unset fields remain."""

    def compose(world: Any, sender: Any, conversation: Any, draft: Any) -> tuple[Envelope, None]:
        envelope = Envelope(
            sender.id, sender.profile.handle, world.now, draft.client_id, draft.text, draft.data_json
        )
        envelope.mentions = draft.mentions
        return envelope, None

    def put_in_mailbox(world: Any, recipient: Any, channel: str, seq: int, envelope: Any, mail: Any) -> None:
        recipient.mailbox.add(channel, seq, mail)
        world.waiting.stir(recipient.profile.id)

    with ExitStack() as stubs:
        for name, stub in {
            "actors.posting.compose": compose,
            "actors.posting.put_in_mailbox": put_in_mailbox,
            "rules.threads.needs_state": lambda draft, one, other, limits: False,
            "rules.content._rarer_fields": lambda send: None,
            "rules.content._ALL_UNSET": None,
        }.items():
            stubs.enter_context(patch(f"meshcore.{name}", stub))
        yield


async def typed_round_trip(asker: Agent, responder: Agent, count: int) -> Figures:
    router = Router()

    @router.on("task.request", Task)
    async def echo(message: Message, task: Task) -> Reply:
        return Reply(message.text, type="task.response", data=task, cost="0.01")

    async def ask(letter: Letter) -> Echo:
        fields: dict[str, Any] = {"type": "task.request", "data": letter.data, "client_id": letter.key}
        answer = await asker.ask(responder.handle, letter.text, max_cost=1, **fields)
        return answer.text, answer.data

    async with anyio.create_task_group() as serving:
        serving.start_soon(responder.serve, router)
        figures = await round_trip(ask, count)
        serving.cancel_scope.cancel()
    return figures
