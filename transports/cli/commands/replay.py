"""`meshcore replay`."""

import json
import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import anyio
import typer

from meshcore.client.serving import Handler
from meshcore.model.convert import structure
from meshcore.model.refusals import invalid
from meshcore.model.views import Letter
from meshcore.testing.replay import replay as run_replay

from .. import output
from ..finding import transcript_of
from ..options import As, Json, ThreadChannel
from ..session import connected


def replay(
    thread: Annotated[
        str, typer.Argument(metavar="THREAD|FILE", help="As for `transcript`, or a file of its --json.")
    ],
    handler: Annotated[
        str, typer.Argument(metavar="HANDLER", help="A function or Router: bot.py:review or app.bot:review.")
    ],
    as_: As = None,
    channel: ThreadChannel = None,
    use_trio: Annotated[bool, typer.Option("--trio", help="Run the handler on trio, not asyncio.")] = False,
    as_json: Json = False,
) -> None:
    """Give a local handler what --as was given, in a throwaway mesh. Exits 1 if any reply differs."""
    if not as_:
        raise invalid("--as", "is needed: name the agent whose place the handler takes")
    function = _load(handler)

    async def run() -> bool:
        result = await run_replay(letters, function, handle=as_)
        if as_json:
            output.show_json({"matches": result.matches, "differences": output.plain(result.differences)})
        else:
            for line in str(result).split("\n"):
                output.say(line, **{"  -": {"fg": "red"}, "  +": {"fg": "green"}}.get(line[:3], {}))
        return result.matches

    async def fetch() -> list[Letter]:
        async with connected() as session:
            return await transcript_of(await session.acting_as(as_), thread, channel)

    is_file = thread.lower().endswith(".json") or Path(thread).is_file()
    letters = _saved(Path(thread)) if is_file else anyio.run(fetch, backend="trio")
    if not anyio.run(run, backend="trio" if use_trio else "asyncio"):
        raise typer.Exit(1)


def _saved(file: Path) -> list[Letter]:
    try:
        return structure(json.loads(file.read_bytes()), list[Letter], root="transcript")
    except (ValueError, RecursionError) as error:
        raise invalid(str(file), f"must be what `meshcore transcript --json` printed: {error}") from None


def _load(reference: str) -> Handler:
    source, _, name = reference.strip().rpartition(":")
    if not source or not name:
        raise invalid("handler", "must be like bot.py:review or app.bot:review")
    try:
        if source.endswith(".py"):
            sys.path.insert(0, str(Path(source).resolve().parent))
            names = runpy.run_path(source)
        else:
            sys.path.insert(0, "")
            names = vars(import_module(source))
    except ModuleNotFoundError as error:
        raise invalid("handler", f"cannot be imported: {error}") from None
    if not callable(names.get(name)):
        raise invalid("handler", f"names {name}, which is no function or Router in {source}")
    handler: Handler = names[name]
    return handler
