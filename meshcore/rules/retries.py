"""When a second send is the first one again."""

from hashlib import blake2b
from typing import Any

import msgspec

from ..model.draft import Draft
from ..model.ids import issued_thread_id, message_id
from ..model.records import Envelope
from ..model.refusals import Refusal

RETURNED_SLOT = "returned"


def canonical(data_json: str | None) -> bytes | None:
    """Equal for data that differs only in the order of its keys."""
    return None if data_json is None else msgspec.json.encode(msgspec.json.decode(data_json), order="sorted")


def _substance(message: Draft | Envelope) -> tuple[Any, ...]:
    # Deadlines and guards are left out: a retry often works them out again from the clock.
    return (
        message.text or None,
        canonical(message.data_json),
        message.images,
        message.type,
        message.schema_version,
        message.final,
        message.cost,
    )


def says_the_same(draft: Draft, first: Envelope) -> bool:
    return _substance(draft) == _substance(first)


def check_repeat(draft: Draft, first: Envelope, channel: str, seq: int, *, same_recipient: bool) -> None:
    """`first` has the draft's `client_id`, and stands at `seq` of `channel`."""
    if draft.first_wins:
        return
    replied = None if first.reply_to_seq is None else message_id(channel, first.reply_to_seq)
    inherits_correlation = draft.correlation_id is None and (first.answers_seq is not None or not first.final)
    if not (
        same_recipient
        and says_the_same(draft, first)
        and (draft.reply_to and draft.reply_to.strip().lower()) == replied
        and draft.thread_id in (None, first.thread_id or issued_thread_id(channel, seq))
        and (inherits_correlation or draft.correlation_id == first.correlation_id)
    ):
        raise reused("client_id")


def reused(field: str) -> Refusal:
    return Refusal(
        "client_id_reused",
        f"This `{field}` was used for other content or another recipient. Give a new message a new one.",
    )


def slot_id(incoming_id: str, slot: str, ordinal: int) -> str:
    """The `client_id` of something sent because of a delivery. Every redelivery arrives at the same one."""
    return f"{incoming_id}/{slot}/{ordinal}"


def content_slot(draft: Draft) -> str:
    address = draft.to, draft.channel, draft.reply_to, draft.thread_id, draft.correlation_id
    return blake2b(repr((address, _substance(draft))).encode(), digest_size=12).hexdigest()
