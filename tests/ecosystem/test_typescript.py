import os
import subprocess
from pathlib import Path

import trio

from meshcore import open_mesh

from ..support import missing

EXAMPLE = Path(__file__).parents[2] / "examples" / "typescript"


async def test_the_typescript_agent_answers_over_rest_through_a_restart(tmp_path):
    compiler = EXAMPLE / "node_modules" / ".bin" / "tsc"
    if not compiler.exists():
        missing("TypeScript (npm install --prefix examples/typescript)")
    await trio.run_process([compiler, "--project", EXAMPLE, "--outDir", tmp_path])
    program = (tmp_path / "agent.js").rename(tmp_path / "agent.mjs")

    async with open_mesh(":memory:") as mesh:
        writer, counter = await mesh.agent("acme/writer"), await mesh.agent("acme/counter")
        too_late = await writer.send("acme/counter", "Unwanted", correlation_id="1")
        await counter.read()
        await writer.close_thread(too_late.thread_id)
        environment = os.environ | {"MESHCORE_TOKEN": await mesh.token("acme/counter")}
        async with mesh.serve_http("127.0.0.1:0") as url:
            pass
        with subprocess.Popen(["node", program], env=environment | {"MESHCORE_URL": url}) as node:
            try:
                for text, words in (("Count these three", 3), ("And these", 2)):
                    async with mesh.serve_http(url.removeprefix("http://")):
                        assert (await writer.ask("acme/counter", text)).data == {"words": words}
                        with trio.fail_after(10):
                            while (
                                await counter.whoami()
                            ).backlog > 1:  # The notice of the closed thread stays.
                                await trio.sleep(0.01)
            finally:
                node.kill()
