"""What retention must keep, however old it is."""

from ..model.records import Mail, Request
from . import requests


def is_unsettled(mail: Mail | None, *, listed_as_dead: bool = False) -> bool:
    return mail is not None and (
        mail.state in ("waiting", "held") or (mail.state == "dead" and listed_as_dead)
    )


def keeps_request(request: Request, answer: Mail | None) -> bool:
    """An answer that nobody has collected is found through its request."""
    return requests.is_open(request) or is_unsettled(answer)
