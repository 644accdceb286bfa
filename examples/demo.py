"""A writer and a reviewer converse through a real server, which is killed in mid-conversation.

The server and each agent are processes of their own. Neither agent has any code for the crash.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rich.console import Console
from rich.text import Text

from meshcore import Message, Owner, connect
from meshcore.transports.cli.local import find_server

WRITER, REVIEWER = "acme/writer", "acme/reviewer"
DIALOGUE = [
    "The login fix is ready. Could you review it?",
    "Reading it. Why does the session outlive a password change?",
    "It shouldn't. Sessions now end when the password changes.",
    "Good. The token check uses ==, which leaks timing.",
    "Switched to a constant-time comparison.",
    "Nothing tests an expired token yet.",
    "Added one test for expired tokens, and one for revoked ones.",
    "The error says whether the user exists.",
    "Both cases now get the same answer.",
    "Approved. Ship it.",
]
KILL_AFTER = 4
THINKING_SECONDS = 0.15

console = Console(highlight=False, soft_wrap=True)


async def agent() -> None:
    """The whole of an agent: it answers each line with the next."""

    async def answer(message: Message) -> str | None:
        await asyncio.sleep(THINKING_SECONDS)
        return DIALOGUE[message.seq] if message.seq < len(DIALOGUE) else None

    async with connect(os.environ["MESHCORE_URL"], os.environ["MESHCORE_TOKEN"]) as me:
        await me.serve(answer)


@contextmanager
def process(*arguments: str, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL) as started:
        try:
            yield started
        finally:
            started.kill()


async def start_server(processes: ExitStack, *options: str) -> tuple[subprocess.Popen[bytes], str, str]:
    server = processes.enter_context(process("-m", "meshcore", "serve", *options))
    while (found := find_server()) is None:
        if server.poll() is not None:
            sys.exit("The server did not start.")
        await asyncio.sleep(0.02)
    return server, *found


async def watch(owner: Owner, channel: str, *, after: int, until: int) -> None:
    while after < until:
        for message in await owner.history(channel, after=after, last=until - after, wait=10):
            colour = "cyan" if message.sender == WRITER else "magenta"
            console.print(
                Text.assemble(f"  {message.seq:>2}  ", (f"{message.sender:<15}", colour), str(message.text))
            )
            after = message.seq


async def audit(owner: Owner, channel: str) -> bool:
    """Compare the mesh's own record with the script."""
    last = (await owner.history(channel, last=1))[0]
    while await owner.status(last.id) != "acknowledged":
        await asyncio.sleep(0.02)
    messages = [letter.message for letter in await owner.transcript(channel=channel)]
    texts = [message.text for message in messages]
    lost, doubled = len(set(DIALOGUE) - set(texts)), len(texts) - len(set(texts))
    acknowledged = sum(message.status == "acknowledged" for message in messages)
    passed = texts == DIALOGUE and acknowledged == len(DIALOGUE)
    console.print(
        f"\n{len(texts)} messages {'in' if texts == DIALOGUE else 'out of'} order, {acknowledged} acknowledged,"
        f" {lost} lost, {doubled} doubled.",
        style="bold green" if passed else "bold red",
    )
    return passed


async def direct(processes: ExitStack) -> bool:
    server, url, operator_token = await start_server(processes, "--bind", "127.0.0.1:0")
    console.print(f"[bold]meshcore[/] is serving at {url} (process {server.pid})")
    async with connect(url, operator_token) as operator:
        tokens = {}
        for handle in (WRITER, REVIEWER, "acme"):
            await operator.configure(handle)
            tokens[handle] = await operator.token(handle)
    for handle in (WRITER, REVIEWER):
        started = processes.enter_context(
            process(__file__, "agent", MESHCORE_URL=url, MESHCORE_TOKEN=tokens[handle])
        )
        console.print(f"{handle} is process {started.pid}", style="dim")
    console.print()

    async with connect(url, tokens["acme"]) as owner:
        opening = await (await owner.also(tokens[WRITER])).send(REVIEWER, DIALOGUE[0])
        await watch(owner, opening.channel, after=0, until=KILL_AFTER)

        server.kill()
        server.wait()
        killed_at = time.monotonic()
        console.print(f"\n  kill -9 {server.pid}: the server is dead, in mid-conversation", style="bold red")
        server, *_ = await start_server(processes, "--resume")
        seconds = time.monotonic() - killed_at
        console.print(
            f"  restarted in {seconds:.1f} s as process {server.pid}, with no clean-up\n", style="green"
        )

        await watch(owner, opening.channel, after=KILL_AFTER, until=len(DIALOGUE))
        return await audit(owner, opening.channel)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="meshcore-demo-") as home, ExitStack() as processes:
        for name in [name for name in os.environ if name.startswith("MESHCORE_")]:
            del os.environ[name]
        os.environ["MESHCORE_HOME"] = home
        Path(home, "config.toml").write_text('log.level = "warning"\n')
        if not asyncio.run(asyncio.wait_for(direct(processes), timeout=90)):
            sys.exit(1)
    console.print("Run your own with [bold]meshcore serve[/].")


if __name__ == "__main__":
    if sys.argv[1:] == ["agent"]:
        asyncio.run(agent())
    else:
        main()
