"""Delivery latency over a run, as an SVG image."""

from math import ceil, floor, log10

from .report import Report

_WIDTH, _HEIGHT = 760, 360
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 730, 64, 312
_LINES = {"p50_ms": "#0072b2", "p99_ms": "#e69f00", "max_ms": "#999999"}


def plot(report: Report) -> str:
    """The scale is logarithmic, so that a stall does not flatten the rest."""
    points = [(point.second, point.latency) for point in report.series if point.latency]
    low = floor(log10(max(0.01, min((latency.p50_ms for _, latency in points), default=1))))
    high = max(low + 1, ceil(log10(max([0.01, *(latency.max_ms for _, latency in points)]))))

    def x(second: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * second / report.seconds, 1)

    def y(ms: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (log10(max(ms, 0.01)) - low) / (high - low), 1)

    summary = (
        f"{report.sent:,} sent, {report.acknowledged:,} acknowledged, {report.violation_count:,} violations"
    )
    shapes = [
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
        _text(_LEFT, 26, f"Delivery latency at {report.rate:,g} messages a second", 'font-size="16"'),
        _text(_LEFT, 46, summary, 'fill="#555"'),
    ]
    for ms in (10.0**power for power in range(low, high + 1)):
        shapes.append(f'<path d="M{_LEFT} {y(ms)}H{_RIGHT}" stroke="#ddd"/>')
        shapes.append(_text(_LEFT - 8, y(ms) + 4, f"{ms:,g} ms", 'text-anchor="end"'))
    for second in (report.seconds * fifth / 5 for fifth in range(6)):
        shapes.append(_text(x(second), _BOTTOM + 22, f"{second:,g} s", 'text-anchor="middle"'))
    for place, (name, colour) in reversed(list(enumerate(_LINES.items()))):
        path = " ".join(f"{x(second)},{y(getattr(latency, name))}" for second, latency in points)
        shapes.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        shapes.append(_text(_RIGHT - 120 + 45 * place, 46, name[:3], f'fill="{colour}" font-weight="bold"'))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
        ' font-family="sans-serif" font-size="12">\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _text(x: float, y: float, words: str, style: str) -> str:
    return f'<text x="{x}" y="{y}" {style}>{words}</text>'
