"""A history as a few lines that a person can follow."""

from collections import Counter
from collections.abc import Iterable

from ..client.quoting import printable
from . import events
from .history import History

_LEAD_IN_SECONDS = 0.5


def timeline(history: History, about: Iterable[str] = (), lines: int = 30) -> str:
    """What happened to the messages in `about`, among the faults of the time.

    With none given it follows the first message that was delivered twice, which is where handlers
    usually go wrong. Failing that, it shows how the history ends.
    """
    repeats = Counter((seen.who, seen.id) for seen in history.of(events.Delivered) if seen.digest)
    ids = set(about) or set([id for (_, id), count in repeats.items() if count > 1][:1])
    story = [(event, text) for event in history.events if (text := _describe(event))]
    if ids:
        keys = {(kept.sender, kept.client_id) for kept in history.of(events.Stored) if kept.id in ids}
        times = [event.at for event, _ in story if _concerns(event, ids, keys)] or [0]
        story = [
            (event, text)
            for event, text in story
            if _concerns(event, ids, keys)
            or (isinstance(event, events.Fault) and times[0] - _LEAD_IN_SECONDS <= event.at <= times[-1])
        ]
    shown = [f"{event.at:9.3f}s  {printable(text)}" for event, text in story]
    if len(shown) > lines:
        head = lines // 3
        shown[head : head - lines] = [f"{'':12}({len(shown) - lines} more)"]
    return "\n".join(shown)


def _concerns(event: events.Event, ids: set[str], keys: set[tuple[str, str]]) -> bool:
    if isinstance(event, events.Sent) and (event.who, event.client_id) in keys:
        return True
    return getattr(event, "id", None) in ids or getattr(event, "about", None) in ids


def _describe(event: events.Event) -> str | None:
    match event:
        case events.Sent():
            outcome = "a duplicate" if event.duplicate else event.outcome
            return f"{event.who} sends {event.id or 'a message'} to {event.to}: {outcome}"
        case events.Delivered():
            return f"{event.who} gets {event.id}, attempt {event.attempt}"
        case events.Settled():
            detail = " with a reply" if event.reply_client_id else f" ({event.error})" if event.error else ""
            return f"{event.who} {event.how}s {event.id}{detail}: {event.outcome}"
        case events.Told():
            return f"{event.who} is told {event.type} about {event.about}"
        case events.Fault():
            return f"** {event.what}"
    return None
