"""What a message may hold. This runs at the edge, so that one bad message cannot fail a batch."""

import re
from dataclasses import is_dataclass
from math import isfinite
from operator import attrgetter
from typing import Any

import attrs
import msgspec

from ..model import fields
from ..model.commands import Send
from ..model.draft import Draft
from ..model.handles import PART, parse_handle
from ..model.ids import names_a_channel
from ..model.refusals import Refusal, invalid, too_large
from ..model.settings import UNTYPED, parse_type
from . import credentials

MAX_TEXT_BYTES = 16_384
MAX_DATA_BYTES = 8_192
MAX_DEPTH = 64
MAX_IMAGES = 4
MAX_ID_LENGTH = 128

_LETTER = r"[^\W\u2e80-\U0010ffff]"  # Of the scripts that put spaces between words.
_NOT_IN_AN_ADDRESS = rf"(?<![@/+-])(?<!{_LETTER})(?!(?<=\w)@[\w-]++\.[a-z])"
_MENTION = re.compile(rf"(?=@){_NOT_IN_AN_ADDRESS}@({PART}(?:/{PART})?+)(?!{_LETTER}|[@-])")
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_encode = msgspec.json.Encoder(enc_hook=fields.plain).encode

_rarer_fields = attrgetter(
    "images", "type", "schema_version", "thread_id", "deadline", "final", "cost", "new_chain", "max_turns",
    "max_cost", "closes_at", "traceparent",
)  # fmt: skip
_ALL_UNSET = _rarer_fields(Send())


def prepare(send: Send) -> Draft:
    """Check shape, size and credentials. The draft is a copy: later changes to `data` do not reach it."""
    if send.draft is not None:
        return send.draft
    to, channel, text, data = send.to, send.channel, send.text, send.data
    if (to is None) == (channel is None):
        raise Refusal("invalid_request", "Give exactly one of `to` (a handle) and `channel` (an id).")
    if isinstance(to, str) and ("#" in to or "_" in to) and names_a_channel(to):
        to, channel = None, to
    if send.payload is not None:
        if data is not None:
            raise invalid("payload", "is another name for `data`; give only one of them")
        data = send.payload
    if text is not None:
        text = _check_text(text)
    draft = Draft(
        None if to is None else parse_handle(to, "to"),
        None if channel is None else parse_channel(channel),
        fields.check_text(send.client_id, "client_id", MAX_ID_LENGTH),
        text,
        None if data is None else encode_data(data),
    )
    screened = f"{text}\n{draft.data_json}\n{draft.client_id}"
    if send.reply_to is not None:
        draft.reply_to = fields.check_text(send.reply_to, "reply_to", MAX_ID_LENGTH)
    if send.caused_by is not None:
        draft.caused_by = fields.check_text(send.caused_by, "caused_by", MAX_ID_LENGTH)
    if send.correlation_id is not None:
        draft.correlation_id = fields.check_text(send.correlation_id, "correlation_id", MAX_ID_LENGTH)
        screened += f"\n{draft.correlation_id}"
    if send.first_wins is not False:
        draft.first_wins = fields.check_flag(send.first_wins, "first_wins")
    if _rarer_fields(send) != _ALL_UNSET:
        _add_rarer_fields(draft, send)
        screened += f"\n{send.type}\n{draft.thread_id}\n{draft.images}"
    if not text and draft.data_json is None and not draft.images:
        raise Refusal("invalid_request", "The message is empty. Give it `text`, `data` or `images`.")
    draft.holds_api_key = credentials.screen(screened)
    if text and "@" in text:
        draft.mentions = mentions(text)
    send.draft = draft
    return draft


def parse_channel(spelling: object) -> str:
    """A conversation's id, or a group's `#account/name`."""
    return fields.check_text(spelling, "channel", 256).strip().lower()


def parse_thread_id(spelling: object) -> str:
    return fields.check_text(
        spelling.strip() if isinstance(spelling, str) else None, "thread_id", MAX_ID_LENGTH
    )


def mentions(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(handle.lower() for _, _, handle in find_mentions(text)))


def find_mentions(text: str) -> list[tuple[int, int, str]]:
    """Where each mention starts and ends, and the handle as it was written."""
    return [(match.start(), match.end(), match[1]) for match in _MENTION.finditer(text)]


