"""`meshcore load`."""

import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import trio
import typer

from meshcore.client.home import home
from meshcore.model.refusals import Refusal

from ...load import Plan, Report, plot, run_load
from ...load.report import Tally
from .. import local, output
from ..options import Json, option
from ..quantities import parse_seconds, parse_size
from ..running import App

_BARS = "▁▂▃▄▅▆▇█"
_SECONDS_BETWEEN_LINES = 10

app = App()


@app.verb("load")
async def load(
    url: Annotated[str, typer.Argument(metavar="URL", help="A server of your own.")],
    rate: Annotated[float, typer.Option(metavar="N", help="Messages a second, in all.")] = 100,
    seconds: Annotated[str, typer.Option(metavar="DURATION", help="How long to send for.")] = "10",
    pairs: Annotated[int, typer.Option(metavar="N", help="Senders, each with a receiver.")] = 8,
    size: Annotated[str, typer.Option(metavar="BYTES", help="Of each message's text.")] = "200",
    drain: Annotated[
        str, typer.Option(metavar="DURATION", help="How long to wait for the last ones.")
    ] = "60",
    plot_to: Annotated[
        Path | None, typer.Option("--plot", metavar="FILE", help="Draw latency over time, as SVG.")
    ] = None,
    history: Annotated[Path | None, option("Keep every call and delivery, as JSON Lines.", "FILE")] = None,
    as_json: Json = False,
) -> None:
    """Send at a fixed rate, measure latency, and check that the server kept its promises.

    It needs the operator's token or an owner's, in MESHCORE_TOKEN unless URL is this home's server. Its
    agents are removed afterwards; their messages stay in the store. It exits 1 if a promise was broken, or
    nothing got through.
    """
    plan = Plan(
        rate=rate,
        seconds=parse_seconds(seconds, "seconds"),
        pairs=pairs,
        size=parse_size(size, "size"),
        drain=parse_seconds(drain, "drain"),
    )
    token = _token_for(url)
    for path in filter(None, (plot_to, history)):
        path.touch()  # A mistyped folder should not cost a whole run.
    with output.progress("Sending", "acknowledged") as bar:
        async with trio.open_nursery() as nursery:
            stop = await nursery.start(_stop_on_interrupt)
            report, recorded = await run_load(url, token, plan, _progress(plan, bar), stop)
            nursery.cancel_scope.cancel()
    if plot_to:
        plot_to.write_text(plot(report))
    if history:
        recorded.save(history)
    (output.show_json if as_json else _show)(report)
    if report.violations or not report.acknowledged:
        raise typer.Exit(1)


async def _stop_on_interrupt(task_status: trio.TaskStatus[trio.Event]) -> None:
    with trio.open_signal_receiver(signal.SIGINT) as interrupts:
        task_status.started(stop := trio.Event())
        await anext(interrupts)
    output.note("Checking what was sent. Ctrl-C again gives up.")
    stop.set()


def _token_for(url: str) -> str:
    """The stored token goes to this home's server, and nowhere else."""
    if token := local.setting("MESHCORE_TOKEN"):
        return token
    server = local.running_server()
    if server is None or url.strip().rstrip("/").replace("//localhost:", "//127.0.0.1:") != server.url:
        raise Refusal("unauthorized", "That is not this home's running server, so set MESHCORE_TOKEN.")
    return (home() / local.TOKEN).read_text().strip()


def _progress(plan: Plan, bar: Callable[[int, int | None], None]) -> Callable[[Tally], None]:
    next_line_at = 0.0

    def show(tally: Tally) -> None:
        nonlocal next_line_at
        bar(len(tally.acknowledged), plan.messages)
        if not sys.stderr.isatty() and time.monotonic() >= next_line_at:
            next_line_at = time.monotonic() + _SECONDS_BETWEEN_LINES
            output.note(f"{len(tally.acknowledged):,} of {plan.messages:,} acknowledged")

    return show


def _show(report: Report) -> None:
    mishaps = {f"refused ({code})": count for code, count in report.refused.items()} | {
        name: count
        for name in ("unanswered", "shed", "retries", "redelivered")
        if (count := getattr(report, name))
    }
    rows = {
        "sent": f"{report.sent:,} of {report.offered:,}",
        "acknowledged": f"{report.acknowledged:,} ({report.acknowledged_per_second:,g} a second)",
        **{name: f"{count:,}" for name, count in mishaps.items()},
    }
    for name, ms in report.latencies.items():
        if ms is not None:
            rows[f"{name}, ms"] = (
                f"p50 {ms.p50_ms:,.1f}  p90 {ms.p90_ms:,.1f}  p99 {ms.p99_ms:,.1f}  max {ms.max_ms:,.1f}"
            )
    p99s = [point.latency.p99_ms if point.latency else 0 for point in report.series]
    if worst := max(p99s):
        rows["p99 over time"] = "".join(_BARS[round(7 * ms / worst)] if ms else " " for ms in p99s)
    output.show_fields(rows)
    for violation in report.violations:
        output.say(str(violation), fg="red")
    if report.violations:
        output.say(f"{report.violation_count:,} violations.", fg="red", bold=True)
    elif report.acknowledged:
        output.say("No promise was broken.", fg="green")
    else:
        output.say("Nothing got through.", fg="red")
