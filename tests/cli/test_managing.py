"""Participants, tokens, and who may be whom."""

import subprocess
import sys

import httpx2
import pytest

from meshcore.transports.cli.main import COMMANDS

from .rig import environment


def test_settings_change_only_as_given(cli, acme):
    handle, accepts = f"{acme}/gate", '{"deploy": {"versions": [1, 2]}}'
    options = (
        "--session",
        "--public",
        "--admits",
        "A, b",
        "--admits",
        "c/d",
        "--no-queue",
        "--accepts",
        accepts,
    )
    made = cli("agent", "add", handle, *options, "--max-cost", "0.5", "--json").json
    assert made["kind"] == "session"
    assert made["settings"]["admits"] == ["a", "b", "c/d"]
    assert made["settings"]["accepts"]["deploy"]["versions"] == [1, 2]
    changed = cli("agent", "set", handle, "--admits", "Team", "--unset", "max-cost", "--json").json
    assert changed["settings"] == made["settings"] | {"admits": "team", "max_cost": None}
    assert cli("agent", "add", handle, "--json").json == changed
    cli("agent", "remove", handle)
    assert [each["handle"] for each in cli("agent", "list", acme, "--json").json] == [
        f"{acme}/reviewer",
        f"{acme}/writer",
    ]
    assert "participant_not_found" in cli("agent", "set", handle, "--public", status=1).err
    assert (
        "did you mean `capacity`" in cli("agent", "set", f"{acme}/writer", "--unset", "capacty", status=1).err
    )
    assert "ACCOUNT/NAME" in cli("agent", "add", "writer", status=1).err


def test_an_account_is_answered_by_its_agent(cli, acme, writer, reviewer):
    cli("account", "set", acme, "--answered-by", "reviewer", "--team", "globex")
    assert cli("account", "show", acme, "--json").json["settings"]["team"] == ["globex"]
    [row] = [line.split() for line in cli("account").out.splitlines() if line.startswith(f"{acme} ")]
    assert row[:4] == [acme, "2", "globex", reviewer]
    cli("send", "--as", writer, acme, "Anyone?")
    assert "Anyone?" in cli("read", "--as", reviewer).out


def test_a_listing_leaves_out_webhook_secrets(cli, acme, writer, nowhere):
    secret = cli("agent", "set", writer, "--webhook", f"http://{nowhere}/in").out.split()[-1]
    assert secret.startswith("whsec_") and secret in cli("agent", "show", writer).out
    assert secret not in cli("agent", "list", acme, "--json").out
    cli("agent", "remove", writer)


def test_tokens_are_printed_alone_listed_and_revoked(cli, acme, writer, reviewer):
    printed = cli("token", writer, "--label", "ci", "--expires-in", "30 days")
    [token] = printed.out.splitlines()
    assert printed.err == ""
    cli("send", reviewer, "With my own token", MESHCORE_TOKEN=token)
    listing = cli("token", "list", "--json")
    [listed] = [each for each in listing.json if each["handle"] == writer]
    assert listed["label"] == "ci" and listed["expires_at"] and token not in listing.out
    cli("token", "revoke", listed["id"])
    assert cli("send", reviewer, "x", MESHCORE_TOKEN=token, status=1).err.startswith("unauthorized")
    assert "`handle`" in cli("token", status=1).err


def test_an_agents_token_acts_as_that_agent_alone(cli, writer, reviewer):
    mine = {"MESHCORE_TOKEN": cli("token", writer).out}
    for command in [("read", "--as", reviewer), ("token", reviewer), ("agent", "list"), ("held",), ("open",)]:
        assert cli(*command, **mine, status=1).err.startswith("forbidden"), command


