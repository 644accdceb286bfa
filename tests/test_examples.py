"""Each example is run as a user would run it, and must print exactly this."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"

OUTPUT = {
    "review": [
        "acme/writer: Please review",
        "acme/reviewer: fix-login looks good",
    ],
    "data_request": [
        "thrifty/weather: request_expired",
        "swift/weather: [4.2, 4.2, 4.2] for 0.75",
    ],
    "negotiation": [
        "acme/buyer: {'bid': 50, 'asking': 100}",
        "bazaar/seller: {'bid': 50, 'asking': 99}",
        "acme/buyer: {'bid': 52, 'asking': 99}",
        "bazaar/seller: {'bid': 52, 'asking': 98}",
        "acme/buyer: {'bid': 54, 'asking': 98}",
        "bazaar/seller: {'bid': 54, 'asking': 97}",
        "The `turn_limit` guard stopped acme/buyer and bazaar/seller.",
    ],
    "held_payment": [
        "The payment for paper is held",
        "The payment for a yacht is held",
        "The treasurer pays 40 euros for paper",
        "The buyer hears message.denied: We do not need a yacht",
    ],
}


@pytest.mark.parametrize("name", OUTPUT)
def test_an_example(name, tmp_path):
    program = [sys.executable, EXAMPLES / f"{name}.py"]
    ran = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert ran.stdout.splitlines() == OUTPUT[name]
