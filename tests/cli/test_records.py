"""Stepping in, looking back, and the doctor."""

import json

import trio

from meshcore import connect


def reject_one(server, token, error):
    async def reject():
        async with connect(server.url, token.strip()) as agent:
            [message] = await agent.read()
            await message.nack(error, reject=True)

    trio.run(reject)


def test_a_dead_letter_is_listed_explained_retried_and_discarded(cli, server, acme, writer, reviewer):
    sent, token = cli("send", "--as", writer, reviewer, "Poison", "--json").json, cli("token", reviewer).out
    reject_one(server, token, "KeyError\x1b[2J")
    for scope in ((), ("--as", acme), ("list", "--as", reviewer)):
        [row] = [line for line in cli("dead", *scope).out.splitlines() if sent["id"] in line]
        assert "KeyError\\u001b[2J" in row and "Poison" in row
    assert "attempt 1, by default: rejected" in cli("transcript", sent["id"], "--as", reviewer).out
    assert f"meshcore dead --as {acme}" in cli("doctor").out
    [figures] = [row for row in cli("stats", acme, "--json").json if row["handle"] == writer]
    assert (figures["peer"], figures["dead_letters"]) == (reviewer, 1)
    assert reviewer in cli("stats").out

    cli("dead", "retry", sent["id"])
    reject_one(server, token, "again")
    cli("dead", "discard", sent["id"], MESHCORE_TOKEN=token)
    assert cli("dead", "--as", acme, "--json").json == []
    assert "message_not_found" in cli("dead", "retry", sent["id"], status=1).err


def test_a_denial_is_recorded(cli, acme, writer, reviewer, as_owner):
    cli("agent", "set", reviewer, "--confirm", "deploy")
    sent = cli("send", "--as", writer, reviewer, "Now", "--type", "deploy", "--json").json
    assert [letter["message"]["id"] for letter in cli("held", "--json", **as_owner).json] == [sent["id"]]
    cli("held", "deny", sent["id"], "--reason", "Not on a Friday", **as_owner)
    assert "Not on a Friday" in cli("transcript", sent["thread_id"], "--as", acme).out
    assert "Not on a Friday" in cli("read", "--as", writer, "--notices").out


def test_a_tripped_guard_escalates_and_the_owner_reopens(cli, acme, writer, reviewer, as_owner):
    first = cli("send", "--as", writer, reviewer, "One", "--max-turns", 2, "--json").json
    thread = first["thread_id"]
    cli("send", "--as", reviewer, writer, "Two", "--reply-to", first["id"])
    third = ("send", "--as", writer, reviewer, "Three", "--thread-id", thread)
    assert cli(*third, status=1).err.startswith("thread_closed")
    assert "turn_limit" in cli("thread", thread, "--as", writer).out
    [escalation] = cli("escalations", "--as", acme, "--json").json
    assert cli("thread", "reopen", thread, "--max-turns", 9, "--json", **as_owner).json["max_turns"] == 9
    cli(*third)
    cli("escalations", "dismiss", escalation["id"], **as_owner)
    assert cli("escalations", "--json", **as_owner).json == []


def test_a_thread_is_found_by_the_name_that_its_sender_chose(cli, acme, writer, reviewer):
    def texts(*arguments):
        return [letter["message"]["text"] for letter in cli("transcript", *arguments, "--json").json]

    cli("send", "--as", writer, reviewer, "Named", "--thread-id", "job-42")
    cli("send", "--as", writer, reviewer, "Other")
    cli("channel", "create", "news", "--as", writer)
    assert texts("job-42", "--as", acme) == ["Named"]
    assert texts(reviewer, "--as", writer) == ["Named", "Other"]
    assert cli("thread", "job-42", "--as", reviewer, "--json").json["turns"] == 1
    assert "no thread of that name" in cli("transcript", "job-43", "--as", writer, status=1).err
    cli("send", "--as", writer, acme, "Namesake", "--thread-id", "job-42")
    assert "`--channel` is needed" in cli("transcript", "job-42", "--as", writer, status=1).err
    assert texts("job-42", "--channel", acme, "--as", writer) == ["Namesake"]


def test_replay_compares_a_local_handler_with_the_record(cli, writer, reviewer, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    sent = cli("send", "--as", writer, reviewer, "abc", "--json").json
    cli("read", "--as", reviewer)
    cli("send", "--as", reviewer, writer, "ABC", "--reply-to", sent["id"])
    bot = tmp_path / "replayed_bot.py"
    bot.write_text(
        "def same(m):\n    return m.text.upper()\n\nasync def other(m):\n    return m.text[::-1]\n"
    )
    assert "match" in cli("replay", sent["thread_id"], f"{bot}:same", "--as", reviewer).out

    saved = tmp_path / "thread.json"
    saved.write_text(cli("transcript", sent["thread_id"], "--as", reviewer, "--json").out)
    offline = {"MESHCORE_HOME": tmp_path, "MESHCORE_AS": reviewer, "status": 1}
    assert '  - "ABC"\n  + "cba"' in cli("replay", saved, "replayed_bot:other", **offline).out
    assert not cli("replay", saved, f"{bot}:other", "--json", "--trio", **offline).json["matches"]
    assert "names missing" in cli("replay", saved, f"{bot}:missing", **offline).err
    assert "transcript --json" in cli("replay", bot, f"{bot}:same", **offline).err


def test_export_writes_json_lines_to_a_private_file(cli, acme, writer, reviewer, tmp_path):
    cli("send", "--as", writer, reviewer, "a\u2028b")
    file = tmp_path / "out.jsonl"
    cli("export", acme, "-o", file)
    records = [json.loads(line) for line in file.read_text().splitlines()]
    assert [(r["record"], r.get("text")) for r in records] == [
        ("conversation", None),
        ("message", "a\u2028b"),
    ]
    assert file.read_text() == cli("export", "--as", acme).out
    assert file.stat().st_mode & 0o077 == 0 and list(tmp_path.iterdir()) == [file]


def verdicts(done):
    return {finding["check"]: finding["verdict"] for finding in done.json}


def test_the_doctor_sends_a_real_message_and_leaves_no_agent_behind(cli, acme, writer, reviewer, as_owner):
    before = cli("agent", "--json").json
    for variables in ({}, as_owner):
        assert verdicts(cli("doctor", "--json", **variables))["message"] == "ok"
    assert cli("agent", "--json").json == before
    report = cli("doctor", "--as", writer, "--to", reviewer).out
    assert "nothing has read it yet" in report
    assert f"nothing is connected: {reviewer} (1)" in cli("doctor", **as_owner).out


def test_the_doctor_explains_what_is_wrong(cli, server, writer, tmp_path):
    assert "unauthorized" in cli("doctor", MESHCORE_TOKEN="mesh_" + "0" * 48, status=1).out
    assert "participant_not_found" in cli("doctor", "--as", writer, "--to", "nobody/here", status=1).out
    tmp_path.chmod(0o755)
    (tmp_path / "config.toml").write_text("bnid = 1")
    report = cli("doctor", MESHCORE_HOME=tmp_path, status=1).out
    assert all(advice in report for advice in ("chmod", "did you mean `bind`", "meshcore serve"))
