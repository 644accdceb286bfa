"""A send whose fields have all been checked and normalised."""

from decimal import Decimal

import msgspec


class Draft(msgspec.Struct, gc=False):
    to: str | None
    channel: str | None
    client_id: str
    text: str | None
    data_json: str | None
    mentions: tuple[str, ...] = ()
    holds_api_key: bool = False
    """Whether that refuses it depends on the sender's account."""
    first_wins: bool = False
    reply_to: str | None = None
    caused_by: str | None = None
    correlation_id: str | None = None
    has_envelope: bool = False
    """Whether any of the fields below is set."""
    images: tuple[str, ...] = ()
    type: str | None = None
    schema_version: int | None = None
    thread_id: str | None = None
    deadline: float | None = None
    final: bool = True
    cost: Decimal | None = None
    new_chain: bool = False
    max_turns: int | None = None
    max_cost: Decimal | None = None
    closes_at: float | None = None
    traceparent: str | None = None
