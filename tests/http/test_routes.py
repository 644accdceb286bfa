"""Every route in the table: it works for whoever may use it, and tells everybody else nothing."""

from types import SimpleNamespace
from urllib.parse import quote

import jsonschema
import pytest

from meshcore import Reply
from meshcore.model import actions, management, queries
from meshcore.model.commands import Command
from meshcore.rules.credentials import token_hash
from meshcore.transports.http import openapi
from meshcore.transports.http.routes import ROUTES

from ..support import serving
from .rest_rig import OPERATOR, OWNER, PNG, REVIEWER, WRITER, refusal

DOCUMENT = openapi.document()
NOSY, RIVAL, RIVALS_AGENT = "acme/nosy", "rival", "rival/spy"
SECRET = "zebra"

_NO_ID = "0" * 20
NOTHING = SimpleNamespace(
    account="nobody", agent="acme/nobody", name="noname", image=f"i_{_NO_ID}", token="0" * 32,
    **dict.fromkeys(["message", "request", "held", "dead", "notice"], f"m_{_NO_ID}_1"),
    **dict.fromkeys(["channel", "group", "open_group"], f"c_{_NO_ID}"),
    **dict.fromkeys(["thread", "closed"], f"t_{_NO_ID}_1"),
)  # fmt: skip


@pytest.fixture
async def things(site):
    """One of everything, all between the writer and the reviewer."""
    await site.join(NOSY, RIVAL, RIVALS_AGENT, "acme/echo")
    owner, writer = await site.mesh.account(OWNER), await site.mesh.agent(WRITER)
    reviewer = await site.mesh.agent(REVIEWER, confirm=["deploy"], name="sage", description=SECRET)
    image = await writer.upload(PNG)
    dead = await writer.send(REVIEWER, f"dead {SECRET}")
    await (await reviewer.read())[0].nack(SECRET, reject=True)
    request = await writer.send(REVIEWER, f"{SECRET}?", correlation_id="q")
    await reviewer.send(WRITER, f"{SECRET}!", correlation_id="q")
    message = await writer.send(REVIEWER, SECRET, images=[image])
    held = await writer.send(REVIEWER, f"held {SECRET}", type="deploy")
    await writer.close_thread(dead.thread_id)
    await reviewer.escalate(SECRET)
    await reviewer.read()
    group = await writer.create_channel("plans", description=SECRET)
    await writer.invite(group.id, "acme/echo")
    open_group = await writer.create_channel("lobby", open=True)
    async with serving(await site.mesh.agent("acme/echo"), lambda message: Reply(f"re: {message.text}")):
        yield SimpleNamespace(
            account=OWNER, agent=REVIEWER, name="sage", image=image, token=token_hash(site.tokens[REVIEWER]),
            message=message.id, request=request.id, held=held.id, dead=dead.id,
            notice=(await owner.escalations())[0].id, channel=message.channel, group=group.id,
            open_group=open_group.id, thread=message.thread_id, closed=dead.thread_id,
        )  # fmt: skip


