import json
import runpy
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import trio

from meshcore import open_mesh

example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "line_transport.py"))


@asynccontextmanager
async def connected(port):
    async with (
        await trio.open_tcp_stream("127.0.0.1", port) as stream,
        aclosing(example["lines"](stream)) as lines,
    ):

        async def call(line):
            await stream.send_all((line if isinstance(line, str) else json.dumps(line)).encode() + b"\n")
            answer = json.loads(await anext(lines))
            return answer["refused"]["code"] if "refused" in answer else answer["result"]

        yield call


async def test_the_example_runs(capsys):
    await example["main"]()
    assert capsys.readouterr().out == "duplicate: False\nduplicate: True\nacme/writer: Please review\n"


async def test_it_has_the_rules_of_the_mesh_without_holding_any():
    async with open_mesh(":memory:") as mesh, mesh.running(example["serve"]) as port:
        writer, reviewer = await mesh.agent("acme/writer"), await mesh.agent("acme/reviewer")
        await mesh.agent("other/hidden")
        token = await mesh.token("acme/reviewer")
        await writer.send("acme/reviewer", "Please review")
        async with connected(port) as call:
            assert await call(["read", {}]) == "unauthorized"
            assert await call(token) is None
            for bad in ("nonsense", ["remove", {}], ["read", {"limit": 0}], ["read", {"colour": "red"}]):
                assert await call(bad) == "invalid_request"
            send = {"to": "other/hidden", "text": "Hi", "client_id": "1"}
            assert await call(["send", send]) == "participant_not_found"
            assert await call(["send", send | {"to": "acme/writer", "text": token}]) == "credential_in_text"
            assert (await call(["read", {}]))["messages"][0]["text"] == "Please review"
        [again] = await reviewer.read(wait=10, reader="another")
        assert again.attempt == 2, "the lease ends with the connection"
        async with connected(port) as call:
            await call(token)
            await mesh.revoke(token)
            assert await call(["read", {}]) == "unauthorized"
