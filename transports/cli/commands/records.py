"""`meshcore stats`, `transcript` and `export`."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from meshcore.model.views import Letter

from .. import output
from ..finding import transcript_of
from ..options import As, Json, ThreadChannel
from ..session import connected

Whose = Annotated[str | None, typer.Argument(metavar="HANDLE", help="The same as --as.")]
Recorded = Annotated[
    str,
    typer.Argument(
        metavar="THREAD", help="A thread's id or one of its messages'; a handle or channel for all of one."
    ),
]


async def stats(handle: Whose = None, as_: As = None, as_json: Json = False) -> None:
    """Figures for each peer: of an agent, of a whole account, or for the operator of everybody."""
    rows = []
    async with connected() as session:
        named = handle or as_
        for agent in [await session.acting_as(named)] if named or session.me else await session.owners(None):
            agents = await session.manager.agents(agent.handle) if agent.kind == "owner" else []
            for of in (agent.handle, *(each.handle for each in agents)):
                rows += [{"handle": of, **output.plain(figures)} for figures in await agent.stats(of)]
    output.show_list(
        rows,
        {
            "handle": lambda row: row["handle"],
            "peer": lambda row: row["peer"],
            "answers": lambda row: row["answers"],
            "p50": lambda row: _duration(row["latency_p50_seconds"]),
            "p95": lambda row: _duration(row["latency_p95_seconds"]),
            "timeouts": lambda row: row["timeouts"],
            "dead_letters": lambda row: row["dead_letters"],
            "guard_trips": lambda row: row["guard_trips"],
            "close_reasons": lambda row: row["close_reasons"],
        },
        as_json=as_json,
        empty="No figures yet. They count answered requests, timeouts, dead letters and closed threads.",
    )


async def transcript(
    thread: Recorded, channel: ThreadChannel = None, as_: As = None, as_json: Json = False
) -> None:
    """Print every message with each delivery attempt and its outcome. `replay` takes the JSON."""
    async with connected() as session:
        letters = await transcript_of(await session.looking_as(as_), thread, channel)
    if as_json:
        output.show_json(letters)
        return
    for letter in letters:
        output.show_message(letter.message, letter.recipient, _fate(letter))


async def export(
    handle: Whose = None,
    as_: As = None,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="In place of standard output.")
    ] = None,
) -> None:
    """Write an account's conversations, or one agent's, as JSON Lines, with their images."""
    count = 0
    async with connected() as session:
        agent = await session.looking_as(handle or as_)
        show_bar = file is not None or not sys.stdout.isatty()
        with _destination(file) as out, output.progress("Exporting", "records", wanted=show_bar) as report:
            async for record in agent.export():
                out.write(output.json_line(record).encode() + b"\n")
                count += 1
                report(count, None)
    if file is not None:
        output.say(f"Wrote {count:,} records of {agent.handle} to {file}.")


def _fate(letter: Letter) -> Iterator[str]:
    if decision := letter.decision:
        verdict = "approved" if decision.approved else "denied"
        yield f"{verdict} at {output.cell(decision.decided_at)}" + f": {decision.reason}" * bool(
            decision.reason
        )
    for number, attempt in enumerate(letter.attempts, 1):
        took = attempt.ended_at and _duration((attempt.ended_at - attempt.started_at).total_seconds())
        ending = f"{attempt.outcome} after {took}" if took else "in progress"
        yield f"attempt {number}, by {attempt.reader}: {ending}" + f": {attempt.error}" * bool(attempt.error)
    if letter.message.status:
        yield f"status: {letter.message.status}"


def _duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"


@contextmanager
def _destination(file: Path | None) -> Iterator[BinaryIO]:
    """A file appears whole or not at all, and is readable by its user only."""
    if file is None or str(file) == "-":
        yield sys.stdout.buffer
        return
    file = file.expanduser()
    if not file.parent.is_dir() or (file.exists() and not file.is_file()):
        raise OSError(f"Cannot write {file}: name a file in a folder that exists.")
    descriptor, draft = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    try:
        with open(descriptor, "wb") as out:
            yield out
        os.replace(draft, file)
    finally:
        Path(draft).unlink(missing_ok=True)
