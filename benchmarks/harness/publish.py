"""Put a suite's results into docs/performance.md, with a plot if it has one."""

import inspect
from pathlib import Path

from .report import number, tables
from .runner import Results
from .suite import ROOT, Suite

PAGE = ROOT / "docs/performance.md"


def publish(name: str, suite: Suite, results: Results, provenance: str) -> None:
    parts = [f"## {suite.title}", inspect.cleandoc(suite.about)]
    if suite.plot:
        picture = PAGE.with_name(f"performance-{name}.svg")
        _plot(suite, results, picture)
        parts.append(f"![{suite.metrics[0].heading} for each contender]({picture.name})")
    parts += [tables(suite, results), provenance]
    PAGE.write_text(_with_section(PAGE.read_text("utf-8"), name, "\n\n".join(parts)), "utf-8")


def _with_section(page: str, name: str, section: str) -> str:
    """Replace what stands between the suite's markers. A new suite goes at the end."""
    opening, closing = f"<!-- suite {name} -->", f"<!-- /suite {name} -->"
    if opening not in page:
        page += f"\n{opening}\n{closing}\n"
    return f"{page[: page.index(opening)]}{opening}\n{section}\n{page[page.index(closing) :]}"


def _plot(suite: Suite, results: Results, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    metric = suite.metrics[0]
    medians = {name: median for name, result in results.items() if (median := result.median(metric.key))}
    names = sorted(medians, key=medians.__getitem__, reverse=metric.better == "lower")
    notes = [suite.contenders[name].note for name in names]

    figure = Figure(figsize=(9, 0.8 + 0.32 * len(names)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [f"{name} ({note})" if note else name for name, note in zip(names, notes, strict=True)],
        [medians[name] for name in names],
        color=["#2563eb" if name.startswith("meshcore") else "#a8b0bd" for name in names],
    )
    axes.bar_label(bars, [number(medians[name]) for name in names], padding=4)
    axes.set(xlabel=f"{metric.heading} ({metric.better} is better)", xticks=[])
    axes.margins(x=0.12, y=0.01)
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    # Text as text, with no date or random ids, keeps the file small and its diffs readable.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "meshcore"}):
        figure.savefig(path, metadata={"Date": None})
