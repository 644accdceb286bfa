"""The request log and the Prometheus metrics.

Both name a request by its route, such as /v1/tokens/{id}, never by its path: paths can hold secrets, and
there is no end to them.
"""

import logging
from collections.abc import Iterable, Iterator
from http import HTTPMethod
from time import perf_counter

import prometheus_client as prometheus
import trio
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from meshcore.actors.node import Node
from meshcore.model.refusals import CATALOGUE

from .asgi import App, Message, Receive, Scope, Send

log = logging.getLogger("meshcore.http.requests")

METRICS_TYPE = prometheus.CONTENT_TYPE_LATEST
ROUTE_KEY = "meshcore.route"
PEER_LEFT = 499
"""The status recorded for a request that got no answer."""

_METHODS = frozenset(HTTPMethod)
_BUCKET_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
_TOTALS = {
    "messages": "Messages accepted.",
    "deliveries": "Deliveries, repeated ones too.",
    "acknowledgements": "Messages acknowledged.",
    "failures": "Deliveries that failed.",
    "dead_letters": "Messages that became dead letters.",
    "timeouts": "Requests that reached their deadline unanswered.",
    "guard_trips": "Guards that tripped.",
    "commits": "Commits to the store.",
    "store_failures": "Commit cycles in which the store failed.",
}


class Observer(Collector):
    def __init__(self, node: Node) -> None:
        self._node = node
        self._registry = prometheus.CollectorRegistry()  # Its own: the host program may use the global one.
        self._registry.register(self)
        prometheus.ProcessCollector(registry=self._registry)
        self.webhooks = prometheus.Gauge(
            "meshcore_webhooks", "Agents with a webhook.", registry=self._registry
        )
        self._seconds = prometheus.Histogram(
            "meshcore_http_request_seconds",
            "From a request's headers to the end of its response.",
            ["method", "route", "status"],
            buckets=_BUCKET_SECONDS,
            registry=self._registry,
        )

    def watch(self, app: App, prefixes: Iterable[str]) -> App:
        """An app names a request by setting `scope[ROUTE_KEY]`; otherwise it goes by its prefix."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            began, status = perf_counter(), PEER_LEFT

            async def noting_status(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                return await app(scope, receive, noting_status)
            finally:
                route = scope.get(ROUTE_KEY) or next(filter(scope["path"].startswith, prefixes), "other")
                method = scope["method"] if scope["method"] in _METHODS else "other"
                self._record(method, route, status, perf_counter() - began)

        return watched

    def metrics(self) -> bytes:
        return prometheus.generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        world = self._node.world
        for name, meaning in _TOTALS.items():
            yield CounterMetricFamily(f"meshcore_{name}", meaning, world.totals[name])
        refusals = CounterMetricFamily(
            "meshcore_refusals", "Commands that the mesh refused.", labels=["code"]
        )
        for code in CATALOGUE:
            refusals.add_metric([code], world.totals[f"refused:{code}"])
        yield refusals
        for name, meaning, value in (
            ("store_up", "1 while the store works.", self._node.trouble is None),
            (
                "connected_participants",
                "Participants with a reader on this node.",
                len(world.presence.readers),
            ),
            ("actors", "Actors in memory.", len(world.actors)),
            ("tasks", "Tasks on the node's event loop.", trio.lowlevel.current_statistics().tasks_living),
        ):
            yield GaugeMetricFamily(f"meshcore_{name}", meaning, value)

    def _record(self, method: str, route: str, status: int, seconds: float) -> None:
        self._seconds.labels(method, route, status).observe(seconds)
        level = logging.INFO if status >= 400 else logging.DEBUG
        if log.isEnabledFor(level):
            fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
            log.log(level, "%s %s %d", method, route, status, extra={"fields": fields})
