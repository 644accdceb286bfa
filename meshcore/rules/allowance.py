"""How much may be sent: rates for the sender, and room in the recipient's mailbox."""

from ..model.handles import MESH
from ..model.profile import Profile
from ..model.records import Rate
from ..model.refusals import Refusal

BUSY_RETRY_SECONDS = 1.0


def rate_limit(rate: Rate | None, default: int | None) -> int | None:
    return default if rate is None or rate.per_minute is None else rate.per_minute or None


def check_rate(rate: Rate, limit: int, now: float, whose: str) -> None:
    minute, second = divmod(now, 60)
    if rate.minute == minute and rate.used >= limit:
        raise Refusal(
            "rate_limited",
            f"{whose} has used its {limit:,} sends for this minute. Retry when the minute ends.",
            retry_after=60 - second,
        )


def spend(rate: Rate, now: float) -> None:
    minute = int(now // 60)
    rate.used = rate.used + 1 if rate.minute == minute else 1
    rate.minute = minute


def check_listening(recipient: Profile, *, connected: bool) -> None:
    if not connected and not recipient.settings.queue:
        raise Refusal(
            "nobody_listening",
            f"{recipient.handle} takes messages only while it is running, and it is not. Send again when it is.",
        )


def check_room(recipient: Profile, sender_account: str, total: int, by_account: dict[str, int]) -> None:
    """One other account may fill half of a mailbox, and all of them three quarters, rounded up."""
    capacity = recipient.settings.capacity
    if capacity is None:
        return
    total -= by_account.get(MESH, 0)
    if total < capacity and (
        sender_account == recipient.account
        or (
            2 * by_account.get(sender_account, 0) < capacity
            and 4 * (total - by_account.get(recipient.account, 0)) < 3 * capacity
        )
    ):
        return
    raise Refusal(
        "agent_busy",
        f"{recipient.handle} has too many unacknowledged messages. Retry once it has caught up.",
        retry_after=BUSY_RETRY_SECONDS,
    )
