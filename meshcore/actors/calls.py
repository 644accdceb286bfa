"""A command on its way through a node, and the table of what handles each kind."""

from collections.abc import Callable, Hashable
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar

from ..model.commands import Command
from ..model.views import Caller

if TYPE_CHECKING:
    from .world import World

F = TypeVar("F", bound=Callable[..., Any])


class _Marker(Enum):
    PARKED = "parked"


Parked: TypeAlias = Literal[_Marker.PARKED]
PARKED: Parked = _Marker.PARKED
"""A handler's result when the call waits. The handler runs again whenever its key is stirred."""


class Call:
    """A transport subclasses this and overrides `deliver`. As it stands, nobody hears the result."""

    __slots__ = (
        "caller",
        "cancelled",
        "command",
        "crowd",
        "expires",
        "gives_up_at",
        "key",
        "link",
        "result",
        "tidy",
    )

    must_land = True
    """Whether the node tries it again when the store fails, since nobody else will."""

    def __init__(self, command: Command[Any], caller: Caller, link: str | None) -> None:
        self.command = command
        self.caller = caller
        self.link = link
        """The connection that its leases end with; None if they last their full time."""
        self.result: Any = None
        """The command's answer, or a Refusal."""
        self.cancelled = False
        self.key: Hashable | None = None
        """What it is parked on."""
        self.expires: float | None = None
        """When its wait is over."""
        self.gives_up_at: float | None = None
        """When it stops waiting for a store that is down, if it does not expire."""
        self.crowd: Hashable | None = None
        """Calls of one crowd want the same thing: when one finds nothing, so would the rest."""
        self.tidy: Callable[[], None] | None = None
        """Run in a cycle if the call is abandoned while it is parked."""

    def deliver(self) -> None:
        """Called on the node's trio thread, once `result` is safe to act on. It must not block or raise."""


class Handler(NamedTuple):
    run: Callable[["World", Any, Any], Any]
    takes: Literal["agent", "manager", "anyone"]


HANDLERS: dict[type, Handler] = {}


def _registrar(takes: Literal["agent", "manager", "anyone"]) -> Callable[[type], Callable[[F], F]]:
    def for_command(kind: type) -> Callable[[F], F]:
        def register(run: F) -> F:
            HANDLERS[kind] = Handler(run, takes)
            return run

        return register

    return for_command


handles = _registrar("agent")
"""For `(world, me: AgentActor, command)`."""
manages = _registrar("manager")
"""For `(world, caller: Profile | None, command)`, where None is the operator."""
unauthenticated = _registrar("anyone")
"""For `(world, None, command)`: signing in, and the node's own chores."""
