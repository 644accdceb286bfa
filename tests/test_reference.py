import runpy
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def test_the_reference_is_what_the_code_says():
    written = runpy.run_path(str(DOCS / "generate_reference.py"))["reference"]()
    assert (DOCS / "reference.md").read_text(encoding="utf-8") == written, "Run docs/generate_reference.py."
