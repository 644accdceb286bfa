"""The REST API."""

from quart import Response
from quart_trio import QuartTrio

from meshcore.actors.node import Node

from .hosting import quart_app
from .problems import problem


def rest_app(node: Node) -> QuartTrio:
    app = quart_app(__name__)

    @app.get("/healthz")
    async def health() -> Response:
        if node.trouble is not None:
            return Response(*problem(node.trouble))
        return Response(b'{"status":"ok"}', content_type="application/json")

    return app
