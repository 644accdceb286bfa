"""A2A's methods, each as mesh commands."""

from collections.abc import Awaitable, Callable
from hashlib import blake2b

import attrs
from a2a import types
from a2a.utils.errors import TaskNotCancelableError, UnsupportedOperationError

from meshcore.model.commands import Send
from meshcore.model.refusals import Refusal, invalid
from meshcore.model.tasks import CancelRequest, FollowRequest, Stage

from ..inprocess.links import NodeLink
from . import listing
from .reading import Json, history_length, parse, parse_listing, parse_send
from .showing import STATES, Task

Emit = Callable[[list[Json]], Awaitable[None]]
"""Writes a stream's next events. Given none, it writes a heartbeat."""

HEARTBEAT_SECONDS = 4
"""httpx, and so the official client, gives up after 5 seconds of silence by default."""
_LONG_WAIT_SECONDS = 60


@attrs.frozen
class Endpoint:
    """One caller's dealings with one agent."""

    link: NodeLink
    agent: str
    site: str
    traceparent: str | None

    async def send_message(self, params: Json) -> Json:
        id, length, at_once = await self._send(params)
        task = await self._task(id, wait=0 if at_once else _LONG_WAIT_SECONDS)
        while not (at_once or _needs_caller(task)):
            await self._advance(task, wait=_LONG_WAIT_SECONDS)
        return {"task": task.whole(length)}

    async def send_streaming_message(self, params: Json, emit: Emit) -> None:
        id, length, _ = await self._send(params)
        task = await self._task(id)
        await emit([{"task": task.whole(length)}])
        await self._stream(task, emit, until=_needs_caller)

    async def subscribe_to_task(self, params: Json, emit: Emit) -> None:
        task = await self._task(parse(params, types.SubscribeToTaskRequest).id)
        if _has_ended(task):
            raise UnsupportedOperationError("The task has ended. Call GetTask for its result.")
        await emit([{"task": task.whole(None)}])
        await self._stream(task, emit, until=_has_ended)

    async def get_task(self, params: Json) -> Json:
        request = parse(params, types.GetTaskRequest)
        length = history_length(request)
        return (await self._task(request.id)).whole(length)

    async def cancel_task(self, params: Json) -> Json:
        id = parse(params, types.CancelTaskRequest).id
        await self.link.call(CancelRequest(id, self.agent))
        task = await self._task(id)
        if task.progress.stage != "cancelled":
            raise TaskNotCancelableError(f"It is too late: the task is {STATES[task.progress.stage]}.")
        return task.whole(None)

    async def list_tasks(self, params: Json) -> Json:
        request = parse_listing(params)
        length = history_length(request) or 0
        page = await listing.page(self.link, self.agent, request)
        tasks = []
        for id in page.ids:
            try:
                task = await self._task(id, collect=request.include_artifacts)
                tasks.append(task.whole(length, artifacts=request.include_artifacts))
            except Refusal as refusal:
                if refusal.code != "message_not_found":  # Retention may have removed it since.
                    raise
        return {
            "tasks": tasks,
            "nextPageToken": page.next_token,
            "pageSize": page.size,
            "totalSize": page.total,
        }

    async def _send(self, params: Json) -> tuple[str, int | None, bool]:
        """The task's id, how much of its history to show, and whether to return at once."""
        request, send = parse_send(params, self.agent)
        length, id = history_length(request.configuration), request.message.task_id
        send.traceparent = self.traceparent
        if id:
            await self._continue(await self._task(id, collect=False), send)
        else:
            # Both sides share a conversation's correlation ids, and the agent may have used the messageId.
            own = f"{self.link.caller.id} {send.client_id}".encode()
            send.correlation_id = blake2b(own, digest_size=16).hexdigest()
            id = (await self.link.call(send)).id
        return id, length, request.configuration.return_immediately

    async def _continue(self, task: Task, send: Send) -> None:
        """Answer the agent's question. A retry may be of the answer to an earlier one."""
        if send.thread_id not in (None, task.request.thread_id):
            raise invalid("message.contextId", "is not the task's")
        for question in reversed(task.questions):
            if _has_ended(task) and question.id not in task.answered:
                continue
            answer = attrs.evolve(
                send, thread_id=None, reply_to=question.id, correlation_id=question.correlation_id
            )
            try:
                await self.link.call(answer)
                return
            except Refusal as refusal:
                if refusal.code in ("already_answered", "request_expired"):
                    break
                if refusal.code != "client_id_reused" or question is task.questions[0]:
                    raise
        raise UnsupportedOperationError(
            "The task is not waiting for input. Leave out taskId to start another in the same context."
        )

    async def _task(self, id: str, *, wait: float = 0, collect: bool = True) -> Task:
        task = Task(
            await self.link.call(FollowRequest(id, self.agent, wait=wait, collect=collect)), self.site
        )
        while task.progress.more:
            await self._advance(task, collect=collect)
        return task

    async def _advance(
        self, task: Task, *, known: Stage | None = None, wait: float = 0, collect: bool = True
    ) -> None:
        command = FollowRequest(task.request.id, self.agent, task.progress.seen, known, wait, collect)
        task.advance(await self.link.call(command))

    async def _stream(self, task: Task, emit: Emit, until: Callable[[Task], bool]) -> None:
        told = task.progress.stage
        while not until(task):
            await self._advance(task, known=told, wait=HEARTBEAT_SECONDS)
            await emit(task.updates(told))
            if not task.progress.more:
                told = task.progress.stage


def _has_ended(task: Task) -> bool:
    return task.progress.ending is not None and not task.progress.more


def _needs_caller(task: Task) -> bool:
    return _has_ended(task) or (task.progress.stage == "asking" and not task.progress.more)