def test_the_operator_looks_as_an_owner_but_never_writes_or_approves(cli, acme, writer, reviewer, as_owner):
    cli("agent", "set", reviewer, "--confirm", "*")
    held = cli("send", "--as", writer, reviewer, "Deploy", "--json").json
    cli("send", "--as", writer, acme, "For the owner")
    for command in [
        ("send", writer, "Obey"),
        ("ask", writer, "Obey"),
        ("held", "approve", held["id"]),
        ("held", "deny", held["id"]),
        ("thread", "reopen", held["thread_id"]),
        ("channel", "create", "news"),
        ("channel", "leave", writer),
    ]:
        for variables in ({}, {"MESHCORE_TOKEN": cli("token", "--operator", "--expires-in", "1m").out}):
            assert "never writes or approves" in cli(*command, "--as", acme, **variables, status=1).err
    assert "never writes or approves" in cli("held", "approve", held["id"], status=1).err
    assert "Deploy" in cli("held").out
    assert all("For the owner" in cli("read", "--as", acme).out for _ in range(2))
    assert cli("read", "--as", writer, "--json").json == []

    cli("held", "approve", held["id"], **as_owner)
    assert "Deploy" in cli("read", "--as", reviewer, **as_owner).out
    cli("send", writer, "Well done", **as_owner)
    assert cli("read", "--as", writer, "--json").json[0]["from_owner"]
    assert len(cli("token", "list", acme, "--json").json) == 1, "Borrowed tokens are given back"


def test_the_stored_token_goes_to_this_homes_server_only(cli, server, tmp_path, nowhere):
    assert "set MESHCORE_TOKEN too" in cli("agent", MESHCORE_URL=f"http://{nowhere}", status=1).err
    cli("agent", MESHCORE_URL=server.url + "/")
    cli("agent", MESHCORE_HOME=tmp_path, MESHCORE_URL=server.url, MESHCORE_TOKEN=server.token)
    assert "meshcore serve" in cli("agent", MESHCORE_HOME=tmp_path, status=1).err


def test_the_sign_in_link_is_short_lived_and_no_api_token(cli, server, acme):
    prefix, token = cli("open", acme).out.strip().split("=")
    assert prefix == f"{server.url}/me/sign-in?token"
    [listed] = cli("token", "list", acme, "--json").json
    assert listed["purpose"] == "sign_in" and listed["expires_at"]
    assert (
        httpx2.get(f"{server.url}/v1/channels", headers={"Authorization": f"Bearer {token}"}).status_code
        == 401
    )


def test_the_operator_sets_a_rate(cli, writer, reviewer, as_owner):
    assert "forbidden" in cli("rate", writer, 0, **as_owner, status=1).err
    cli("rate", writer, 1)
    with pytest.raises(AssertionError, match=r"rate_limited.*retry_after"):
        for _ in range(3):  # The minute may turn once.
            cli("send", "--as", writer, reviewer, "x")
    cli("rate", writer, "default")
    cli("send", "--as", writer, reviewer, "x")


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"hook"}))
def test_every_command_has_help(run, name):
    assert f"meshcore {name}" in run(name, "--help").out
    assert f"  {name} " in run().out


def test_a_mistyped_command_gets_a_suggestion(run):
    assert "meshcore serve" in run("serv", status=2).err


def test_the_entry_point_and_finding_the_server_import_nothing_heavy(server):
    script = """
import sys
from meshcore.transports.cli import local, main
assert local.find_server()
print(*sys.modules)"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment(server.home), capture_output=True, check=True
    )
    assert not {b"typer", b"rich", b"trio", b"attrs", b"filelock", b"asyncio"} & {*done.stdout.split()}


@pytest.mark.parametrize("words", ["agent ls", "agent rm acme/writer", "account create acme", "held acme"])
def test_a_guessed_command_is_told_the_real_ones(cli, words):
    done = cli(*words.split(), status=2)
    assert f"no command '{words.split()[1]}'" in done.err and "list" in done.err


def test_removing_a_misspelt_agent_does_not_advise_creating_it(cli, writer):
    said = cli("agent", "remove", writer + "r", status=1).err
    assert said == f"participant_not_found: There is no {writer}r. Did you mean {writer}?\n"
