"""The page of guarantees names real tests, and every promise that the checker knows."""

import re
from pathlib import Path

import pytest

from meshcore.testing import PROMISES, Faults

DOCS = Path(__file__).parents[2] / "docs"
GUARANTEES = (DOCS / "guarantees.md").read_text(encoding="utf-8")
CITATION = re.compile(r"\[(test_\w+)\]\(([^)]+)\)")


def test_every_test_that_it_names_exists():
    gone = [
        name
        for name, path in CITATION.findall(GUARANTEES)
        if not re.search(rf"^(async )?def {name}\(", (DOCS / path).read_text(encoding="utf-8"), re.MULTILINE)
    ]
    assert gone == []


@pytest.mark.parametrize("promise", PROMISES)
def test_each_promise_has_its_limits_and_a_test(promise):
    [section] = [part for part in GUARANTEES.split("\n## ") if f"`{promise}`" in part.partition("\n")[0]]
    assert "**Limits.**" in section
    assert CITATION.search(section)


def test_the_manual_explains_every_fault_and_promise():
    manual = (DOCS / "testing.md").read_text(encoding="utf-8")
    assert [name for name in (*Faults.kinds(), *PROMISES) if f"| `{name}` |" not in manual] == []
