"""The numbers that an operator can change."""

import attrs

from . import fields
from .refusals import invalid


@attrs.frozen(kw_only=True)
class Limits:
    """`None` lifts a limit. Every node of one mesh should be given the same values."""

    participant_per_minute: int | None = fields.whole(60, least=1, nullable=True)
    """Sends by one participant in a clock minute."""
    account_per_minute: int | None = fields.whole(600, least=1, nullable=True)
    """Sends by a whole account in a clock minute."""
    lease_seconds: float | None = fields.seconds(60, nullable=True)
    """How long a reader keeps a message from other readers, unless it renews."""
    max_failures: int | None = fields.whole(10, least=1, nullable=True)
    """Failures after which a message becomes a dead letter."""
    retry_seconds: float = fields.seconds(1.2)
    """The pause after a first failure. It doubles with each further one, up to ten minutes."""
    max_hops: int | None = fields.whole(100, least=1, nullable=True)
    """The longest chain of messages that cause one another."""
    max_turns: int | None = fields.whole(50, least=1, nullable=True)
    """Turns in a thread, for members with no setting of their own."""
    capacity: int | None = fields.whole(1_000, least=1, nullable=True)
    """The mailbox capacity that a new participant starts with."""
    max_notices: int | None = fields.whole(1_000, least=1, nullable=True)
    """Unacknowledged notices past which a participant's new ones fold into one of each type."""
    group_members: int | None = fields.whole(1_000, least=2, nullable=True)
    """Members of one group channel."""
    groups_per_account: int | None = fields.whole(1_000, nullable=True)
    """Group channels that one account has created."""
    agents_per_account: int | None = fields.whole(100_000, least=1, nullable=True)
    """Agents and sessions in one account."""
    tokens_per_account: int | None = fields.whole(200_000, least=1, nullable=True)
    """Live tokens in one account."""
    image_bytes_per_account: int | None = fields.whole(2**30, nullable=True)
    """The bytes of all the images that one account keeps."""
    retention_seconds: float | None = fields.seconds(None)
    """The age at which acknowledged messages are removed. Unset, they are kept."""
    idle_seconds: float | None = fields.seconds(120, nullable=True)
    """How long an unused actor stays in memory, at least. 0 retires every actor after every cycle."""

    def __attrs_post_init__(self) -> None:
        for name in ("lease_seconds", "retention_seconds"):
            if getattr(self, name) == 0:
                raise invalid(name, "must be more than 0; None lifts it")
