import json
import tomllib

import pytest
from typer.testing import CliRunner

from meshcore.transports.cli.commands.setup import app

from ..support import refused
from .rig import MESHCORE

THEIR_HOOKS = {
    "Stop": [{"matcher": "", "hooks": [{"type": "command", "command": "say done"}]}],
    "PreCompact": [],
}
CONFIG = """\
# My settings
model = "o3"  # the good one

[mcp_servers.docs]  # keep
command = "docs"
env = { KEY = "hunter2" }

# Where I work
[projects."/src"]
trust_level = "trusted"
"""
EXISTING = {
    ".claude.json": json.dumps(
        {"note": "é \ud83d", "mcpServers": {"docs": {"key": "hunter2"}}}, indent=2
    ).replace("\\u00e9", "é"),
    ".claude/settings.json": json.dumps({"hooks": THEIR_HOOKS, "permissions": {"deny": ["Bash"]}}, indent=4)
    + "\n",
    ".codex/config.toml": CONFIG,
    ".codex/hooks.json": json.dumps({"hooks": THEIR_HOOKS}, indent="\t") + "\n",
}


def setup(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def write(user, files):
    for name, text in files.items():
        (user / name).parent.mkdir(exist_ok=True)
        (user / name).write_bytes(text.encode())


def files(user):
    return {
        str(path.relative_to(user)): path.read_bytes().decode() for path in user.rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("client", ["claude", "codex"])
@pytest.mark.parametrize(
    "before",
    [
        {},
        EXISTING,
        {name: text.replace("\n", "\r\n") for name, text in EXISTING.items()},
        {".codex/config.toml": '# Just this\nmodel = "o3"\n'},
    ],
    ids=["nothing", "settings", "crlf", "no servers"],
)
def test_it_shows_its_changes_makes_them_once_and_undoes_them_exactly(user, client, before):
    write(user, before)
    shown = setup(client, "--dry-run")
    assert MESHCORE in shown
    assert "hunter2" not in shown
    assert files(user) == before
    setup(client)
    after = files(user)
    assert sum(text != before.get(name) for name, text in after.items()) == 2
    assert "Already set up" in setup(client)
    assert files(user) == after
    setup(client, "--undo")
    assert files(user) == before
    assert "Nothing to undo" in setup(client, "--undo")


def test_what_claude_code_gets(user):
    write(user, EXISTING)
    setup(" Claude")
    servers = json.loads(files(user)[".claude.json"])["mcpServers"]
    assert servers == {
        "docs": {"key": "hunter2"},
        "meshcore": {"type": "stdio", "command": MESHCORE, "args": ["mcp"]},
    }
    settings = json.loads(files(user)[".claude/settings.json"])
    theirs, ours = settings["hooks"]["Stop"]
    assert theirs == THEIR_HOOKS["Stop"][0]
    assert ours["hooks"][0]["asyncRewake"] is True
    assert 11 * 3600 < ours["hooks"][0]["timeout"] < 2**31 / 1000
    assert settings["permissions"] == {"deny": ["Bash"], "allow": ["mcp__meshcore"]}
    setup("claude", "--no-allow-tools")
    assert json.loads(files(user)[".claude/settings.json"])["permissions"] == {"deny": ["Bash"]}


@pytest.mark.parametrize(
    "config",
    [CONFIG, 'mcp_servers = { docs = { command = "docs" } }\n', 'mcp_servers.docs.command = "docs"\nmodel = "o3"\n',
     CONFIG + '\n[mcp_servers.more]\ncommand = "more"'],
    ids=["tables", "inline", "dotted", "scattered"],
)  # fmt: skip
def test_what_codex_gets_however_its_file_is_written(user, config):
    write(user, {".codex/config.toml": config})
    setup("codex")
    text = files(user)[".codex/config.toml"]
    settings = tomllib.loads(text)
    ours = settings["mcp_servers"].pop("meshcore")
    assert settings == tomllib.loads(config)
    assert (ours["command"], ours["args"]) == (MESHCORE, ["mcp"])
    assert {"MESHCORE_AS", "MESHCORE_HOME"} <= set(ours["env_vars"])
    assert text.count("#") == config.count("#")
    setup("codex", "--undo")
    assert tomllib.loads(files(user)[".codex/config.toml"]) == tomllib.loads(config)


def test_undoing_keeps_a_comment_that_follows_our_table(user):
    setup("codex")
    later = '\n# Where I work\n[projects."/src"]\ntrust_level = "trusted"\n'
    write(user, {".codex/config.toml": files(user)[".codex/config.toml"] + later})
    setup("codex", "--undo")
    assert files(user)[".codex/config.toml"].strip() == later.strip()


def test_a_moved_install_is_updated_in_place_and_the_users_additions_stay(user):
    setup("claude")
    current = files(user)
    current[".claude.json"] = current[".claude.json"].replace('"mcp"', '"mcp",\n        "--as=acme/me"')
    write(user, {name: text.replace(MESHCORE, "/old/bin/meshcore") for name, text in current.items()})
    setup("claude")
    assert files(user) == current


def test_links_modes_and_the_clients_own_folders_are_respected(user, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    (tmp_path / "dotfile").write_text(CONFIG)
    (tmp_path / "dotfile").chmod(0o640)
    (tmp_path / "config.toml").symlink_to("dotfile")
    setup("codex")
    setup("claude")
    assert "meshcore" in (tmp_path / "dotfile").read_text()
    assert (tmp_path / "dotfile").stat().st_mode & 0o777 == 0o640
    assert (tmp_path / ".claude.json").stat().st_mode & 0o777 == 0o600
    assert files(user) == {}


@pytest.mark.parametrize(
    ("client", "name", "text", "saying"),
    [
        ("claude", ".claude/settings.json", '{"a": 1,}', "settings.json cannot be edited"),
        ("claude", ".claude/settings.json", '{"hooks": []}', "`hooks` must be"),
        (
            "claude",
            ".claude.json",
            '{"mcpServers": {"meshcore": {"command": "radio"}}}',
            "another MCP server",
        ),
        ("codex", ".codex/config.toml", "model = \n", "line 1"),
        ("codex", ".codex/config.toml", "[a]\nb = 1\nb = 2\n", "line 3"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_stops_everything(user, client, name, text, saying):
    write(user, {name: text})
    with refused("invalid_request", saying):
        setup(client)
    assert files(user) == {name: text}
