"""Every table of the stored format: what its scope and item are, and what it holds.

Tables with no natural scope use "". A lane is one conversation's mail in one mailbox.
"""

from typing import Any, Generic, NamedTuple, TypeVar

from ..model import records

V = TypeVar("V")


class Layout(NamedTuple, Generic[V]):
    value: type[V]
    item: type[str] | type[int] = str
    bulky: bool = False
    """Rows can be far longer than their keys."""
    cached: bool = False
    """Rows are read on most sends, and few, so they stay in memory."""
    read_in_runs: bool = False
    """Whoever reads a row is likely to read the next ones."""


LAYOUT: dict[str, Layout[Any]] = {
    # "", id
    "participants": Layout(records.Identity, bulky=True),
    # "", handle or global name -> id
    "names": Layout(str, cached=True),
    # "", the token's hash
    "grants": Layout(records.Grant, cached=True),
    # account or "@participant-id", the token's hash -> participant id
    "account_grants": Layout(str),
    # "participant" and an id, or "account" and a name
    "rates": Layout(records.Rate, cached=True),
    # account, "agents", "tokens", "groups" or "image_bytes" -> how many
    "usage": Layout(int),
    # "", participant id -> URL
    "webhooks": Layout(str),
    # "", channel
    "channels": Layout(records.Channel),
    # "", a group's name -> channel; and "ids", channel -> name
    "groups": Layout(str),
    # channel, participant id
    "members": Layout(records.Member),
    # participant id or "@account", channel -> True; rows stay after leaving
    "memberships": Layout(bool),
    # channel, seq
    "messages": Layout(records.Envelope, int, bulky=True, read_in_runs=True),
    # sender id, client_id -> message id
    "client_ids": Layout(str),
    # recipient id, channel
    "tallies": Layout(records.Tally),
    # lane, seq: queued or leased
    "mail": Layout(records.Mail, int),
    # lane, seq: held, or ended
    "shelved": Layout(records.Mail, int),
    # account, "recipient-id message-id" -> True
    "held": Layout(bool),
    "dead": Layout(bool),
    # channel, correlation_id
    "requests": Layout(records.Request),
    # "channel thread_id", seq -> correlation_id
    "open_requests": Layout(str, int),
    # channel, thread_id
    "threads": Layout(records.Thread),
    # recipient id, "type peer" -> seq of the notice that further ones fold into
    "folds": Layout(int),
    # session id, channel -> when it last read there, and what; under "", when its user last typed
    "attention": Layout(tuple[float, int], cached=True),
    # participant id, the peer's handle
    "figures": Layout(records.Figures),
    # "", image id
    "pictures": Layout(records.Picture),
    # "", "due kind subject" -> True
    "timers": Layout(bool),
    # The rest are written only when nodes share the store.
    # "", node -> its last heartbeat
    "nodes": Layout(float, cached=True),
    # node, "link participant-id" -> True
    "links": Layout(bool, cached=True),
    # participant id, reader -> link
    "readers": Layout(str),
}
