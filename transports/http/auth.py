"""From a request's bearer token to a link that acts as the token's holder."""

from meshcore.actors.node import Node
from meshcore.model.refusals import Refusal
from meshcore.model.views import NOBODY

from ..inprocess.links import NodeLink
from .asgi import Scope


def bearer_token(scope: Scope) -> str:
    """The token in the Authorization header, or an `unauthorized` Refusal."""
    for name, value in scope["headers"]:
        if name == b"authorization":
            words: list[str] = value.decode("latin-1").split()
            if len(words) == 2 and words[0].lower() == "bearer":
                return words[1]
    raise Refusal("unauthorized", "Send a token in the header `Authorization: Bearer TOKEN`.")


class Gate:
    """Signs requests in. Make one for each app."""

    def __init__(self, node: Node) -> None:
        self._nobody = NodeLink(node, NOBODY, None)

    async def sign_in(self, scope: Scope) -> NodeLink:
        """A link for the holder of the request's token, or an `unauthorized` Refusal."""
        return await self._nobody.also(bearer_token(scope))
