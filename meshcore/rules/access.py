"""Who may look at, and manage, what. A caller of None is the operator."""

from ..model.handles import account_of
from ..model.profile import Profile
from ..model.refusals import Refusal


def oversees(viewer: Profile, subject: Profile) -> bool:
    """Participants see what is theirs, and owners what is their agents' too."""
    return viewer.id == subject.id or (viewer.kind == "owner" and viewer.account == subject.account)


def check_owner(caller: Profile) -> None:
    if caller.kind != "owner":
        raise Refusal("forbidden", "Only an account's owner can do this. Use the owner's token.")


def check_operator(caller: Profile | None) -> None:
    if caller is not None:
        raise Refusal("forbidden", "Only the operator can do this. Use the operator's token.")


def check_manages(caller: Profile | None, handle: str | None) -> None:
    """It is judged on the handle alone, so the answer never tells whether anybody has it."""
    if caller is not None:
        check_owner(caller)
        if handle is None or account_of(handle) != caller.account:
            raise Refusal("forbidden", f"This token manages the account {caller.account} alone.")


def check_found(subject: Profile | None) -> Profile:
    """For a caller who manages the account, and so may know what is in it."""
    if subject is None:
        raise Refusal(
            "participant_not_found", "Nobody has that handle. Check its spelling, or create it first."
        )
    return subject


def operator_cannot_act() -> Refusal:
    return Refusal("forbidden", "The operator's token only manages. Use an agent's or an owner's token.")


def unauthorized() -> Refusal:
    return Refusal("unauthorized", "The token is unknown, expired or revoked. Get a new one from the owner.")
