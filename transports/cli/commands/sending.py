"""`meshcore send` and `meshcore ask`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import attrs
import typer

from meshcore.client.agent import Agent
from meshcore.model.commands import Send
from meshcore.model.refusals import Refusal
from meshcore.rules.images import MAX_IMAGE_BYTES

from .. import output
from ..options import As, Json, given, json_value, moment, option, read_text
from ..quantities import parse_seconds
from ..session import connected

To = Annotated[str, typer.Argument(metavar="TO", help="A handle, a conversation's id, or '#acme/group'.")]
Text = Annotated[
    str | None, typer.Argument(metavar="TEXT", help="Standard input, if it is - or there is no content.")
]
Data = Annotated[
    str | None,
    typer.Option("--data", "--payload", metavar="JSON", help="JSON, @FILE, or - for standard input."),
]
Images = Annotated[
    list[Path] | None, typer.Option("--image", metavar="FILE", help="Attach an image; up to four.")
]
Type = Annotated[str | None, option("Such as data.request.", "TYPE")]
SchemaVersion = Annotated[int | None, option("The version of that type.", "N")]
ReplyTo = Annotated[str | None, option("The message that this replies to.", "ID")]
ThreadId = Annotated[str | None, option("A thread to continue, or a name for a new one.", "ID")]
ClientId = Annotated[str | None, option("Repeating a send with the same one makes one message.", "ID")]
CorrelationId = Annotated[str | None, option("Names a request, or answers the one so named.", "ID")]
Cost = Annotated[str | None, option("What this turn cost.", "AMOUNT")]
CausedBy = Annotated[str | None, option("The message that led to this one.", "ID")]
NewChain = Annotated[bool, typer.Option("--new-chain", help="Count hops from 0 again.")]
MaxTurns = Annotated[int | None, option("Close a new thread after this many turns.", "N")]
MaxCost = Annotated[str | None, option("Close it before its costs pass this.", "AMOUNT")]
ClosesAt = Annotated[str | None, option("Close it then.", "WHEN")]


async def send(
    context: typer.Context,
    to: To,
    text: Text = None,
    as_: As = None,
    data: Data = None,
    images: Images = None,
    type: Type = None,
    schema_version: SchemaVersion = None,
    reply_to: ReplyTo = None,
    thread_id: ThreadId = None,
    client_id: ClientId = None,
    correlation_id: CorrelationId = None,
    cost: Cost = None,
    deadline: Annotated[str | None, option("An RFC 3339 time, or a duration such as 10m.", "WHEN")] = None,
    final: Annotated[bool, option("--no-final marks a progress note, which answers nothing.")] = True,
    caused_by: CausedBy = None,
    new_chain: NewChain = False,
    max_turns: MaxTurns = None,
    max_cost: MaxCost = None,
    closes_at: ClosesAt = None,
    as_json: Json = False,
) -> None:
    """Send a message. The command ends once the message is on disk."""
    content = _content(to, text, data, images)
    envelope = _envelope(context)
    async with connected() as session:
        agent = await session.acting_as(as_)
        try:
            receipt = await agent.send(**content, **envelope, images=await _upload(agent, images))
        except Refusal as refusal:
            if refusal.code == "store_unavailable" and refusal.client_id:
                refusal.detail += f" To retry with no risk of a double, add --client-id {refusal.client_id}"
            raise
    if as_json:
        output.show_json(receipt)
        return
    reach = ", ".join(
        f"{n} {how}" for how in ("connected", "waiting", "skipped") if (n := getattr(receipt.delivery, how))
    )
    verb = "Already sent" if receipt.duplicate else "Sent"
    output.say(f"{verb} {receipt.id} in thread {receipt.thread_id} (recipients: {reach or 'none'})")
    if receipt.crossed:
        output.note(f"It crossed {receipt.crossed} that {agent.handle} has not read yet.")


async def ask(
    context: typer.Context,
    to: To,
    text: Text = None,
    as_: As = None,
    timeout: Annotated[str, option("How long to wait. [default: 30s]", "DURATION")] = "30",
    data: Data = None,
    images: Images = None,
    type: Type = None,
    schema_version: SchemaVersion = None,
    reply_to: ReplyTo = None,
    thread_id: ThreadId = None,
    client_id: ClientId = None,
    correlation_id: CorrelationId = None,
    cost: Cost = None,
    caused_by: CausedBy = None,
    new_chain: NewChain = False,
    max_turns: MaxTurns = None,
    max_cost: MaxCost = None,
    closes_at: ClosesAt = None,
    as_json: Json = False,
) -> None:
    """Send a request, wait for its answer, and print that."""
    content, seconds = _content(to, text, data, images), parse_seconds(timeout, "timeout")
    envelope = _envelope(context)
    async with connected() as session:
        agent = await session.acting_as(as_, seconds=seconds)
        answer = await agent.ask(**content, **envelope, images=await _upload(agent, images), timeout=seconds)
        (output.show_json if as_json else output.show_message)(answer)


def _envelope(context: typer.Context) -> dict[str, Any]:
    """The options that are fields of a message, besides its address and content."""
    fields = attrs.fields_dict(Send).keys() - {"to", "text", "data", "images"}
    envelope = given(**{name: value for name, value in context.params.items() if name in fields})
    return envelope | {
        name: moment(envelope[name], name) for name in envelope.keys() & {"deadline", "closes_at"}
    }


def _content(to: str, text: str | None, data: str | None, images: list[Path] | None) -> dict[str, Any]:
    if text == "-" or (text is None and data is None and not images):
        if sys.stdin.isatty():
            output.note("Type the message, and end it with Ctrl-D.")
        text = read_text(sys.stdin.buffer, "text")
    return given(to=to, text=text, data=json_value(data, "data"))


async def _upload(agent: Agent, images: list[Path] | None) -> list[str] | None:
    ids = []
    for path in images or ():
        with path.expanduser().open("rb") as file:
            ids.append(await agent.upload(file.read(MAX_IMAGE_BYTES + 1)))
    return ids or None
