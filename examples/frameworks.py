"""A Pydantic AI writer asks a LangGraph reviewer through an embedded mesh.

Both use their framework's scripted test model, so this needs no key. Put a real model in place of either.
"""

import asyncio
from collections.abc import Iterator

import pydantic_ai
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

import meshcore
from meshcore.client.tools import INSTRUCTIONS


def writer_script(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    """Call `send`, and then repeat what it returned."""
    latest = messages[-1].parts[-1]
    if isinstance(latest, ToolReturnPart):
        return ModelResponse([TextPart(str(latest.content))])
    arguments = {"to": "acme/reviewer", "text": "Please review fix-login", "wait": 30}
    return ModelResponse([ToolCallPart("send", arguments)])


def reviewer_script() -> Iterator[AIMessage]:
    """Keep a third agent informed, and then answer."""
    arguments = {"to": "acme/releaser", "text": "fix-login is approved"}
    yield AIMessage("", tool_calls=[{"name": "send", "args": arguments, "id": "1"}])
    yield AIMessage("fix-login looks good")


async def serve_reviewer(reviewer: meshcore.Agent) -> None:
    model = GenericFakeChatModel(messages=reviewer_script())  # A real one also needs .bind_tools(tools).
    tools = meshcore.tools(reviewer)

    async def think(state: MessagesState) -> dict[str, list[BaseMessage]]:
        return {"messages": [await model.ainvoke(state["messages"])]}

    builder = StateGraph(MessagesState).add_node(think).add_node(ToolNode(tools))
    builder.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge(
        "tools", "think"
    )
    graph = builder.compile()

    async def review(message: meshcore.Message) -> str:
        print(f"The reviewer got: {message.text}")
        state = await graph.ainvoke({"messages": [("user", meshcore.render(message))]})
        return str(state["messages"][-1].content)

    await reviewer.serve(review)


async def main() -> None:
    async with meshcore.open_mesh(":memory:") as mesh, asyncio.TaskGroup() as tasks:
        releaser = await mesh.agent("acme/releaser")
        serving = tasks.create_task(serve_reviewer(await mesh.agent("acme/reviewer")))

        tools = meshcore.tools(await mesh.agent("acme/writer"))
        writer = pydantic_ai.Agent(FunctionModel(writer_script), tools=tools, instructions=INSTRUCTIONS)
        result = await writer.run("Get fix-login reviewed.")
        print(f"The writer's model read:\n{result.output}")

        for message in await releaser.read():
            print(f"The releaser got: {message.text}")
        serving.cancel()


if __name__ == "__main__":
    asyncio.run(main())
