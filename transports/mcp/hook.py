"""The process that a client starts for a hook. It asks its session's bridge for a count, and says no more.

It holds no token and imports no part of the mesh. Whatever goes wrong, it lets the session carry on.
"""

import json
import os
import socket
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

from . import cards
from .pointer import is_pointer, pointer

REWAKE = 2
"""The exit code on which Claude Code starts a turn, and shows the model a background hook's stderr."""
_ANSWER_SECONDS = 4
_BRIDGE_START_SECONDS = 60


def run(client: str, event: dict[str, Any], *, watch: bool) -> int:
    """Handle one event, and return the exit code."""
    if event.get("agent_id"):
        return 0  # A subagent must not be sent to take its parent's mail.
    name, process = event.get("hook_event_name"), cards.client_process()
    question = {
        "client": client,
        "event": "watch" if watch else name,
        "session": event.get("session_id"),
        "typed": name == "UserPromptSubmit" and not is_pointer(str(event.get("prompt"))),
        "folder": os.path.realpath(os.environ.get("CLAUDE_PROJECT_DIR") or str(event.get("cwd") or ".")),
    }
    if watch:
        if not _is_headless(process) and (count := _watch(process, question)):
            print(pointer(count), file=sys.stderr)
            return REWAKE
    elif count := _ask(process, question, _ANSWER_SECONDS) or 0:
        if name == "Stop":
            print(json.dumps({"decision": "block", "reason": pointer(count)}))
        else:
            context = {"hookEventName": name, "additionalContext": pointer(count)}
            print(json.dumps({"hookSpecificOutput": context}))
    return 0


def _watch(process: psutil.Process, question: dict[str, Any]) -> int:
    """The bridge may still be starting, or be restarted while this waits."""
    last_seen = time.monotonic()
    while process.is_running() and time.monotonic() - last_seen < _BRIDGE_START_SECONDS:
        asked_at = time.monotonic()
        if (count := _ask(process, question, None)) is not None:
            return count
        if time.monotonic() - asked_at > 1:
            last_seen = time.monotonic()
        time.sleep(0.2)
    return 0


def _ask(process: psutil.Process, question: dict[str, Any], timeout: float | None) -> int | None:
    card = cards.find(process.pid, question["session"], question["folder"])
    if card is not None:
        with (
            suppress(OSError, ValueError),
            socket.create_connection(("127.0.0.1", card["port"]), timeout) as line,
        ):
            line.sendall(json.dumps({**question, "secret": card["secret"]}).encode() + b"\n")
            return int(line.makefile("rb").readline(16))
    return None


def _is_headless(process: psutil.Process) -> bool:
    """`claude -p` is reported to wait for a background hook, and is never idle anyway."""
    with suppress(psutil.Error):
        if {"-p", "--print"} & set(process.cmdline()) and "claude" in " ".join(process.cmdline()[:2]):
            return True
    return os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "sdk-cli"
