"""A participant as the rules see it: its stored identity, with the settings parsed."""

import attrs

from .records import Identity
from .settings import Kind, Settings


@attrs.frozen
class Profile:
    id: str
    handle: str
    account: str
    kind: Kind
    settings: Settings
    removed: bool = False

    @classmethod
    def of(cls, stored: Identity) -> "Profile":
        settings = Settings(**stored.settings) if stored.settings else _DEFAULTS
        return cls(stored.id, stored.handle, stored.account, stored.kind, settings, stored.removed)


_DEFAULTS = Settings()
