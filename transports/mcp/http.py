"""MCP at /mcp. Every request stands alone, so a restart or another node makes no difference to a client."""

from typing import Any

import trio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings

from meshcore.actors.node import Node
from meshcore.client import tools
from meshcore.client.owner import participant_on
from meshcore.model.refusals import Refusal

from ..http.asgi import App, Receive, Scope, Send
from ..http.auth import Gate
from ..http.problems import send_problem
from .server import Context, make_server

_AGENT = "meshcore.agent"


async def mount(node: Node, *, task_status: trio.TaskStatus[App]) -> None:
    gate = Gate(node)
    sessions = StreamableHTTPSessionManager(
        make_server(_call),
        stateless=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        # The host has checked Host and Origin already, and knows which names are allowed.
        security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] != "http":
                raise Refusal("invalid_request", "MCP is served over plain HTTP. POST to this path.")
            agent = await participant_on(await gate.sign_in(scope))
        except Refusal as refusal:
            await send_problem(scope, send, refusal)
        else:
            await sessions.handle_request({**scope, _AGENT: agent}, receive, send)

    async with sessions.run():
        task_status.started(app)
        await trio.sleep_forever()


async def _call(context: Context, name: str, arguments: dict[str, Any]) -> tools.Result:
    assert context.request is not None
    return await tools.call(context.request.scope[_AGENT], name, arguments)
