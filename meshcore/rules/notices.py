"""How notices fold into one another, so that nobody can pile them up.

A notice folds into an unread one of the same type about the same peer: the data is the latest's, with a
`count` and some of the `earlier` ones. A notice that ends one of the recipient's own requests, or carries
a decision that an agent put to its owner, stands alone. Past the mailbox's limit, all of one type fold.
"""

from typing import Any

from ..model.limits import Limits
from ..model.records import Mail

ESCALATION = "escalation"
MAX_EARLIER = 20


def is_crowded(pending_notices: int, limits: Limits) -> bool:
    return limits.max_notices is not None and pending_notices >= limits.max_notices


def fold_key(type: str, peer: str | None, *, stands_alone: bool, crowded: bool) -> str | None:
    if crowded:
        # Timeouts are named after the requests' types, which a stranger could vary without end.
        return "timeout" if type.endswith(".timeout") else type
    return None if stands_alone else f"{'timeout' if type.endswith('.timeout') else type} {peer}"


def may_fold_into(mail: Mail, *, crowded: bool) -> bool:
    return mail.attempt == 0 or (crowded and mail.lease is None)


def fold(previous: dict[str, Any], latest: dict[str, Any]) -> dict[str, Any]:
    brief = {key: value for key, value in previous.items() if key not in ("count", "earlier", "data")}
    earlier = [*previous.get("earlier", ()), brief][-MAX_EARLIER:]
    return {**latest, "count": previous["count"] + 1, "earlier": earlier}
