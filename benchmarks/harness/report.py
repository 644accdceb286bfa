"""Results as Markdown tables, for the terminal and the manual alike."""

from typing import Literal

from attrs import frozen

from .runner import Result, Results
from .suite import Suite, Target


@frozen
class Score:
    """How a contender did against one target."""

    target: Target
    baseline: str | None
    value: float | None
    verdict: Literal["goal reached", "goal missed", "reached", "missed", "not measured"]


def score(target: Target, suite: Suite, results: Results) -> Score:
    names = [target.contender, *target.against]
    medians = {name: results.get(name, Result()).median(target.metric) for name in names}
    measured = {name: median for name, median in medians.items() if median is not None}
    if len(measured) < len(names):  # the best of only some baselines would flatter
        return Score(target, None, None, "not measured")

    higher = suite.metric(target.metric).better == "higher"
    value, baseline = measured.pop(target.contender), None
    if measured:
        baseline = (max if higher else min)(measured, key=measured.__getitem__)
        value = value / measured[baseline] if higher else measured[baseline] / value

    def reaches(bar: float) -> bool:
        return value >= bar if higher or baseline else value <= bar

    if target.goal is not None and reaches(target.goal):
        return Score(target, baseline, value, "goal reached")
    if target.must is None:
        return Score(target, baseline, value, "goal missed")
    return Score(target, baseline, value, "reached" if reaches(target.must) else "missed")


def tables(suite: Suite, results: Results) -> str:
    parts = [_figures_table(suite, results)]
    if targets := [target for target in suite.targets if target.contender in results]:
        parts.append(_targets_table(suite, [score(target, suite, results) for target in targets]))
    return "\n\n".join(parts)


def number(value: float | None) -> str:
    """Three significant digits: runs differ by more than a fourth would say."""
    if value is None:
        return ""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def _figures_table(suite: Suite, results: Results) -> str:
    first, *others = suite.metrics
    rows = [["Contender", first.heading, "Range", *(metric.heading for metric in others), "Note"]]
    for name, result in results.items():
        values = result.values(first.key)
        spread = f"{number(min(values))} to {number(max(values))}" if len(values) > 1 else ""
        medians = [number(result.median(metric.key)) for metric in suite.metrics]
        note = f"failed: {result.failed}" if result.failed else result.skipped or suite.contenders[name].note
        rows.append([name, medians[0], spread, *medians[1:], note])
    return _markdown(rows, numeric=range(1, len(suite.metrics) + 2))


def _targets_table(suite: Suite, scores: list[Score]) -> str:
    rows = [["Contender", "Measure", "Against", "Result", "Must", "Goal", "Verdict"]]
    for each in scores:
        target = each.target
        unit = "x" if target.against else ""
        figures = [
            text + unit if text else "" for text in map(number, [each.value, target.must, target.goal])
        ]
        against = each.baseline or " or ".join(target.against)
        rows.append([target.contender, suite.metric(target.metric).heading, against, *figures, each.verdict])
    return _markdown(rows, numeric=range(3, 6))


def _markdown(rows: list[list[str]], numeric: range) -> str:
    """Pad the cells so that the source reads as a table too, and leave out empty columns."""
    columns = []
    for index, (heading, *cells) in enumerate(zip(*rows, strict=True)):
        if any(cells):
            width = max(3, len(heading), *map(len, cells))
            pad, rule = (str.rjust, ":") if index in numeric else (str.ljust, "-")
            columns.append([pad(cell, width) for cell in [heading, rule.rjust(width, "-"), *cells]])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
