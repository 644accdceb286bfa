"""Which changes of settings are allowed."""

import json
from difflib import get_close_matches
from typing import Any
from urllib.parse import urlsplit

import attrs

from ..model.convert import converter
from ..model.handles import MESH, account_of
from ..model.refusals import Refusal, invalid, too_large
from ..model.settings import ACCOUNT_SETTINGS, AGENT_SETTINGS, Settings
from . import credentials
from .schemas import schema_fault

_DEFAULTS = converter.unstructure(Settings())


def parse_changes(handle: str, changes: object) -> dict[str, Any]:
    """The changes as they are stored. It can be slow on big schemas, so it runs outside the commit cycle."""
    if not isinstance(changes, dict):
        raise invalid("settings", "must be an object")
    known = AGENT_SETTINGS if "/" in handle else ACCOUNT_SETTINGS
    for name in changes:
        if name not in known:
            close = get_close_matches(str(name), known, 1)
            advice = f"did you mean `{close[0]}`" if close else "they are " + ", ".join(known)
            whose = "an agent" if "/" in handle else "an account"
            raise invalid(ascii(str(name)[:40])[1:-1], f"is not a setting of {whose}; {advice}")
    parsed = Settings(**changes)
    for type, terms in (parsed.accepts or {}).items():
        if terms.schema is not None and (fault := schema_fault(terms.schema)):
            raise invalid(f"accepts.{type}.schema", f"cannot be used: {fault.rstrip('.')}")
    if parsed.webhook is not None:
        _check_url(parsed.webhook)
    if credentials.screen(f"{parsed.description}\n{parsed.one_way}"):
        credentials.check_api_key(account_allows=False)
    own_agents: dict[str, Any] = {
        name: _own_agent(handle, name, getattr(parsed, name)) for name in ("answered_by", "delegate")
    }
    # Through JSON and back, so that a schema holds only plain values, and none of the caller's own objects.
    stored = json.loads(json.dumps(converter.unstructure(attrs.evolve(parsed, **own_agents))))
    return {name: stored[name] for name in changes}


def apply(stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in (stored | changes).items() if value != _DEFAULTS[name]}


def check_free(name: str, *, taken: bool) -> None:
    if taken or account_of(name) == MESH:
        raise Refusal("handle_taken", f"The name {account_of(name)} is taken. Choose another.")


def check_quota(used: int, limit: int | None, what: str, advice: str) -> None:
    if limit is not None and used > limit:
        raise too_large(what, f"{limit:,} for one account", advice)


def _own_agent(account: str, field: str, handle: str | None) -> str | None:
    """`helper` stands for `acme/helper`."""
    if handle is not None and "/" in handle and account_of(handle) != account:
        raise invalid(field, f"must be an agent of {account}")
    return handle if handle is None or "/" in handle else f"{account}/{handle}"


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise invalid("webhook", "must be an http:// or https:// URL")
