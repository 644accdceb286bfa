"""`meshcore hook`. It does without typer, since it runs after every tool call of a session."""

import json
import sys

from ...mcp import hook

USAGE = """\
Usage: meshcore hook claude|codex [--watch]

What the hooks from `meshcore setup` run. It reads the client's event, as JSON, from stdin, and says so if
mail is waiting. With --watch it waits for mail, and then exits with 2, which wakes Claude Code."""


def main(argv: list[str]) -> int:
    """A mistake exits with 1, never the usual 2: to a client, that would mean "block the user's prompt"."""
    if "--help" in argv or "-h" in argv:
        print(USAGE)
        return 0
    if argv not in (["claude"], ["codex"], ["claude", "--watch"]):
        print(USAGE, file=sys.stderr)
        return 1
    try:
        event = json.loads(sys.stdin.buffer.read().decode(errors="replace"))
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        print("meshcore hook: stdin must hold the client's event, as a JSON object.", file=sys.stderr)
        return 1
    return hook.run(argv[0], event, watch="--watch" in argv)
