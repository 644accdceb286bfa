"""What an owner can set, on an agent or session and on the account."""

import re
from decimal import Decimal
from typing import Any, Literal, TypeAlias

import attrs

from . import fields
from .handles import parse_handle, parse_name
from .refusals import invalid, too_large

Kind: TypeAlias = Literal["owner", "agent", "session"]
Admits: TypeAlias = str | list[str]

ANY_TYPE = "*"
UNTYPED = "untyped"
"""Stands for messages with no type, in `accepts` and `confirm`."""

MAX_LISTED = 1_000
MAX_TYPES = 100
_TYPE = re.compile(r"[a-z0-9][a-z0-9_.:/-]{0,127}")


def parse_type(value: object, field: str = "type") -> str:
    if isinstance(value, str) and _TYPE.fullmatch(name := value.strip().lower()):
        return name
    raise invalid(field, "must be a type such as `data.request`: 1 to 128 of a-z, 0-9 and . _ - : /")


def _type_or_any(value: object, field: str) -> str:
    return ANY_TYPE if value == ANY_TYPE else parse_type(value, field)


def _entries(value: object, field: str, most: int = MAX_LISTED) -> list[Any]:
    """A list, for which a lone name may stand."""
    if value is None:
        return []
    return [value] if isinstance(value, str) else fields.check_list(value, field, most)


def _handles(value: object, field: str) -> list[str]:
    return sorted({parse_handle(entry, field) for entry in _entries(value, field)})


def _accounts(value: object, field: str) -> list[str]:
    return sorted({parse_name(entry, field) for entry in _entries(value, field)})


def _types(value: object, field: str) -> list[str]:
    return sorted({_type_or_any(entry, field) for entry in _entries(value, field, MAX_TYPES)})


def _admits(value: object, field: str) -> Admits:
    if isinstance(value, str) and value.strip().lower() in ("anyone", "team"):
        return value.strip().lower()
    if isinstance(value, str) or value is None:
        raise invalid(field, "must be `anyone`, `team`, or a list of accounts and handles")
    return _handles(value, field)


def _versions(value: object, field: str) -> list[int]:
    versions = fields.check_list(value, field, MAX_TYPES)
    if not versions:
        raise invalid(field, "must list at least one version")
    return sorted({fields.check_whole(version, field, 1, 2**31) for version in versions})


@attrs.frozen
class Accept:
    """The terms on which an agent takes one type of message."""

    versions: list[int] = fields.checked(_versions, (1,))
    schema: Any = None
    """A JSON Schema for `data`."""
    senders: list[str] | None = fields.checked(_handles, None)
    """Accounts and handles; unset, anyone who is admitted."""


def _accept(terms: object, field: str) -> Accept:
    if isinstance(terms, Accept):
        return terms
    if terms is None or terms is True:
        return Accept()
    if not isinstance(terms, dict) or not terms.keys() <= attrs.fields_dict(Accept).keys():
        raise invalid(field, "must be an object with any of `versions`, `schema` and `senders`")
    return Accept(**terms)


def _accepts(value: object, field: str) -> dict[str, Accept]:
    if not isinstance(value, dict):
        return dict.fromkeys(_types(value, field), Accept())
    if len(value) > MAX_TYPES:
        raise too_large(field, f"{MAX_TYPES} types")
    by_type = {_type_or_any(type, field): terms for type, terms in value.items()}
    return {type: _accept(terms, f"{field}.{type}") for type, terms in by_type.items()}


@attrs.frozen(kw_only=True)
class Settings:
    """One participant's settings. An owner's are the account's."""

    description: str | None = fields.text(None, longest=1_000)
    """A line for the directory."""
    blocked: list[str] = fields.checked(_handles, ())
    """Accounts, handles and global names that are not admitted, even in an open conversation."""
    capacity: int | None = fields.whole(1_000, least=1, nullable=True)
    """The most unacknowledged messages that the mailbox holds."""
    max_turns: int | None = fields.whole(None, least=1)
    """The most turns in any of its threads; unset, the mesh's limit."""
    max_cost: Decimal | None = fields.checked(fields.parse_amount, None)
    """The most that the costs in any of its threads may add up to."""

    visibility: str = fields.choice("private", "public", default="private")
    """`private` admits the account and its team; `public` admits whoever `admits` allows."""
    admits: Admits = fields.checked(_admits, "anyone")
    """For a public one: `anyone`, `team`, or a list of accounts and handles."""
    queue: bool = fields.flag(True)
    """Off, it takes messages only while something serves it."""
    one_way: str | None = fields.text(None, longest=1_000)
    """Set, it takes no messages, and senders are given this sentence."""
    name: str | None = fields.checked(parse_name, None)
    """A global name."""
    accepts: dict[str, Accept] | None = fields.checked(_accepts, None)
    """The types it takes, each with `versions`, `schema` and `senders`. `untyped` and `*` are keys too."""
    confirm: list[str] = fields.checked(_types, ())
    """Types that are held until the owner approves; `*` for all."""
    webhook: str | None = fields.text(None, longest=2_000)
    """A URL that its messages are posted to."""
    wake: str = fields.choice("team", "anyone", "nobody", default="team")
    """Whose mail wakes an idle session. Answers to its own requests do, unless this is `nobody`."""
    wake_on_mention: bool = fields.flag()
    """On, a group post that mentions an idle session wakes it."""

    team: list[str] = fields.checked(_accounts, ())
    """Other accounts that may reach the account's private agents."""
    answered_by: str | None = fields.handle(None)
    """The agent that takes messages sent to the account's handle."""
    delegate: str | None = fields.handle(None)
    """The agent that takes the account's escalations."""
    allow_api_keys: bool = fields.flag()
    """On, the account may send private keys and providers' API keys. The mesh's own secrets never pass."""


_COMMON = ("description", "blocked", "capacity", "max_turns", "max_cost")
ACCOUNT_SETTINGS = (*_COMMON, "team", "answered_by", "delegate", "allow_api_keys")
AGENT_SETTINGS = tuple(
    name for name in attrs.fields_dict(Settings) if name in _COMMON or name not in ACCOUNT_SETTINGS
)
