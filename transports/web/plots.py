"""A small histogram of answer times, as inline SVG. All share one scale, so that rows compare."""

from math import log10

from markupsafe import Markup

_FASTEST_SECONDS = 0.001
_BARS_PER_DECADE = 4
_BARS = 7 * _BARS_PER_DECADE
_STEP, _HEIGHT = 6, 28


def latency_plot(latencies: list[tuple[float, int]]) -> Markup:
    """From a millisecond to nearly three hours. Anything beyond joins the bar at that end."""
    counts: dict[int, int] = {}
    for seconds, count in latencies:
        bar = min(int(log10(max(seconds / _FASTEST_SECONDS, 1)) * _BARS_PER_DECADE), _BARS - 1)
        counts[bar] = counts.get(bar, 0) + count
    tallest = max(counts.values(), default=1)
    bars = "".join(
        f"M{bar * _STEP} {_HEIGHT}v-{max(2, _HEIGHT * count // tallest)}h{_STEP - 1}V{_HEIGHT}z"
        for bar, count in counts.items()
    )
    width = _BARS * _STEP
    return Markup(
        f'<svg class="plot" viewBox="0 0 {width} {_HEIGHT}" width="{width}" height="{_HEIGHT}" role="img"'
        f' aria-label="How long {sum(counts.values())} answers took"><path d="{bars}"/></svg>'
    )
