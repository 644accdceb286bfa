"""OpenTelemetry trace context, carried from a sender to the handler.

A program that has not imported OpenTelemetry has no spans, and pays nothing here.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


def current_traceparent() -> str | None:
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not (span := trace.get_current_span().get_span_context()).is_valid:
        return None
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"


@contextmanager
def continuing(traceparent: str) -> Iterator[None]:
    """Spans started in the block are children of the sender's."""
    from opentelemetry import context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    token = context.attach(TraceContextTextMapPropagator().extract({"traceparent": traceparent}))
    try:
        yield
    finally:
        context.detach(token)