def uses(it):
    """For each route: who may use it, its path's parameters, its fields, and words from its answer."""
    agent = it.agent.split("/")
    return {
        "send": (WRITER, [], {"channel": it.channel, "text": "hi", "client_id": "1"}, '"duplicate":false'),
        "ask": (WRITER, [], {"to": "acme/echo", "text": "hi", "client_id": "1"}, "re: hi"),
        "read": (REVIEWER, [], {}, SECRET),
        "ack": (REVIEWER, [], {"ids": [it.message]}, "{}"),
        "nack": (REVIEWER, [], {"ids": [it.message]}, "{}"),
        "renew": (REVIEWER, [], {"ids": [it.message]}, "{}"),
        "peek": (OWNER, [], {"of": it.agent}, SECRET),
        "message": (WRITER, [it.message], {}, '"status":"delivered"'),
        "ending": (WRITER, [it.request], {}, f"{SECRET}!"),
        "upload": (WRITER, [], PNG, "image/png"),
        "image": (REVIEWER, [it.image], {}, "PNG"),
        "conversations": (OWNER, [], {"of": it.agent}, it.channel),
        "conversation": (WRITER, [it.channel], {}, f'"peer":"{REVIEWER}"'),
        "history": (OWNER, [it.channel], {"last": 2}, f"held {SECRET}"),
        "channel_transcript": (OWNER, [it.channel], {}, "rejected"),
        "leave": (WRITER, [it.channel], {}, "{}"),
        "export": (OWNER, [], {}, '"record":"image"'),
        "stats": (OWNER, [], {"of": it.agent}, WRITER),
        "thread": (WRITER, [it.thread], {}, '"turns":1'),
        "transcript": (WRITER, [it.thread], {}, SECRET),
        "close_thread": (WRITER, [it.thread], {"reason": "enough"}, '"closed":"enough"'),
        "reopen": (OWNER, [it.closed], {"max_turns": 7}, '"closed":null'),
        "escalate": (WRITER, [], {"reason": "Help", "channel": it.channel}, "{}"),
        "whoami": (WRITER, [], {}, WRITER),
        "directory": (WRITER, [], {"q": SECRET}, REVIEWER),
        "look_up_name": (WRITER, [it.name], {}, REVIEWER),
        "look_up": (WRITER, agent, {}, '"name":"sage"'),
        "channels": (REVIEWER, [], {}, "#acme/lobby"),
        "create_channel": (WRITER, [], {"name": "news"}, "#acme/news"),
        "join": (REVIEWER, [it.open_group], {}, REVIEWER),
        "invite": (WRITER, [it.group], {"handle": REVIEWER}, "{}"),
        "expel": (WRITER, [it.group], {"handle": "acme/echo"}, "{}"),
        "held": (OWNER, [], {}, it.held),
        "approve": (OWNER, [it.held], {}, "{}"),
        "deny": (OWNER, [it.held], {"reason": "No"}, "{}"),
        "dead_letters": (OWNER, [], {"of": it.agent}, it.dead),
        "retry": (REVIEWER, [it.dead], {}, "{}"),
        "discard": (REVIEWER, [it.dead], {}, "{}"),
        "dismiss": (OWNER, [it.notice], {}, "{}"),
        "agents": (OWNER, [], {"account": it.account}, SECRET),
        "configure": (OWNER, agent, {"capacity": 7}, '"capacity":7'),
        "change": (OWNER, agent, {"queue": False}, '"queue":false'),
        "remove": (OWNER, agent, {}, "{}"),
        "change_account": (OWNER, [], {"answered_by": it.agent}, f'"answered_by":"{REVIEWER}"'),
        "configure_account": (OPERATOR, [it.account], {"team": ["rival"]}, '"team":["rival"]'),
        "token": (OWNER, [], {"handle": it.agent}, '"token":"mesh_'),
        "tokens": (OWNER, [], {"handle": it.agent}, it.token),
        "revoke": (OWNER, [it.token], {}, "{}"),
        "set_rate": (OPERATOR, [], {"handle": it.agent, "per_minute": 5}, "{}"),
    }


