"""What each coding tool needs in its settings: the MCP server, the hooks, and leave to use the tools."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from .files import Change, SetupError, Table, part

NAME = "meshcore"
WATCH_SECONDS = 14 * 86_400
"""How long a session may idle and still be woken. JavaScript's timers overflow past 24 days."""

_OUR_HOOK = re.compile(r"meshcore(\.exe)?['\"]? hook (claude|codex)\b")
_CLAUDE_RULE = f"mcp__{NAME}"
_CODEX_VARIABLES = (
    "MESHCORE_AS", "MESHCORE_HOME", "MESHCORE_URL", "MESHCORE_TOKEN", "XDG_DATA_HOME", "CODEX_HOME",
)  # fmt: skip


@attrs.frozen
class Client:
    add: Callable[[str, bool], list[Change]]
    """Takes the path of the `meshcore` program, and whether its tools may run unasked."""
    remove: Callable[[], list[Change]]
    next_steps: str


def _claude_files() -> tuple[Path, Path]:
    if folder := os.environ.get("CLAUDE_CONFIG_DIR"):
        return Path(folder).expanduser() / ".claude.json", Path(folder).expanduser() / "settings.json"
    return Path.home() / ".claude.json", Path.home() / ".claude" / "settings.json"


def _add_to_claude(program: str, allow_tools: bool) -> list[Change]:
    quick = _hook(program, "claude")
    watcher = _hook(program, "claude", "--watch") | {
        "async": True,
        "asyncRewake": True,
        "timeout": WATCH_SECONDS,
    }

    def edit_settings(settings: Table) -> None:
        hooks = {"SessionStart": watcher, "UserPromptSubmit": quick, "PostToolUse": quick, "Stop": watcher}
        _set_hooks(hooks, settings)
        _set_claude_rule(settings, allowed=allow_tools)

    def edit_servers(settings: Table) -> None:
        _add_server(settings, "mcpServers", program).setdefault("type", "stdio")

    servers, settings = _claude_files()
    return [Change(servers, edit_servers), Change(settings, edit_settings)]


def _remove_from_claude() -> list[Change]:
    def edit_settings(settings: Table) -> None:
        _set_hooks({}, settings)
        _set_claude_rule(settings, allowed=False)

    servers, settings = _claude_files()
    return [Change(servers, partial(_remove_server, "mcpServers")), Change(settings, edit_settings)]


def _set_claude_rule(settings: Table, *, allowed: bool) -> None:
    if not allowed and "allow" not in (settings.get("permissions") or ()):
        return
    permissions = part(settings, "permissions", dict)
    rules = part(permissions, "allow", list)
    if allowed and _CLAUDE_RULE not in rules:
        rules.append(_CLAUDE_RULE)
    elif not allowed and _CLAUDE_RULE in rules:
        rules.remove(_CLAUDE_RULE)
        _drop_if_empty(permissions, "allow")
        _drop_if_empty(settings, "permissions")


def _codex_files() -> tuple[Path, Path]:
    folder = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").expanduser()
    return folder / "config.toml", folder / "hooks.json"


def _add_to_codex(program: str, allow_tools: bool) -> list[Change]:
    def edit_config(settings: Table) -> None:
        server = _add_server(settings, "mcp_servers", program)
        passed_on = part(server, "env_vars", list)  # Codex strips every other variable.
        passed_on.extend(name for name in _CODEX_VARIABLES if name not in passed_on)
        server.setdefault("startup_timeout_sec", 30)
        if allow_tools:
            server.setdefault("default_tools_approval_mode", "approve")
        elif server.get("default_tools_approval_mode") == "approve":
            del server["default_tools_approval_mode"]

    hooks = dict.fromkeys(
        ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"), _hook(program, "codex")
    )
    config, hook_file = _codex_files()
    return [Change(config, edit_config), Change(hook_file, partial(_set_hooks, hooks))]


def _remove_from_codex() -> list[Change]:
    config, hook_file = _codex_files()
    return [
        Change(config, partial(_remove_server, "mcp_servers")),
        Change(hook_file, partial(_set_hooks, {})),
    ]


def _add_server(settings: Table, key: str, program: str) -> Table:
    """What the user has added to our entry, such as `--as`, stays."""
    servers = part(settings, key, dict)
    servers.setdefault(NAME, {"command": program, "args": ["mcp"]})
    server: Table = servers[NAME]
    if not _is_our_server(server):
        raise SetupError(f"it has another MCP server named {NAME}. Rename or remove that one first")
    if server["command"] != program:
        server["command"] = program
    return server


def _remove_server(key: str, settings: Table) -> None:
    if key in settings and _is_our_server(part(settings, key, dict).get(NAME)):
        del settings[key][NAME]
        _drop_if_empty(settings, key)


def _is_our_server(server: Any) -> bool:
    return (
        isinstance(server, dict)
        and Path(str(server.get("command"))).stem == NAME
        and isinstance(server.get("args"), list)
        and server["args"][:1] == ["mcp"]
    )


def _hook(program: str, *arguments: str) -> dict[str, Any]:
    words = [Path(program).as_posix(), "hook", *arguments]
    command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    return {"type": "command", "command": command, "timeout": 10}


def _set_hooks(wanted: dict[str, dict[str, Any]], settings: Table) -> None:
    """Leave exactly `wanted` of our hooks, each where it stood, and everybody else's as they are."""
    if not wanted and "hooks" not in settings:
        return
    events, removed_any = part(settings, "hooks", dict), False
    for event in dict.fromkeys([*events, *wanted]):
        groups, missing = part(events, event, list), wanted.get(event)
        for group in [group for group in groups if isinstance(group, dict) and "hooks" in group]:
            hooks = part(group, "hooks", list)
            for ours in [hook for hook in hooks if _is_our_hook(hook)]:
                if missing is not None:
                    ours.update(missing)
                    missing = None
                    continue
                hooks.remove(ours)
                removed_any = True
                if not hooks:
                    groups[:] = [other for other in groups if other is not group]
                    _drop_if_empty(events, event)
        if missing is not None:
            groups.append({"hooks": [dict(missing)]})
    if removed_any:
        _drop_if_empty(settings, "hooks")


def _is_our_hook(hook: Any) -> bool:
    return isinstance(hook, dict) and _OUR_HOOK.search(str(hook.get("command"))) is not None


def _drop_if_empty(table: Table, key: str) -> None:
    if not table[key]:
        del table[key]


CLIENTS = {
    "claude": Client(
        _add_to_claude, _remove_from_claude, "Start a session with a handle: MESHCORE_AS=acme/writer claude"
    ),
    "codex": Client(
        _add_to_codex,
        _remove_from_codex,
        "Start a session with a handle: MESHCORE_AS=acme/reviewer codex\n"
        "Codex runs new hooks only once you have trusted them, under /hooks.\n"
        "It can be woken only after its first turn, so give it any first prompt.",
    ),
}
