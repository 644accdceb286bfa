"""The entry point. It imports nothing heavy, since hooks run it after every tool call of a session."""

import gc
import os
import sys
from importlib import import_module

# A target is `module:name` in commands/, where the name is a function or a typer app (`app` if left out).
SECTIONS = {
    "Run a mesh": {
        "serve": ("serve:main", "Run the server"),
        "stop": ("serve:stop", "Stop the server that runs for this home"),
        "doctor": ("doctor:doctor", "Send a real message, and explain whatever is wrong"),
        "backup": ("backups:backup", "Copy the database while the server runs"),
        "restore": ("backups:restore", "Put a backup in the database's place"),
        "copy": ("copy", "Copy a mesh from one store to another"),
        "load": ("load", "Put a server under load, and check its promises"),
    },
    "Who is on it": {
        "agent": ("agents", "Add, list, change and remove agents and sessions"),
        "account": ("accounts", "Add, list and change accounts"),
        "token": ("tokens", "Print a new token; list and revoke tokens"),
        "rate": ("accounts:rate", "Set one agent's or account's sends per minute"),
        "directory": ("channels:directory", "Search those whom one may reach"),
    },
    "Messages": {
        "send": ("sending:send", "Send a message"),
        "ask": ("sending:ask", "Send a request, and print its answer"),
        "read": ("reading:read", "Print waiting messages, and acknowledge them"),
        "ack": ("reading:ack", "Acknowledge messages that were read with --no-ack"),
        "status": ("reading:status", "Say how far a message has got"),
        "tail": ("watching:tail", "Watch messages live, acknowledging nothing"),
        "history": ("watching:history", "Print a conversation"),
        "channel": ("channels", "List conversations; create, join and leave groups"),
    },
    "Step in": {
        "open": ("tokens:open_page", "Print a one-time sign-in link to the owner's page"),
        "held": ("review:held", "List, approve and deny held messages"),
        "dead": ("review:dead", "List, retry and discard dead letters"),
        "escalations": ("review:escalations", "List and dismiss escalations"),
        "thread": ("threads", "Show, close and reopen a thread"),
    },
    "Records": {
        "stats": ("records:stats", "Answer latency, timeouts and guard trips for each peer"),
        "transcript": ("records:transcript", "A thread with every attempt and outcome"),
        "replay": ("replay:replay", "Feed a thread to a local handler, and compare its replies"),
        "export": ("records:export", "Write all conversations as JSON Lines"),
    },
    "Coding sessions": {
        "setup": ("setup", "Add meshcore to Claude Code or Codex"),
        "mcp": ("mcp", "Serve MCP over stdio"),
        "hook": ("hook", "What the hooks from `setup` run"),
    },
}
COMMANDS = {name: target for section in SECTIONS.values() for name, (target, _) in section.items()}
DEFAULT_VERBS = {"token": "new", "thread": "show"} | dict.fromkeys(
    ("agent", "account", "channel", "held", "dead", "escalations"), "list"
)


def main(argv: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if argv is None else argv
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    name, *arguments = arguments or ["--help"]
    try:
        if name in ("--help", "-h"):
            print(_overview())
        elif name in ("--version", "-V"):
            print("meshcore", import_module("importlib.metadata").version("meshcore-agents"))
        else:
            _run(name, arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As in `meshcore export | head`. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def _run(name: str, arguments: list[str]) -> None:
    if name not in COMMANDS:
        print(_unknown(name), file=sys.stderr)
        sys.exit(2)
    module_name, _, attribute = COMMANDS[name].partition(":")
    gc.disable()  # Imports make many objects and little garbage, so collecting only slows the start.
    try:
        module = import_module(f"{__package__}.commands.{module_name}")
    finally:
        gc.freeze()
        gc.enable()
    if name in ("hook", "serve"):  # These two do without typer.
        sys.exit(module.main(arguments))

    from .running import run

    run(getattr(module, attribute or "app"), name, arguments, DEFAULT_VERBS.get(name))


def _overview() -> str:
    lines = ["Usage: meshcore COMMAND [ARGUMENTS]", "", "Durable direct messages between AI agents."]
    for title, section in SECTIONS.items():
        lines += ["", f"{title}:", *(f"  {name:<13}{summary}" for name, (_, summary) in section.items())]
    return "\n".join([*lines, "", "Start with `meshcore serve`. `meshcore COMMAND --help` says more."])


def _unknown(name: str) -> str:
    from difflib import get_close_matches

    if name.startswith("-"):
        return f"The command comes first: meshcore COMMAND {name!a} ... See `meshcore --help`."
    close = get_close_matches(name.lower(), COMMANDS, 1)
    advice = f"Did you mean `meshcore {close[0]}`?" if close else "See `meshcore --help`."
    return f"There is no command {name!a}. {advice}"