async def use(site, route, things, headers):
    _, values, fields, _ = uses(things)[route.name]
    path = route.path.format(**dict(zip(route.parameters, map(quote, values), strict=True)))
    place = "content" if isinstance(fields, bytes) else "json" if route.has_body else "params"
    return await site.http.request(route.method, path, headers=headers, **{place: fields})


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.line)
async def test_a_route_serves_those_who_may_use_it_and_tells_others_nothing(site, things, route):
    who, _, _, expected = uses(things)[route.name]
    before = await everything(site)

    revoked = await site.mesh.token(who)
    assert (await site.http.get("/v1/whoami", headers={"authorization": f"Bearer {revoked}"})).is_success
    await site.mesh.revoke(revoked)
    for headers in ({}, {"authorization": f"Bearer {revoked}"}, {"authorization": "Bearer mesh_unknown"}):
        real, missing = [await use(site, route, each, headers) for each in (things, NOTHING)]
        assert refusal(real) == (401, "unauthorized")
        assert real.text == missing.text and real.headers["www-authenticate"].startswith("Bearer")

    for stranger in strangers(route):
        real = await use(site, route, things, site.bearer(stranger))
        assert SECRET not in real.text and real.status_code < 500
        if uses(things)[route.name][1:3] != uses(NOTHING)[route.name][1:3]:
            missing = await use(site, route, NOTHING, site.bearer(stranger))
            assert real.is_client_error and (real.status_code, real.text) == (
                missing.status_code,
                missing.text,
            )
    assert await everything(site) == before

    response = await use(site, route, things, site.bearer(who))
    assert response.status_code == route.status and expected in response.text
    content = DOCUMENT["paths"][route.path][route.method.lower()]["responses"][str(route.status)]["content"]
    if "application/json" in content:
        jsonschema.Draft202012Validator(DOCUMENT | content["application/json"]["schema"]).validate(
            response.json()
        )


def strangers(route):
    """An open group is anybody's to join, and an account's agents may reach one another and found groups."""
    if route.name == "join":
        return []
    open_to_the_account = route.name in ("directory", "look_up", "look_up_name", "ask", "create_channel")
    return [RIVAL, RIVALS_AGENT] + [NOSY] * (not open_to_the_account)


async def everything(site):
    owner = await site.mesh.account(OWNER)
    return [
        [record async for record in owner.export()],
        await owner.agents(), await owner.held(), await owner.dead_letters(), await owner.escalations(),
        await owner.tokens(),
    ]  # fmt: skip


def test_every_command_that_a_person_can_give_has_a_route():
    commands = {
        kind
        for module in (actions, management, queries)
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, Command) and kind.__module__ == module.__name__
    }
    unrouted = {kind.__name__ for kind in commands - {route.command for route in ROUTES}}
    assert unrouted <= {"Query", "SignIn", "Webhooks", "AwaitRevocation", "UserTyped"}


@pytest.mark.parametrize(
    ("action", "which", "status", "still_dead"),
    [("approve", "held", "waiting", True), ("deny", "held", "denied", True),
     ("retry", "dead", "waiting", False), ("discard", "dead", "dead", False)],
)  # fmt: skip
async def test_routes_that_share_a_command_do_what_their_names_say(
    site, things, action, which, status, still_dead
):
    id = getattr(things, which)
    await site.ok(OWNER, f"POST /v1/messages/{id}/{action}")
    assert (await site.ok(WRITER, f"GET /v1/messages/{id}"))["status"] == status
    assert bool((await site.ok(OWNER, "GET /v1/dead-letters"))["dead_letters"]) == still_dead


async def test_a_body_cannot_override_what_the_route_says(site, things):
    response = await site.request(OWNER, f"POST /v1/messages/{things.held}/deny", {"approve": True})
    assert refusal(response, "`approve` is not a field") == (400, "invalid_request")


@pytest.mark.parametrize("who", [RIVAL, RIVALS_AGENT])
async def test_writing_to_a_private_agent_is_like_writing_to_nobody(site, things, who):
    real, missing = [
        await site.request(who, "POST /v1/messages", {"to": to, "text": "hi", "client_id": "1"})
        for to in (REVIEWER, "acme/reviewes")
    ]
    assert refusal(real) == (404, "participant_not_found") and real.text == missing.text


async def test_a_group_by_invitation_cannot_be_found_by_joining(site, things):
    for who in (NOSY, RIVAL):
        real, missing = [
            await site.request(who, f"POST /v1/channels/{quote(name, safe='')}/join")
            for name in ("#acme/plans", "#acme/other")
        ]
        assert refusal(real) == (403, "not_a_member") and real.text == missing.text
