"""What a user installs has everything in it, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from .support import missing
from .test_docs import FENCE

ROOT = Path(__file__).parent.parent
SOURCES = ("meshcore", "transports", "pyproject.toml", "README.md")


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=110, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def from_a_wheel(source, folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", folder, source)
    [wheel] = folder.glob("*.whl")
    packed = set(zipfile.ZipFile(wheel).namelist())
    for package, installed in (("meshcore", "meshcore"), ("transports", "meshcore/transports")):
        files = [
            path.relative_to(source / package) for path in (source / package).rglob("*") if path.is_file()
        ]
        assert {f"{installed}/{path.as_posix()}" for path in files} <= packed
    return wheel


def from_a_git_url(source, folder):
    if shutil.which("git") is None:
        missing("git")
    identity = (
        "-c",
        "user.name=meshcore",
        "-c",
        "user.email=meshcore@example.com",
        "-c",
        "commit.gpgsign=false",
    )
    run("git", "init", "-q", cwd=source)
    run("git", "add", *SOURCES, cwd=source)
    run("git", *identity, "commit", "-qm", "Everything", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("obtain", [from_a_wheel, from_a_git_url])
def test_the_readmes_example_runs_once_installed(obtain, source, tmp_path):
    target = tmp_path / "site"
    install = ("install", "--no-deps", "--no-build-isolation", "--no-compile", "--target", target)
    run(sys.executable, "-m", "pip", *install, obtain(source, tmp_path))
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = next(fence["code"] for fence in FENCE.finditer(readme) if fence["language"] == "python")
    # -S leaves out the editable install, so that only the dependencies come from this environment.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(target), sysconfig.get_path("purelib")])}

    where = "\nimport meshcore.transports\nprint(meshcore.transports.__file__)"
    said, path = run(sys.executable, "-S", "-c", example + where, cwd=tmp_path, env=env).splitlines()

    assert said == "Looks good {'approved': True}"
    assert Path(path).is_relative_to(target)
    assert "serve" in run(sys.executable, "-S", target / "bin" / "meshcore", "--help", cwd=tmp_path, env=env)
