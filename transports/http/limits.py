"""What one HTTP peer may cost the server."""

from collections.abc import Mapping

from attrs import field, frozen
from attrs.validators import deep_mapping, gt, instance_of

KIB = 1024
MIB = 1024 * KIB


@frozen(kw_only=True)
class HttpLimits:
    """Every size, count and deadline of the hosting layer. None of them ends a long poll or a live stream."""

    connections: int = field(default=4096, validator=gt(0))
    """Open connections, WebSockets included. Further ones are answered 429."""

    header_bytes: int = field(default=64 * KIB, validator=gt(0))
    """Buffered while waiting for the end of a request's headers."""

    body_bytes: int = field(default=256 * KIB, validator=gt(0))
    """A request's body. The largest message fits even with every character escaped."""

    body_bytes_by_path: Mapping[str, int] = field(
        factory=lambda: {"/v1/images": 10 * MIB, "/me/images": 10 * MIB},
        validator=deep_mapping(instance_of(str), gt(0)),
    )
    """Replaces `body_bytes` for these exact paths."""

    websocket_message_bytes: int = field(default=MIB, validator=gt(0))
    """One incoming WebSocket message. A larger one closes the socket with 1009."""

    header_seconds: float = field(default=10, validator=gt(0))
    """From connecting, or from a later request's first byte, to the end of the headers."""

    body_seconds: float = field(default=20, validator=gt(0))
    """How far an upload may fall behind `body_bytes_per_second`, and so its longest pause."""

    body_bytes_per_second: int = field(default=4 * KIB, validator=gt(0))
    """The slowest upload that may go on indefinitely."""

    idle_seconds: float = field(default=75, validator=gt(0))
    """Between requests. Longer than the minute for which proxies commonly reuse a connection."""

    stall_seconds: float = field(default=30, validator=gt(0))
    """For a peer to take the next 64 KiB of output, or a handler the next piece of input."""

    linger_seconds: float = field(default=2, validator=gt(0))
    """Once a connection is over: for the peer to finish sending, and for its handler to return."""

    stop_seconds: float = field(default=2, validator=gt(0))
    """The whole of a graceful stop. Requests in flight get the first half."""
