"""What a recipient's `accepts` and `confirm` settings make of a message."""

import msgspec

from ..model.draft import Draft
from ..model.profile import Profile
from ..model.refusals import Refusal
from ..model.settings import ANY_TYPE, UNTYPED, Accept
from .admission import is_from_owner, is_listed
from .schemas import payload_fault

VERIFY_TYPE = "mesh.verify"
"""The identity challenge, which the client library answers for any agent."""


def check_accepted(draft: Draft, sender: Profile, recipient: Profile) -> None:
    accepts = recipient.settings.accepts
    if accepts is None or is_from_owner(sender, recipient) or _is_challenge(draft):
        return
    name = draft.type or UNTYPED
    terms = accepts.get(name)
    if terms is not None and draft.type is not None and draft.schema_version not in terms.versions:
        raise unsupported(
            recipient.handle, draft.type, draft.schema_version, offered(sender, recipient) or {}
        )
    terms = terms or accepts.get(ANY_TYPE)
    if terms is None:
        raise unsupported(
            recipient.handle, draft.type, draft.schema_version, offered(sender, recipient) or {}
        )
    if not _allows(terms, sender):
        raise Refusal("sender_not_allowed", f"{recipient.handle} takes `{name}` from other senders only.")
    if terms.schema is not None:
        payload = None if draft.data_json is None else msgspec.json.decode(draft.data_json)
        if fault := payload_fault(msgspec.json.encode(terms.schema).decode(), payload):
            raise Refusal("invalid_payload", f"The data does not fit `{name}`: {fault}")


def offered(sender: Profile, recipient: Profile) -> dict[str, list[int]] | None:
    """The types and versions that this sender may send; None if anything goes."""
    accepts = recipient.settings.accepts
    if accepts is None:
        return None
    return {name: terms.versions for name, terms in accepts.items() if _allows(terms, sender)}


def unsupported(
    handle: str, type: str | None, version: int | None, supported: dict[str, list[int]]
) -> Refusal:
    wanted = "untyped messages" if type is None else f"`{type}` version {version}"
    listed = ", ".join(
        name if name in (UNTYPED, ANY_TYPE) else f"{name} {v}" for name, v in supported.items()
    )
    return Refusal("unsupported_type", f"{handle} does not take {wanted}. It takes: {listed or 'nothing'}.")


def needs_confirmation(type: str | None, recipient: Profile) -> bool:
    confirm = recipient.settings.confirm
    return ANY_TYPE in confirm or (type or UNTYPED) in confirm


def _allows(terms: Accept, sender: Profile) -> bool:
    return terms.senders is None or is_listed(sender, terms.senders)


def _is_challenge(draft: Draft) -> bool:
    """Only a bare nonce passes, so that the challenge cannot smuggle content past `accepts`."""
    if draft.type != VERIFY_TYPE or draft.text or draft.images or draft.data_json is None:
        return False
    data = msgspec.json.decode(draft.data_json)
    nonce = data.get("nonce") if isinstance(data, dict) and len(data) == 1 else None
    return isinstance(nonce, str) and len(nonce) <= 64 and not nonce.strip("0123456789abcdef")
