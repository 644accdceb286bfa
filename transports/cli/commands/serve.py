"""Starting and stopping the server."""

import argparse
import os
import signal
import time
from pathlib import Path
from typing import Any

from .. import local
from ..failures import reporting_failures


def _count(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError("must be a whole number, 0 or more")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    about = "Run the server, until Ctrl-C or SIGTERM. Its state lives in $MESHCORE_HOME."
    parser = argparse.ArgumentParser("meshcore serve", description=about, allow_abbrev=False)
    add = parser.add_argument
    add("--db", metavar="PATH|URL", help="A file or a postgresql:// URL. [default: mesh.db in the home]")
    add("--bind", metavar="HOST:PORT", help="Port 0 takes a free one. [default: 127.0.0.1:7411]")
    add("--participant-rate", type=_count, metavar="N", help="Sends a minute by one participant; 0 lifts it.")
    add("--account-rate", type=_count, metavar="N", help="Sends a minute by one account; 0 lifts it.")
    add("--config", type=Path, metavar="FILE", help="A TOML file. [default: config.toml in the home]")
    add("--resume", action="store_true", help="Use the last start's options and port.")
    add("--check", action="store_true", help="Print the settings as JSON, and stop.")
    return parser


def main(argv: list[str]) -> None:
    """On argparse, since typer would stay in the server's memory for good, and takes 15 MiB of it."""
    with reporting_failures():
        _serve(_parser().parse_args(argv))


def _serve(arguments: argparse.Namespace) -> None:
    given = {
        "db": arguments.db,
        "folder": None if arguments.db is None else os.getcwd(),
        "bind": arguments.bind,
        "participant_per_minute": arguments.participant_rate,
        "account_per_minute": arguments.account_rate,
        "config": arguments.config and str(arguments.config.expanduser().resolve()),
    }
    options = {name: value for name, value in given.items() if value is not None}
    if arguments.check:
        _print_settings(options)
        return
    os.umask(0o077)
    # Claimed before the slow imports, so that commands started just after this one wait for it.
    with local.claim():
        from .. import server

        server.run(options, resume=arguments.resume)


def stop() -> None:
    """Stop this home's server gracefully, whether `serve` or a coding session started it."""
    deadline = time.monotonic() + local.START_SECONDS
    while (server := local.running_server()) is None and local.is_claimed() and time.monotonic() < deadline:
        time.sleep(0.02)  # It is still starting.
    if server is None:
        print("No server is running.")
        return
    os.kill(server.pid, signal.SIGTERM)
    while local.running_server() == server:
        if time.monotonic() > deadline:
            raise OSError(
                f"Process {server.pid} has not stopped. Killing it loses nothing that it confirmed."
            )
        time.sleep(0.02)
    print(f"Stopped the server at {server.url}.")


def _print_settings(options: dict[str, Any]) -> None:
    import json

    import attrs

    from ..config import DEFAULT_BIND
    from ..logs import scrub
    from ..server import configure

    config = configure(options)
    settings = attrs.asdict(config) | {"db": scrub(config.db), "bind": config.bind or DEFAULT_BIND}
    print(json.dumps(settings, indent=2, default=str, ensure_ascii=False))
