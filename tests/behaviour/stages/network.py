"""The suite over a real socket: every call goes through `connect` and `/v1/stream`."""

from contextlib import asynccontextmanager

import trio

from meshcore import Mesh, connect
from meshcore.actors.calls import Call
from meshcore.model.management import Configure, SignIn
from meshcore.model.queries import WhoAmI
from meshcore.model.views import OPERATOR, Caller
from meshcore.transports.http.listener import serve_app
from meshcore.transports.stream.server import mount

from .embedded import Memory

_PASS = "stage-pass:"


class Doorman:
    """A node that also admits `stage-pass:ID`. Real tokens for each agent would show in listings and quotas."""

    def __init__(self, node):
        self._node = node

    def __getattr__(self, name):
        return getattr(self._node, name)

    def submit(self, call):
        if type(call.command) is SignIn and call.command.token.startswith(_PASS):
            self._node.submit(Admission(call))
        else:
            self._node.submit(call)


class Admission(Call):
    """Answers a sign-in once a cycle has passed, as the node would."""

    def __init__(self, sign_in):
        super().__init__(WhoAmI(), OPERATOR, None)
        self.sign_in = sign_in

    def deliver(self):
        if not self.sign_in.cancelled:
            self.sign_in.result = Caller(self.sign_in.command.token.removeprefix(_PASS))
            self.sign_in.deliver()


class RemoteMesh(Mesh):
    """The methods of a Mesh, on one connection to it."""

    def __init__(self, link, embedded):
        vars(self).update(vars(embedded), link=link)

    async def _configured(self, handle, kind, settings):
        me = await self.link.call(Configure(handle, settings, kind))
        return await self.link.also(_PASS + me.id), me


@asynccontextmanager
async def over_the_stream(embedded):
    """Serve an embedded mesh on loopback, and give a stand-in for it that is connected there."""

    async def serve(node, *, task_status):
        async with trio.open_nursery() as nursery:
            task_status.started(await nursery.start(serve_app, await nursery.start(mount, Doorman(node))))

    async with embedded.running(serve) as url, connect(url, _PASS + OPERATOR.id) as operator:
        yield RemoteMesh(operator.link, embedded)


class OverTheStream:
    """Put it ahead of any stage: `class PostgresNetwork(OverTheStream, Postgres)`."""

    @asynccontextmanager
    async def open(self, **limits):
        async with super().open(**limits) as embedded, over_the_stream(embedded) as mesh:
            yield mesh


class Network(OverTheStream, Memory):
    name = "network"
