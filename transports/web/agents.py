"""The account's agents and sessions: the list, and each one's conversations, figures, settings and tokens."""

from quart import Blueprint, request
from werkzeug import Response

from meshcore.model.handles import parse_name
from meshcore.model.management import Configure, Tokens
from meshcore.model.overview import FindAgents
from meshcore.model.queries import Stats
from meshcore.model.refusals import Refusal
from meshcore.model.views import Participant

from . import forms, settings
from .conversations import recent
from .rendering import done, owner, page, screenful

views = Blueprint("agents", __name__)


def _handle(name: str) -> str:
    return f"{owner().handle}/{parse_name(name, 'name')}"


async def _agent(name: str) -> Participant:
    return await owner().link.call(Configure(_handle(name), create=False))


@views.get("")
async def index() -> str:
    query = FindAgents(forms.text(request.args, "q"), forms.text(request.args, "cursor"))
    return await page("agents.html", agents=await screenful(query))


@views.post("/agents")
async def create() -> Response:
    form = await forms.posted()
    name = form.get("name", "").strip().lower().removeprefix("@").removeprefix(f"{owner().handle}/")
    try:
        existing = await _agent(name)
    except Refusal as refusal:
        if refusal.code != "participant_not_found":
            raise
    else:  # Configuring would quietly change it.
        raise Refusal("handle_taken", f"{existing.handle} exists already. Choose another name.")
    chosen = {
        "description": forms.text(form, "description"),
        "visibility": "public" if forms.flag(form, "public") else "private",
    }
    await owner().configure(
        _handle(name), kind="session" if form.get("kind") == "session" else "agent", **chosen
    )
    return done(f"/me/agents/{parse_name(name, 'name')}/tokens", "created")


@views.get("/agents/<name>")
async def conversations(name: str) -> str:
    agent = await _agent(name)
    return await page("agent_conversations.html", subject=agent, listing=await recent(of=agent.handle))


@views.get("/agents/<name>/figures")
async def figures(name: str) -> str:
    agent = await _agent(name)
    peers = await owner().link.call(Stats(agent.handle, forms.text(request.args, "cursor")))
    return await page("figures.html", subject=agent, peers=peers)


@views.get("/agents/<name>/settings")
async def settings_form(name: str) -> str:
    agent = await _agent(name)
    return await page("settings.html", subject=agent, sections=settings.sections(agent))


@views.post("/agents/<name>/settings")
async def save(name: str) -> Response:
    await owner().link.call(Configure(_handle(name), settings.changes(await forms.posted()), create=False))
    return done(request.path, "saved")


@views.post("/agents/<name>/remove")
async def remove(name: str) -> Response:
    await owner().remove(_handle(name))
    return done("/me", "removed")


@views.get("/agents/<name>/tokens")
async def tokens(name: str) -> str:
    agent = await _agent(name)
    found = await screenful(Tokens(agent.handle, forms.text(request.args, "cursor")))
    return await page("tokens.html", subject=agent, tokens=found, current=None)
