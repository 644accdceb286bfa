"""An echoing A2A agent on uvicorn: `python -m benchmarks.peers.a2a_server PORT [DATABASE]`."""

import sqlite3
import sys
from contextlib import closing
from time import perf_counter

import uvicorn
from a2a.client import minimal_agent_card
from a2a.helpers import new_task
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore, InMemoryTaskStore, TaskStore
from a2a.types import Artifact, TaskState
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette


class Echoing(AgentExecutor):
    """Answers with a task that is already complete: the fewest events that still get it stored."""

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id and context.context_id
        echo = Artifact(artifact_id="echo", parts=context.message.parts, metadata={"at": perf_counter()})
        task = new_task(context.task_id, context.context_id, TaskState.TASK_STATE_COMPLETED, [echo])
        await event_queue.enqueue_event(task)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """No task runs long enough to be cancelled."""


def on_sqlite(path: str) -> TaskStore:
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode=WAL")  # one sync for each commit, rather than several
    # With one connection, writers queue in the pool instead of sleeping on SQLite's lock.
    return DatabaseTaskStore(create_async_engine(f"sqlite+aiosqlite:///{path}", pool_size=1, max_overflow=0))


def main(port: str, database: str | None = None) -> None:
    store = on_sqlite(database) if database else InMemoryTaskStore()
    handler = DefaultRequestHandler(
        Echoing(), store, minimal_agent_card(f"http://127.0.0.1:{port}/", ["JSONRPC"])
    )
    app = Starlette(routes=create_jsonrpc_routes(handler, "/"))
    uvicorn.run(
        app,
        host="127.0.0.1",
        port=int(port),
        loop="uvloop",
        http="httptools",
        log_level="warning",
        timeout_keep_alive=60,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
