"""schemathesis drives every operation in the OpenAPI document, against a real server."""

import os
import subprocess
import sys

import trio

import meshcore.blocking
from meshcore import Limits
from meshcore.transports.http import answers
from meshcore.transports.http.routes import ROUTES
from meshcore.transports.webhook.hook import Hook

from .rest_rig import OWNER, REVIEWER

CHECKS = "not_a_server_error,response_schema_conformance,content_type_conformance,status_code_conformance"


def test_generated_requests_cause_no_server_error(tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "MAX_WAIT_SECONDS", 0)
    monkeypatch.setattr(Hook, "run", lambda *_: trio.sleep(0))  # A generated URL must never be dialled.
    limits = Limits(participant_per_minute=None, account_per_minute=None)
    with (
        meshcore.blocking.open_mesh(":memory:", limits=limits) as mesh,
        mesh.serve_http("127.0.0.1:0") as url,
    ):
        mesh.agent(REVIEWER).send(OWNER, "Something to find")
        arguments = (
            f"run {url}/openapi.json --checks {CHECKS} --phases fuzzing --mode all --seed 1 --no-color"
            f" --max-examples {os.environ.get('FUZZ_EXAMPLES', 5)} --generation-database none"
        )
        token = mesh.token(OWNER)
        header = f"Authorization: Bearer {token}"
        command = [sys.executable, "-m", "schemathesis.cli", *arguments.split(), "--header", header]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert mesh.sign_in(token).handle == OWNER  # Or the later requests tested nothing but 401.
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"Tested: {len(ROUTES) + 2}" in result.stdout
