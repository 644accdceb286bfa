"""From a view's values to a page, and from a finished form to the next one."""

import json
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import attrs
import jinja2
from quart import g, request
from werkzeug import Response
from werkzeug.utils import redirect

from meshcore.client.owner import Owner
from meshcore.model.commands import Command
from meshcore.model.overview import GetTotals
from meshcore.model.views import Page

from . import formatting, plots

T = TypeVar("T")

_HERE = Path(__file__).parent
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_MOST_PAGES = 25

ASSETS = {
    path.name: (path.read_bytes(), _MEDIA_TYPES[path.suffix]) for path in sorted(_HERE.glob("static/[!.]*"))
}
_VERSION = blake2b(b"".join(content for content, _ in ASSETS.values()), digest_size=6).hexdigest()

OUTCOMES = {
    "approved": "Approved. The message is on its way.",
    "closed": "The thread is closed.",
    "created": "Created. It needs a token to connect.",
    "deleted": "The conversation is off your list.",
    "denied": "Denied. The sender has been told.",
    "discarded": "Discarded. It stays in the conversation.",
    "dismissed": "Dismissed.",
    "expelled": "The member is out of the group.",
    "invited": "Added to the group.",
    "removed": "Removed.",
    "reopened": "The thread is open again.",
    "retried": "Queued again.",
    "revoked": "The token is revoked.",
    "saved": "Settings saved.",
}
"""An address carries only the key, so that a link cannot put its own words on the page."""


def url(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}{'&' if '?' in path else '?'}{given}" if given else path


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= formatting.FILTERS | {"latency_plot": plots.latency_plot}
_templates.globals |= {"url": url, "asset": lambda name: f"/me/static/{_VERSION}/{name}"}


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


def owner() -> Owner:
    """Whoever is signed in."""
    signed_in: Owner = g.owner
    return signed_in


def from_script() -> bool:
    return request.headers.get("accept") == "application/json"


def bare_page(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


async def page(template: str, **values: Any) -> str:
    """A page inside the frame that has the navigation."""
    return bare_page(
        template,
        me=owner().handle,
        totals=await owner().link.call(GetTotals()),
        csrf=g.csrf,
        here=request.path,
        query=request.args.get("q", "").strip(),
        outcome=OUTCOMES.get(request.args.get("done", "")),
        **values,
    )


def done(location: str, outcome: str | None = None) -> Response:
    """The answer to a form: a redirect, or for the page's script a description of one."""
    location = url(location, done=outcome)
    if from_script():
        answer = {"location": location, "outcome": outcome and OUTCOMES[outcome]}
        return Response(json.dumps(answer), mimetype="application/json")
    return redirect(location, 303)


async def screenful(query: Command[Page[T]], enough: int = 50) -> Page[T]:
    """A search gives pages with few items or none. Join them, up to a bound."""
    items: list[T] = []
    for _ in range(_MOST_PAGES):
        found = await owner().link.call(query)
        items += found.items
        if found.cursor is None or len(items) >= enough:
            break
        query = attrs.evolve(query, cursor=found.cursor)  # type: ignore[misc]
    return Page(items, found.cursor)
