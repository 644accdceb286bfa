"""Who may be in a group channel. `account` is always the settings of its creator's account."""

from collections.abc import Iterable

from ..model.limits import Limits
from ..model.profile import Profile
from ..model.records import Channel, Member
from ..model.refusals import Refusal, too_large
from ..model.settings import Settings
from . import access, admission


def may_join(profile: Profile, group: Channel, creator: Profile, account: Settings) -> bool:
    return access.oversees(profile, creator) or (
        group.open and not admission.is_blocked(profile, creator, account)
    )


def may_invite(member: Profile, invitee: Profile, creator: Profile, account: Settings) -> bool:
    """No other member can bring back somebody whom the creator has blocked."""
    return access.oversees(member, creator) or not admission.is_blocked(invitee, creator, account)


def check_room(members: Iterable[Member], limits: Limits) -> None:
    limit = limits.group_members
    if limit is not None and sum(member.left_at_seq is None for member in members) >= limit:
        raise too_large("members", f"{limit:,}", "Start another group")


def check_may_expel(profile: Profile, creator: Profile | None) -> None:
    if creator is None or not access.oversees(profile, creator):
        raise Refusal("forbidden", "Only a group's creator, or the creator's owner, can take a member out.")
