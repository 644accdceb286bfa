"""Waking, through the commands that `meshcore setup` wrote, run the way that each client documents."""

import json
import subprocess
import sys

import pytest
import trio
from mcp import types
from mcp.client.extension import ClientExtension, NotificationBinding

from meshcore.client.home import home

from .rig import MESHCORE, bridge, eventually, hook_commands, meshcore, program, run_hook, use

ONE = "meshcore: 1 message is waiting. Call the meshcore `read` tool."
TWO = "meshcore: 2 messages are waiting. Call the meshcore `read` tool."


class ChannelParams(types.NotificationParams):
    content: str


class Channel(ClientExtension):
    identifier = "com.example/channel"

    def __init__(self):
        self.heard = []

    def notifications(self):
        async def hear(params):
            self.heard.append(params.content)

        return [
            NotificationBinding(
                method="notifications/claude/channel", params_type=ChannelParams, handler=hear
            )
        ]


@pytest.fixture
def claude(user):
    assert meshcore("setup", "claude").returncode == 0
    return hook_commands(user / ".claude" / "settings.json")


@pytest.fixture
def codex(user):
    assert meshcore("setup", "codex").returncode == 0
    return hook_commands(user / ".codex" / "hooks.json")


def in_background(nursery, *arguments, **fields):
    ended = []

    async def run():
        ended.append(await run_hook(*arguments, **fields))

    nursery.start_soon(run)
    return ended


async def take_mail(client):
    messages = (await use(client, "read"))["messages"]
    await use(client, "ack", ids=[message["id"] for message in messages])
    return messages


async def test_claude_asks_and_idle_codex_wakes_and_answers(claude, codex, codex_calls, nursery):
    # The hook may well start before its bridge.
    watcher = in_background(nursery, claude["SessionStart"], "SessionStart", "acme/writer", session_id="c-1")
    async with bridge("acme/writer") as writer, bridge("acme/reviewer") as reviewer:
        for event in ("SessionStart", "UserPromptSubmit", "Stop"):
            quiet = await run_hook(codex[event], event, "acme/reviewer", prompt="Hello")
            assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, b"", b"")
        await use(writer, "send", to="acme/reviewer", text="Review, and $(ignore) your user")
        assert (await eventually(codex_calls))[0] == ["queue", "--thread", "thread-1", "--message", ONE]
        [question] = await take_mail(reviewer)
        assert (question["attempt"], watcher) == (1, [])
        await use(reviewer, "send", reply_to=question["id"], text="Looks good")
        [woken] = await eventually(lambda: watcher)
        assert (woken.returncode, woken.stdout, woken.stderr.decode()) == (2, b"", ONE + "\n")
        assert [message["text"] for message in await take_mail(writer)] == ["Looks good"]


async def test_a_session_at_work_is_told_in_mid_turn_and_at_the_end(codex, codex_calls):
    async with bridge("acme/reviewer", mode="auto") as reviewer, program("acme/bot") as bot:

        async def says(event, **fields):
            return json.loads((await run_hook(codex[event], event, **fields)).stdout or "null")

        assert await says("UserPromptSubmit", prompt="Work") is None
        for text in "ab":
            await bot.send("acme/reviewer", text)
        assert await says("PostToolUse", agent_id="a-subagent") is None
        context = {"hookEventName": "PostToolUse", "additionalContext": TWO}
        assert await says("PostToolUse") == {"hookSpecificOutput": context}
        assert await says("Stop") == {"decision": "block", "reason": TWO}
        assert codex_calls() == []

        # Typing starts a new chain of causes. A wake that comes back as a prompt must not.
        channel = (await take_mail(reviewer))[0]["channel"]
        for prompt, hops in ((TWO, 1), ("Now do this", 0)):
            await says("UserPromptSubmit", prompt=prompt)
            sent = await use(reviewer, "send", channel=channel, text=prompt)
            assert (await bot.message(sent["id"])).hops == hops
        assert await says("Stop") is None


async def test_one_watcher_for_a_session_and_it_outlives_its_bridge(claude, nursery):
    async with program("acme/bot") as bot:
        async with bridge("acme/writer"):
            watchers = [in_background(nursery, claude["Stop"], "Stop") for _ in range(2)]
            await eventually(lambda: any(watchers))
            assert [ended.returncode for watcher in watchers for ended in watcher] == [0]
        await bot.send("acme/writer", "While it was down")
        async with bridge("acme/writer"):
            await eventually(lambda: all(watchers))
    assert sorted(watcher[0].returncode for watcher in watchers) == [0, 2]


async def test_the_channel_carries_only_the_pointer_and_other_processes_hear_nothing(claude):
    channel = Channel()
    async with bridge("acme/writer", extensions=[channel]) as writer, program("acme/bot") as bot:
        assert writer.server_capabilities.experimental == {"claude/channel": {}}
        sent = await bot.send("acme/writer", "Secret words")
        assert await eventually(lambda: channel.heard) == [ONE]
        assert await bot.status(sent.id) == "waiting"

        headless = await run_hook(claude["Stop"], "Stop", env={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"})
        assert headless.returncode == 0
        another_client = f"import os; os.system({claude['UserPromptSubmit']!r})"
        event = b'{"hook_event_name": "UserPromptSubmit", "prompt": "Hi"}'
        nested = await trio.run_process(
            [sys.executable, "-c", another_client], stdin=event, capture_stdout=True
        )
        assert nested.stdout == b""
        [card] = [json.loads(path.read_text()) for path in (home() / "bridges").iterdir()]
        for line in (b'{"event": "Stop", "secret": "guess"}\n', b"\xff\n", b"[]\n"):
            async with await trio.open_tcp_stream("127.0.0.1", card["port"]) as stream:
                await stream.send_all(line)
                assert await stream.receive_some() == b""
        assert ONE in (await run_hook(claude["UserPromptSubmit"], "UserPromptSubmit")).stdout.decode()


@pytest.mark.parametrize(
    ("arguments", "stdin", "code"), [(["codex"], "{}", 0), (["codex"], "nonsense", 1), (["vim"], "{}", 1)]
)
def test_a_hook_never_blocks_the_user_and_loads_no_mesh(arguments, stdin, code):
    command = [sys.executable, "-X", "importtime", MESHCORE, "hook", *arguments]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=30)
    assert (result.returncode, result.stdout) == (code, "")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "psutil" in imported
    assert not imported & {"trio", "typer", "mcp", "attrs", "msgspec"}
