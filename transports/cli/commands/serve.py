"""Starting and stopping the server."""

import os
import signal
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import local


def serve(
    db: Annotated[
        str | None,
        typer.Option(
            metavar="PATH|URL", help="A file or a postgresql:// URL. [default: mesh.db in the home]"
        ),
    ] = None,
    bind: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Port 0 takes a free one. [default: 127.0.0.1:7411]"),
    ] = None,
    participant_rate: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Sends a minute by one participant; 0 lifts it.")
    ] = None,
    account_rate: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Sends a minute by one account; 0 lifts it.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file. [default: config.toml in the home]")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Use the last start's options and port.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Print the settings as JSON, and stop.")] = False,
) -> None:
    """Run the server, until Ctrl-C or SIGTERM. Its state lives in $MESHCORE_HOME."""
    given = {
        "db": db,
        "folder": None if db is None else os.getcwd(),
        "bind": bind,
        "participant_per_minute": participant_rate,
        "account_per_minute": account_rate,
        "config": config and str(config.expanduser().resolve()),
    }
    options = {name: value for name, value in given.items() if value is not None}
    if check:
        _print_settings(options)
        return
    os.umask(0o077)
    # Claimed before the slow imports, so that commands started just after this one wait for it.
    with local.claim():
        from .. import server

        server.run(options, resume=resume)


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
