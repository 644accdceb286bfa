"""The tools on the official SDK. Both transports and both protocol revisions use this one server."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any, TypeAlias

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from meshcore.client import tools

Context: TypeAlias = ServerRequestContext[Any, Any]
CallTool: TypeAlias = Callable[[Context, str, dict[str, Any]], Awaitable[tools.Result]]

_ONLY_LOOK = ("whoami", "directory", "conversations", "export")


def make_server(call: CallTool, instructions: str = tools.INSTRUCTIONS) -> Server[Any]:
    listed = [types.Tool(**tool, annotations=_hints(tool["name"])) for tool in tools.definitions()]
    schemas = {tool.name: tool.input_schema for tool in listed}

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        result = await call(context, params.name, params.arguments or {})
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=result.text)],
            structured_content=result.structured,
            is_error=result.is_error,
        )

    return Server(
        "meshcore",
        version=version("meshcore-agents"),
        instructions=instructions,
        get_tool_input_schema=schemas.get,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _hints(name: str) -> types.ToolAnnotations:
    if name in _ONLY_LOOK:
        return types.ToolAnnotations(read_only_hint=True)
    return types.ToolAnnotations(destructive_hint=False)
