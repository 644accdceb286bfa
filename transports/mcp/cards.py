"""How a hook finds the bridge of its own session: each bridge leaves a card in the home folder.

The two are told nothing of each other. What they share is the client process that started both.
"""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import psutil

from meshcore.client.home import home

_SHELLS = {"sh", "bash", "dash", "zsh", "fish", "ksh", "cmd", "powershell", "pwsh"}


class Card(TypedDict):
    handle: str
    folder: str
    session: str | None
    """The client's own id for the session, once a hook or a call has given it."""
    client_pid: int
    pid: int
    port: int
    secret: str


def client_process() -> psutil.Process:
    """The nearest ancestor that is no shell, and no launcher that merely passed on our arguments."""
    process, ours = psutil.Process(), sys.argv[1:]
    with suppress(psutil.Error):
        while parent := process.parent():
            process = parent
            is_shell = process.name().lower().removesuffix(".exe") in _SHELLS
            if not is_shell and process.cmdline()[-len(ours) :] != ours:
                break
    return process


def project_folder() -> Path:
    return Path(os.environ.get("CLAUDE_PROJECT_DIR") or ".").resolve()


def write_private(path: Path, text: str) -> None:
    """Replace a file at one stroke, readable by its user only."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    draft.touch(mode=0o600)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def leave(card: Card) -> None:
    _folder().mkdir(mode=0o700, exist_ok=True)
    write_private(_folder() / f"{card['pid']}.json", json.dumps(card))


def take_back(card: Card) -> None:
    (_folder() / f"{card['pid']}.json").unlink(missing_ok=True)


def find(client_pid: int, session: str | None, folder: str) -> Card | None:
    """One client process can run several sessions, so the rest of what is known picks among its bridges."""
    handle = os.environ.get("MESHCORE_AS", "").strip().removeprefix("@").lower()
    return max(
        (card for card in _live_cards() if card["client_pid"] == client_pid),
        key=lambda card: (
            card["handle"] == handle,
            card["session"] == session,
            card["folder"] == folder,
            card["session"] is None,
            -card["pid"],
        ),
        default=None,
    )


def _live_cards() -> list[Card]:
    cards = []
    for path in _folder().glob("*.json"):
        with suppress(OSError, ValueError):
            card: Card = json.loads(path.read_bytes())
            if psutil.pid_exists(card["pid"]):
                cards.append(card)
            else:
                path.unlink()
    return cards


def _folder() -> Path:
    return home() / "bridges"
