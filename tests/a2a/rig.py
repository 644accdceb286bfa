"""The official client, pointed at a served mesh."""

from contextlib import aclosing, asynccontextmanager
from itertools import count

import httpx
from a2a import types
from a2a.client import ClientConfig, ClientFactory
from a2a.helpers import new_data_part, new_text_part

_ids = count()
_TLS = httpx.create_ssl_context()  # Unused, and slow to make.


def http_client(token):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return httpx.AsyncClient(headers=headers, timeout=30, verify=_TLS, trust_env=False)


def state(task_or_event):
    return types.TaskState.Name(task_or_event.status.state).removeprefix("TASK_STATE_").lower()


def said(task_or_event):
    return "".join(part.text for part in task_or_event.status.message.parts)


def request(text="Hello", *, data=None, wait=True, id=None, envelope=None, **fields):
    parts = [new_text_part(text), *([] if data is None else [new_data_part(data)])]
    message = types.Message(
        message_id=id or f"message-{next(_ids)}",
        role=types.Role.ROLE_USER,
        parts=parts,
        metadata=envelope and {"meshcore": envelope},
        **fields,
    )
    return types.SendMessageRequest(message=message, configuration={"return_immediately": not wait})


class Caller:
    def __init__(self, http, url, plain, streaming):
        self.http, self.url, self.plain, self.streaming = http, url, plain, streaming

    async def send(self, *args, **options):
        [response] = [each async for each in self.plain.send_message(request(*args, **options))]
        return response.task

    async def submit(self, *args, **options):
        return await self.send(*args, wait=False, **options)

    def stream(self, *args, **options):
        return aclosing(self.streaming.send_message(request(*args, **options)))

    def subscribe(self, task):
        return aclosing(self.streaming.subscribe(types.SubscribeToTaskRequest(id=task.id)))

    async def get(self, task, **options):
        return await self.plain.get_task(types.GetTaskRequest(id=task.id, **options))

    async def cancel(self, task):
        return await self.plain.cancel_task(types.CancelTaskRequest(id=task.id))

    async def list(self, **options):
        return await self.plain.list_tasks(types.ListTasksRequest(**options))

    async def rpc(self, method, params, **options):
        """Without the official client, which cannot say everything that a user can."""
        body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
        return await self.http.post(self.url, json=body, **options)


@asynccontextmanager
async def calling(site, token, handle="acme/reviewer"):
    url = f"{site}/a2a/{handle}"
    async with http_client(token) as http:
        clients = [
            await ClientFactory(ClientConfig(streaming=streaming, httpx_client=http)).create_from_url(url)
            for streaming in (False, True)
        ]
        yield Caller(http, url, *clients)
