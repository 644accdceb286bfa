"""What the `agent` and `account` commands share."""

from typing import Any

import attrs

from meshcore.model.convert import converter
from meshcore.model.management import Configure
from meshcore.model.refusals import invalid
from meshcore.model.settings import ACCOUNT_SETTINGS, AGENT_SETTINGS, Kind, Settings
from meshcore.model.views import Participant

from . import output
from .session import connected


async def configure(
    handle: str, kind: Kind | None, settings: dict[str, Any], unset: list[str] | None, *, create: bool
) -> Participant:
    defaults = converter.unstructure(Settings())
    for spelling in unset or ():
        name = spelling.strip().lower().replace("-", "_")
        if name in settings:
            raise invalid(name, "is both set and unset")
        settings[name] = defaults.get(name)  # The mesh refuses an unknown name, and suggests another.
    if not create and not settings:
        raise invalid("settings", "are missing: give at least one, as listed by --help")
    async with connected() as session, session.explaining(handle):
        return await session.link.call(Configure(handle, settings, kind, create))


async def show(handle: str, *, as_json: bool) -> None:
    async with connected() as session, session.explaining(handle):
        found = await session.link.call(Configure(handle, {}, None, create=False))
    if as_json:
        output.show_json(found)
        return
    settings = converter.unstructure(found.settings)
    output.show_fields(
        {
            name: getattr(found, name)
            for name in ("handle", "kind", "id", "created_at", "connected", "backlog")
        }
        | {name: settings[name] for name in (ACCOUNT_SETTINGS if found.kind == "owner" else AGENT_SETTINGS)}
        | ({"webhook_secret": found.webhook_secret} if found.settings.webhook else {})
    )


def without_secrets(participants: list[Participant]) -> list[Participant]:
    return [attrs.evolve(each, webhook_secret=None) for each in participants]
