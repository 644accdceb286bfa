"""`meshcore doctor`."""

import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Literal

import attrs
import trio
import typer

from meshcore.client.agent import Agent
from meshcore.client.home import home
from meshcore.model.messages import Message
from meshcore.model.refusals import Refusal
from meshcore.model.views import Participant

from .. import config, local, output
from ..logs import scrub
from ..options import As, Json, option
from ..session import DOCTOR, Session, connected

_PATIENCE_SECONDS = 5
_CLOCK_SECONDS = 30
_LOW_DISK_BYTES = 256 * 2**20
_MOST_NAMED = 5
_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@attrs.frozen
class Finding:
    check: str
    verdict: Literal["ok", "warning", "failed"]
    detail: str = attrs.field(converter=scrub)


class Findings(list[Finding]):
    def ok(self, check: str, detail: str) -> None:
        self.append(Finding(check, "ok", detail))

    def warn(self, check: str, detail: str) -> None:
        self.append(Finding(check, "warning", detail))

    @contextmanager
    def checking(self, check: str) -> Iterator[None]:
        """What goes wrong in the block is a finding, and the examination goes on."""
        try:
            yield
        except (Refusal, OSError) as error:
            self.append(Finding(check, "failed", str(error)))


async def doctor(
    as_: As = None,
    to: Annotated[str | None, option("Send the test message to this handle, from --as.", "HANDLE")] = None,
    as_json: Json = False,
) -> None:
    """Check the home, the configuration, the server and the token, and send a real message.

    Unless --to is given, the message goes between two agents that exist only for the test.
    Exits 1 if a check fails.
    """
    findings = Findings()
    if not (local.setting("MESHCORE_URL") and local.setting("MESHCORE_TOKEN")):
        with findings.checking("home"):
            _check_home(findings)
            with findings.checking("configuration"):
                _check_configuration(findings)
    with findings.checking("server"):
        async with connected(patience=_PATIENCE_SECONDS) as session:
            findings.ok("server", f"{session.url} answers.")
            findings.ok("token", f"It is {session.me.handle if session.me else 'the operator'}'s.")
            with findings.checking("message"):
                await (_send_to(findings, session, as_, to) if to else _send_a_probe(findings, session))
            with findings.checking("mailboxes"):
                await _check_mailboxes(findings, session, as_)
    if as_json:
        output.show_json(list(findings))
    else:
        for each in findings:
            output.say(f"{each.verdict:<8} {each.check:<14} {each.detail}", fg=_COLOURS[each.verdict])
    if any(each.verdict == "failed" for each in findings):
        raise typer.Exit(1)


def _check_home(findings: Findings) -> None:
    folder = home()
    private = [folder, folder / local.TOKEN, folder / local.LAST_START]
    if exposed := [str(path) for path in private if path.exists() and path.stat().st_mode & 0o077]:
        findings.warn("home", f"Other users can look in. Run: chmod go-rwx {' '.join(exposed)}")
    else:
        findings.ok("home", f"{folder} is private.")
    if not local.is_claimed() and (folder / local.LOG).exists():
        findings.warn("log", local.last_words())


def _check_configuration(findings: Findings) -> None:
    last = local.read_record(local.LAST_START)
    file = last.get("options", {}).get("config")
    settings = config.load(file and Path(file))
    findings.ok("configuration", "It is valid.")
    db = last.get("db", settings.db)
    if db == ":memory:":
        findings.warn("store", "It is in memory: every message is lost when the server stops.")
    elif not config.is_remote_or_memory(db) and Path(db).exists():
        free = shutil.disk_usage(db).free
        report = findings.warn if free < _LOW_DISK_BYTES else findings.ok
        report("store", f"{db}, with {free / 2**30:,.1f} GiB free on its disk.")


