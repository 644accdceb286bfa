"""The configuration file, and the log."""

import json
import logging
from pathlib import Path

import attrs
import pytest

from meshcore import Limits
from meshcore.transports.cli.logs import Formatter, scrub
from meshcore.transports.http.limits import HttpLimits


@pytest.fixture
def check(run, tmp_path):
    def check(content, *options, status=0):
        file = tmp_path / "mesh.toml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        done = run("serve", "--check", "--config", file, *options, status=status)
        return done.err if status else done.json

    return check


def test_every_limit_can_be_set(check):
    limits = dict.fromkeys(attrs.fields_dict(Limits), 7)
    http = dict.fromkeys(attrs.fields_dict(HttpLimits).keys() - {"body_bytes_by_path"}, 9)
    lines = [
        f"{name}.{key} = {value}"
        for name, table in (("limits", limits), ("http", http))
        for key, value in table.items()
    ]
    found = check("\n".join([*lines, 'http.body_bytes_by_path = { "/mcp" = "1 MiB" }']))
    assert found["limits"] == limits
    assert found["http"] == http | {"body_bytes_by_path": {**HttpLimits().body_bytes_by_path, "/mcp": 2**20}}


def test_a_file_as_people_save_it(check, tmp_path):
    content = '\ufeffDB = " data/m.db "\r\nbind = 80\r\n'
    content += '[Limits]\r\nRetention-Seconds = "30 Days"\r\nmax_hops = "None"\r\n'
    found = check(content)
    assert (found["db"], found["bind"]) == (str(tmp_path / "data/m.db"), "127.0.0.1:80")
    assert (found["limits"]["retention_seconds"], found["limits"]["max_hops"]) == (30 * 86_400, None)


def test_options_overrule_the_file_and_zero_lifts_a_rate(check):
    content = 'bind = "[::1]:1"\n[limits]\nparticipant_per_minute = 5\naccount_per_minute = "0"'
    found = check(content, "--bind", "localhost:2", "--participant-rate", "0")
    assert found["bind"] == "localhost:2"
    assert found["limits"]["participant_per_minute"] is found["limits"]["account_per_minute"] is None


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        ("bind = ", "not valid TOML"),
        ("a = " + "[" * 5_000, "not valid TOML"),
        ("#" * 2**21, "at most 1 MiB"),
        ("bind = 1".encode("utf-16"), "Save it as UTF-8"),
        ("[limts]", "did you mean `limits`"),
        ("max_hops = 3", "belongs under [limits]"),
        ("[log]\nbind = 1", "belongs at the top"),
        ("limits = 3", "must be a table"),
        ("bind = 1\nBIND = 2", "given twice"),
        ('bind = "http://localhost:80"', "`bind` must be like"),
        ("bind = 70000", "`bind` must be like"),
        ("limits.max_hops = 0", "`limits.max_hops` must be a whole number from 1"),
        ("limits.max_hops = true", "`limits.max_hops`"),
        ("limits.retention_seconds = 0", '"none" lifts it'),
        ('limits.retention_seconds = "6M"', "`limits.retention_seconds` must be"),
        ('limits.retry_seconds = "none"', "`limits.retry_seconds` must be"),
        ("http.connections = 1.5", "`http.connections` must be a whole number"),
        ("http.stop_seconds = nan", "`http.stop_seconds` must be"),
        ('http.body_bytes = "1,5 MB"', "`http.body_bytes` must be"),
        ('tls.certificate = "c.pem"', "`tls.key` must be given"),
        ('allowed_hosts = ["a b"]', "`allowed_hosts` cannot be used"),
        ('webhook_allow = ["10.0.0.1/8"]', "host bits set"),
        ('url = "https://example.com/mesh"', "with no path"),
        ('log.level = "loud"', "`log.level` must be one of"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_names_the_file_and_the_cause(check, content, saying):
    problem = check(content, status=1)
    assert "mesh.toml" in problem and saying in problem


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://mesh:hunter2@db/mesh",
        "postgresql://mesh:p@ss/hunter2@db/mesh",
        "postgresql://mesh:two hunter2@db/mesh",
        "postgresql://db/mesh?sslmode=require&password=hunter2",
        "postgresql://db/mesh?sslpassword=hunter2",
    ],
)
def test_a_databases_password_is_never_shown(check, url):
    shown = check("", "--db", url)["db"]
    assert "hunter2" not in shown + scrub(f"Cannot use {url}.") and "db/mesh" in shown


@pytest.mark.parametrize("as_json", [True, False])
def test_a_log_line_holds_no_secret_body_or_control_code(as_json):
    token, body = "mesh_" + "a" * 48, "a private " + "body"
    try:
        raise ExceptionGroup(body, [KeyError(body), OSError(28, "No space left", body)])
    except ExceptionGroup as error:
        failure = (type(error), error, error.__traceback__)
    ours = {
        "name": "meshcore.x",
        "msg": "Saw %s\n\x1b",
        "args": (token,),
        "exc_info": failure,
        "fields": {"also": token},
    }
    theirs = {"name": "library", "msg": f"Cannot parse {body}", "input": body}
    lines = [
        Formatter(as_json=as_json).format(logging.makeLogRecord({"levelname": "ERROR", **record}))
        for record in (ours, theirs)
    ]
    assert all(line.isprintable() and token not in line and body not in line for line in lines)
    assert "KeyError" in lines[0] and "No space left" in lines[0] and "test_config.py" in lines[0]
    assert not as_json or json.loads(lines[0])["also"] == "[redacted]"


def test_the_manuals_example_is_valid(check):
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    assert check(manual.split("```toml")[1].split("```")[0])["webhook_allow"] == ["10.1.0.0/16"]