def encode_data(data: Any, field: str = "data") -> str:
    """Compact JSON that reads back as the same value. An attrs or dataclass instance stands for its fields."""
    if type(data) is not dict and (attrs.has(type(data)) or is_dataclass(type(data))):
        from ..model.convert import converter

        try:
            data = converter.unstructure(data)
        except Exception as error:  # The class is the user's, so anything can go wrong in it.
            problem = f"is a {type(data).__name__}, and making JSON of it raised {type(error).__name__}"
            raise invalid(field, problem) from error
    try:
        _check_values((data,), field, 0, MAX_DATA_BYTES)
        encoded = _encode(data)
    except UnicodeEncodeError:
        raise invalid(field, "holds a lone surrogate, which is not valid Unicode") from None
    except ValueError:
        raise invalid(field, "holds an integer of over 4,300 digits") from None
    if len(encoded) > MAX_DATA_BYTES:
        raise _data_too_large(field)
    return encoded.decode()


def _check_text(text: object) -> str:
    if not isinstance(text, str):
        raise invalid("text", "must be text; put anything else in `data`")
    try:
        size = len(text) if text.isascii() or len(text) > MAX_TEXT_BYTES else len(text.encode())
    except UnicodeEncodeError:
        raise invalid("text", "holds a lone surrogate, which is not valid Unicode") from None
    if size > MAX_TEXT_BYTES:
        raise too_large("text", f"{MAX_TEXT_BYTES:,} bytes", "Split it, or send a reference to it")
    return text if type(text) is str else fields.plain(text)


def _check_values(values: Any, field: str, depth: int, budget: int) -> int:
    """Each value takes a byte at least, so the budget ends the walk of anything huge or circular early."""
    budget -= len(values)
    if budget < 0:
        raise _data_too_large(field)
    for value in values:
        kind = type(value)
        if kind is str or kind is int or kind is bool or value is None:
            continue
        if isinstance(value, dict | list | tuple):
            if depth == MAX_DEPTH:
                raise invalid(field, f"is nested more than {MAX_DEPTH} deep")
            if isinstance(value, dict):
                for key in value:
                    if not isinstance(key, str):
                        raise invalid(field, "has a key that is not text")
                value = value.values()
            budget = _check_values(value, field, depth + 1, budget)
        elif isinstance(value, float):
            if not isfinite(value):
                raise invalid(field, "holds NaN or an infinity, which JSON cannot carry")
        elif not isinstance(value, str | int):
            raise invalid(field, f"holds a {kind.__name__}, which is not a JSON value")
    return budget


def _data_too_large(field: str) -> Refusal:
    return too_large(field, f"{MAX_DATA_BYTES:,} bytes of JSON", "Split it, or send a reference to it")


def _add_rarer_fields(draft: Draft, send: Send) -> None:
    draft.has_envelope = True
    draft.final = fields.check_flag(send.final, "final")
    draft.new_chain = fields.check_flag(send.new_chain, "new_chain")
    if send.images is not None:
        ids = fields.check_list(send.images, "images", MAX_IMAGES)
        draft.images = tuple(fields.check_text(id, "images", MAX_ID_LENGTH).strip() for id in ids)
    if send.type is not None:
        draft.type = parse_type(send.type)
        if draft.type == UNTYPED:
            raise invalid("type", f"cannot be `{UNTYPED}`; leave it out instead")
        version = 1 if send.schema_version is None else send.schema_version
        draft.schema_version = fields.check_whole(version, "schema_version", 1, 2**31)
    elif send.schema_version is not None:
        raise invalid("schema_version", "needs a `type`")
    if send.thread_id is not None:
        draft.thread_id = parse_thread_id(send.thread_id)
    if send.deadline is not None:
        draft.deadline = fields.parse_when(send.deadline, "deadline").timestamp()
    if send.closes_at is not None:
        draft.closes_at = fields.parse_when(send.closes_at, "closes_at").timestamp()
    if send.cost is not None:
        draft.cost = fields.parse_amount(send.cost, "cost")
    if send.max_cost is not None:
        draft.max_cost = fields.parse_amount(send.max_cost, "max_cost")
    if send.max_turns is not None:
        draft.max_turns = fields.check_whole(send.max_turns, "max_turns", 1, 2**53)
    # W3C Trace Context asks that a malformed value be ignored.
    if isinstance(send.traceparent, str) and _TRACEPARENT.fullmatch(send.traceparent):
        draft.traceparent = fields.plain(send.traceparent)