async def _send_a_probe(findings: Findings, session: Session) -> None:
    if session.me is not None and session.me.kind != "owner":
        findings.warn("message", "None was sent: an agent cannot create a test peer. Name one with --to.")
        return
    account, text = session.me.handle if session.me else DOCTOR, f"Test {secrets.token_hex(8)}"
    if account == DOCTOR:
        await session.manager.configure(DOCTOR, description="Where `meshcore doctor` tests. Nobody reads it.")
    async with AsyncExitStack() as cleanup:
        agents: list[Agent] = []
        for _ in range(2):
            made = await session.manager.configure(f"{account}/doctor-{secrets.token_hex(4)}")
            cleanup.push_async_callback(_remove, session, made.handle)
            agents.append(await session.acting_as(made.handle))
        sender, recipient = agents
        began = time.monotonic()
        receipt = await sender.send(recipient.handle, text)
        received = await recipient.read(wait=_PATIENCE_SECONDS)
        if [message.text for message in received] != [text]:
            raise OSError("It was accepted, but did not arrive. Look in the server's log.")
        await received[0].ack()
        took = time.monotonic() - began
        if (status := await sender.status(receipt.id)) != "acknowledged":
            raise OSError(f"It was acknowledged, but its sender sees it as {status}.")
        findings.ok("message", f"One was sent, delivered and acknowledged in {took * 1000:.0f} ms.")
        _check_clock(findings, received[0])


async def _send_to(findings: Findings, session: Session, as_: str | None, to: str) -> None:
    sender = await session.acting_as(as_)
    receipt = await sender.send(to, "A test from `meshcore doctor`. It needs no reply.")
    message = await sender.message(receipt.id)
    _check_clock(findings, message)
    with trio.move_on_after(_PATIENCE_SECONDS if receipt.delivery.connected else 0):
        while (message := await sender.message(receipt.id)).status in ("waiting", "delivered"):
            await trio.sleep(0.05)
    if message.status == "acknowledged":
        findings.ok("message", f"{to} acknowledged {receipt.id}.")
        return
    why = {
        "waiting": "nothing has read it yet. Start that agent, or run `meshcore read` as it",
        "delivered": "it was read, and its handler has not finished",
        "held": "its recipient's owner must approve it: see `meshcore held`",
    }.get(str(message.status), "see `meshcore transcript` for its id")
    findings.warn("message", f"{receipt.id} is stored and {message.status}: {why}.")


async def _remove(session: Session, handle: str) -> None:
    with trio.move_on_after(2) as scope:
        scope.shield = True
        await session.manager.remove(handle)


def _check_clock(findings: Findings, just_sent: Message) -> None:
    if (apart := abs(time.time() - just_sent.sent_at.timestamp())) > _CLOCK_SECONDS:
        findings.warn(
            "clock", f"This machine's and the server's differ by {apart:,.0f} s, so deadlines will too."
        )


async def _check_mailboxes(findings: Findings, session: Session, as_: str | None) -> None:
    before = len(findings)
    if as_ or (session.me is not None and session.me.kind != "owner"):
        viewers = [await session.acting_as(as_)]
        everybody = [await viewers[0].whoami()]
    else:
        viewers, everybody = [*await session.owners(None)], await session.manager.agents()
    full = [p for p in everybody if p.settings.capacity is not None and p.backlog >= p.settings.capacity]
    unserved = [p for p in everybody if p.kind == "agent" and p.backlog and not p.connected]
    if full:
        findings.warn(
            "mailboxes", f"Full, and refusing mail: {_named(full)}. Serve them, or raise --capacity."
        )
    if unserved:
        findings.warn("mailboxes", f"Mail waits, and nothing is connected: {_named(unserved)}.")
    for viewer in viewers:
        waiting = {"dead": await viewer.dead_letters()}
        if viewer.kind == "owner":
            waiting["held"] = await (await session.owner(viewer.handle)).held()
        for kind, letters in waiting.items():
            if letters:
                see = f"`meshcore {kind} --as {viewer.handle}`"
                findings.warn(
                    "mailboxes", f"{viewer.handle} has {kind} messages ({len(letters):,}): see {see}."
                )
    if len(findings) == before:
        findings.ok("mailboxes", "Nothing is full, unserved, held or dead.")


def _named(participants: list[Participant]) -> str:
    named = ", ".join(f"{each.handle} ({each.backlog:,})" for each in participants[:_MOST_NAMED])
    return named + f" and {len(participants) - _MOST_NAMED:,} more" * (len(participants) > _MOST_NAMED)
