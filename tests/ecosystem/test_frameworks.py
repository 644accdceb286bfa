import subprocess
import sys
from pathlib import Path

import anyio

import meshcore

EXAMPLE = Path(__file__).parents[2] / "examples" / "frameworks.py"


def test_a_pydantic_ai_agent_and_a_langgraph_graph_converse(tmp_path):
    ran = subprocess.run([sys.executable, EXAMPLE], cwd=tmp_path, capture_output=True, text=True, timeout=90)
    assert (ran.returncode, ran.stderr) == (0, "")
    lines = ran.stdout.splitlines()
    assert lines[0] == "The reviewer got: Please review fix-login"
    assert 'sender="acme/reviewer" from_owner="false"' in lines[-4]
    assert '"text": "fix-login looks good"' in lines[-3]
    assert lines[-1] == "The releaser got: fix-login is approved"


def test_both_frameworks_see_the_arguments_that_mcp_has():
    # Imported here, so that collecting the tests stays quick.
    import pydantic_ai
    from langchain_core.tools import tool
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from meshcore.client.tools import definitions

    def arguments(schema):
        return sorted(schema["properties"]), schema.get("required", [])

    async def tools():
        async with meshcore.open_mesh(":memory:") as mesh:
            return meshcore.tools(await mesh.agent("acme/writer"))

    for function, defined in zip(anyio.run(tools), definitions(), strict=True):
        expected = defined["name"], defined["description"], arguments(defined["inputSchema"])
        one = pydantic_ai.Tool(function).tool_def
        assert (one.name, one.description, arguments(one.parameters_json_schema)) == expected
        for given in (function, tool(function)):
            other = convert_to_openai_tool(given)["function"]
            assert (other["name"], other["description"], arguments(other["parameters"])) == expected
