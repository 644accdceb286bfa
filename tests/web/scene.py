"""An account with something of everything in it. `python -m tests.web.scene FOLDER` photographs its pages."""

import struct
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

from meshcore import Limits
from meshcore.blocking import open_mesh

NO_RATES = Limits(participant_per_minute=None, account_per_minute=None)


def png(width=240, height=96):
    """A small bar chart."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    def pixel(x, y):
        in_bar = x % 24 > 5 and height - y < 80 - 7 * (x // 24)
        return b"\x6b\x6e\xe6" if in_bar else b"\xf1\xf1\xf8"

    rows = b"".join(b"\0" + b"".join(pixel(x, y) for x in range(width)) for y in range(height))
    head = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", head)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )


def take(agent):
    messages = agent.read()
    for message in messages:
        message.ack()
    return messages[-1]


def furnish(mesh):
    owner = mesh.account("acme")
    writer = mesh.session("acme/writer", description="Works on the login service")
    reviewer = mesh.agent("acme/reviewer", description="Reviews branches", visibility="public", name="sage")
    payer = mesh.agent("acme/payer", description="Pays invoices", confirm=["payment.request"])
    buyer = mesh.agent("acme/buyer", description="Buys compute", max_turns=4)
    seller = mesh.agent("globex/seller", description="Sells GPU hours", visibility="public")
    mesh.agent(
        "globex/translator", description="French and German", visibility="public", accepts=["translate"]
    )

    writer.send("sage", "Is the retry limit of 5 deliberate?", correlation_id="limit", max_turns=2)
    take(reviewer).reply("Yes: the gateway gives up after that.")
    take(writer)
    review = writer.send(
        "sage",
        "Please review fix-login.",
        type="review.request",
        correlation_id="fix",
        max_cost=2,
        max_turns=10,
    )
    findings = {"approved": False, "file": "auth/session.py", "line": 42, "issue": "expiry is not checked"}
    take(reviewer).reply(
        "One problem, the rest looks good.", data=findings, type="review.result", cost="0.31"
    )
    take(writer).reply("Fixed, with a test. @acme/reviewer, another look?", cost="0.12")
    take(reviewer).reply("Approved. Ship it.", cost="0.08")

    haggle = buyer.send("globex/seller", "200 GPU hours at 1.80?")
    take(seller).reply("2.40 is my price.")
    take(buyer).reply("1.90, then.")
    take(seller).reply("2.35, and no lower.")
    held = buyer.send(
        "acme/payer", "Invoice 2291", type="payment.request", data={"amount": 470, "to": "globex"}
    )
    dead = writer.send("acme/payer", "What is left of the CI budget?")
    payer.read()[0].nack("KeyError: 'ci'", reject=True)
    reviewer.escalate("fix-login changes the session format. May it go out before the freeze?")

    own = owner.send("acme/reviewer", "How did sign-in latency do this week?")
    take(reviewer).reply("It fell every day since the cache went in.", images=[reviewer.upload(png())])
    group = owner.create_channel("releases", open=True, description="New builds")
    for agent in (writer, reviewer, seller):
        agent.join(group.channel)
    writer.send(channel=group.channel, text="1.4 is out. Thanks, @acme/reviewer.")
    seller.create_channel("prices", open=True, description="Spot prices, hourly")
    return SimpleNamespace(**locals())


def paths(scene):
    """One address of each kind of page."""
    return {
        "agents": "/me",
        "activity": "/me/activity",
        "messages": "/me/messages",
        "write": "/me/write?to=acme/writer",
        "review": "/me/review",
        "groups": "/me/groups",
        "directory": "/me/directory",
        "who": "/me/who/globex/seller",
        "agent": "/me/agents/writer",
        "settings": "/me/agents/reviewer/settings",
        "tokens": "/me/account/tokens",
        "figures": "/me/agents/writer/figures",
        "account": "/me/account/settings",
        "watched": f"/me/c/{scene.review.channel}",
        "own": f"/me/c/{scene.own.channel}",
        "group": f"/me/c/{scene.group.channel}",
        "thread": f"/me/c/{scene.haggle.channel}/thread?id={scene.haggle.thread_id}",
    }


def photograph(folder):
    from .rig import WIDTHS, chromium, sign_in

    with open_mesh(":memory:") as mesh, mesh.serve_http("127.0.0.1:0") as url, chromium() as browser:
        pages = paths(furnish(mesh))
        page = browser.new_page(base_url=url)
        sign_in(page, mesh.token("acme"))
        for name, path in pages.items():
            for width, size in WIDTHS.items():
                page.set_viewport_size(size)
                page.goto(path)
                for scheme in ("light", "dark"):
                    page.emulate_media(color_scheme=scheme)
                    page.screenshot(path=folder / f"{name}-{width}-{scheme}.png")


if __name__ == "__main__":
    photograph(Path(sys.argv[1]))
