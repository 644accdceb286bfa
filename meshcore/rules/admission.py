"""Who may write to whom. Only the recipient's settings count."""

from collections.abc import Iterable
from difflib import SequenceMatcher

from ..model.profile import Profile
from ..model.refusals import Refusal
from ..model.settings import Settings


def is_listed(sender: Profile, entries: list[str]) -> bool:
    return sender.account in entries or sender.handle in entries


def is_blocked(sender: Profile, recipient: Profile, account: Settings) -> bool:
    """`account` is the recipient's. A block holds even in an open conversation."""
    if sender.account == recipient.account:
        return False
    blocked = recipient.settings.blocked + account.blocked
    # Anybody can claim a global name, so one may keep a sender out but never let one in.
    return is_listed(sender, blocked) or sender.settings.name in blocked


def admits(sender: Profile, recipient: Profile, account: Settings, *, via_account: bool = False) -> bool:
    """Whether `sender` may open a conversation. `via_account`: it wrote to the account's handle."""
    if recipient.removed or is_blocked(sender, recipient, account):
        return False
    if sender.account == recipient.account or recipient.kind == "owner":
        return True
    settings = recipient.settings
    if settings.visibility == "private":
        return via_account or sender.account in account.team
    if isinstance(settings.admits, list):
        return is_listed(sender, settings.admits)
    return settings.admits == "anyone" or sender.account in account.team


def may_write(
    sender: Profile, recipient: Profile, account: Settings, *, opening: bool, via_account: bool
) -> bool:
    """Admission is judged only at opening. After that, only a block keeps a sender out."""
    if opening:
        return admits(sender, recipient, account, via_account=via_account)
    return not recipient.removed and not is_blocked(sender, recipient, account)


def account_answerer(sender: Profile, account: Settings) -> str | None:
    """The agent that an account's handle leads to, if not the owner. That agent itself reaches the owner."""
    return account.answered_by if account.answered_by != sender.handle else None


def is_from_owner(sender: Profile, recipient: Profile) -> bool:
    return sender.kind == "owner" and sender.account == recipient.account


def check_not_self(sender: Profile, recipient: Profile) -> None:
    if sender.id == recipient.id:
        raise Refusal("invalid_request", "`to` is yourself. Name somebody else.")


def check_takes_mail(recipient: Profile) -> None:
    if recipient.settings.one_way is not None:
        raise Refusal(
            "one_way",
            f"{recipient.handle} only sends, so do not send again. Its owner says: {recipient.settings.one_way}",
        )


def near_misses(wanted: str, handles: Iterable[str]) -> list[str]:
    """The handles that `wanted` may be a slip for, best first."""
    name = wanted.rpartition("/")[2]
    letters = set(name)
    scored: list[tuple[float, str]] = []
    for handle in handles:
        other = handle.rpartition("/")[2]
        # The cheap tests keep a refusal quick in an account with many agents.
        if handle != wanted and abs(len(other) - len(name)) <= 2 and len(letters ^ set(other)) <= 3:
            scored.append((-SequenceMatcher(None, name, other).ratio(), handle))
            if len(scored) == 50:
                break
    return [handle for score, handle in sorted(scored) if -score >= 0.75]
