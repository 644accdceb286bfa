"""Every example in the manual runs, and every link in it leads somewhere."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE_SECONDS = 90

FENCE = re.compile(r"^ *(?P<ticks>`{3,})(?P<language>\w*)[^\n]*\n(?P<code>.*?)^ *(?P=ticks) *$", re.M | re.S)
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)")


def examples():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        blocks = [fence["code"] for fence in FENCE.finditer(text) if fence["language"] == "python"]
        for number, code in enumerate(blocks, 1):
            yield pytest.param(textwrap.dedent(code), id=f"{page.stem}-{number}")


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ +(.+?) *$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    target = page.parent / unquote(link.path) if link.path else page
    return target.exists() and (
        not link.fragment or target.suffix != ".md" or link.fragment in anchors(target)
    )


@pytest.mark.parametrize("code", list(examples()))
def test_an_example_runs(code, tmp_path):
    (tmp_path / "example.py").write_text(code, encoding="utf-8")
    # A file, since a pipe stays open for as long as anything that the example started lives.
    with (tmp_path / "output").open("w+", encoding="utf-8") as output:
        finished = subprocess.run(
            [sys.executable, "example.py"],
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            timeout=EXAMPLE_SECONDS,
        )
        output.seek(0)
        assert finished.returncode == 0, output.read()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_relative_links_resolve(page):
    links = [urlsplit(target) for target in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page)))]
    assert [link.geturl() for link in links if not link.scheme and not leads_somewhere(page, link)] == []
