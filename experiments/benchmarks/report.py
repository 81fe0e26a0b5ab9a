"""The manual's page of benchmarks, and its scaling plots."""

import os
import platform
from collections import defaultdict
from importlib import metadata
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from experiments.benchmarks.harness import Row
from ratedist.plot.style import next_line

PACKAGES = ("numpy", "scipy", "numba", "cvxpy", "scikit-learn", "dit", "embo", "sib-clustering")

INTRODUCTION = """\
# Benchmarks

This page is written by one command, run from a checkout with the `bench` extra installed.
Name topics after it to rerun only those.

```console
python -m experiments.benchmarks
```

Each row times ratedist and a peer in the same run, both on one thread, and checks both answers.
A time is the best of several runs, or of one where a run takes many seconds. The ratio is the
peer's time over ours; a target below 1 means that we may take up to that much longer. Each
workload is followed by a second one of the same kind.
"""


def machine() -> str:
    """The processor and the versions that a run used."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    installed = {found.name.lower().replace("_", "-"): found for found in metadata.distributions()}
    versions = [f"{name} {installed[name].version}" for name in PACKAGES if name in installed]
    processor = names[0] if names else platform.machine()
    software = ", ".join([f"Python {platform.python_version()}", *versions])
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}; {software}"


def table_line(row: Row) -> str:
    """One row as Markdown."""
    outcome = "met" if row.met else "**missed**" if row.correct else "**wrong answer**"
    times = (f"{t:.3g} s" if t >= 1 else f"{t * 1e3:.3g} ms" for t in (row.ours, row.theirs))
    cells = row.workload, row.peer, *times, f"{row.ratio:.3g}×", f"{row.target:.2g}×, {outcome}"
    return f"| {' | '.join(cells)} | {row.accuracy} |"


def write_page(docs: Path, topics: dict[str, tuple[str, str, list[Row]]]) -> None:
    """Write the page from each topic's summary, machine and rows."""
    parts = [INTRODUCTION]
    machines = {where for _, where, _ in topics.values()}
    if len(machines) == 1:
        parts.append(f"Measured on {min(machines)}.\n")
    for name, (summary, where, rows) in sorted(topics.items()):
        parts.append(f"## `{name}`\n\n{summary}\n")
        if len(machines) > 1:
            parts.append(f"Measured on {where}.\n")
        header = (
            "| Workload | Peer | Ours | Peer's | Ratio | Target | Accuracy |\n" + "|---" * 7 + "|"
        )
        parts.append("\n".join([header, *map(table_line, rows), ""]))
        if figure := scaling_plot(rows):
            figure.savefig(docs / "images" / f"scaling-{name}.png", dpi=110)
            parts.append(f"![Time against size for {name}](images/scaling-{name}.png)\n")
    (docs / "benchmarks.md").write_text("\n".join(parts), encoding="utf-8")


def scaling_plot(rows: list[Row]) -> Figure | None:
    """Time against size, with a panel for each series that has several sizes."""
    panels: dict[str, dict[str, dict[float, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        if row.series and row.size:
            panels[row.series]["ratedist"][row.size] = row.ours
            panels[row.series][row.peer][row.size] = row.theirs
    panels = {title: lines for title, lines in panels.items() if len(lines["ratedist"]) > 1}
    if not panels:
        return None
    columns, height = min(len(panels), 2), (len(panels) + 1) // 2
    figure = Figure((4.6 * columns, 3.9 * height), layout="constrained")
    for place, (title, lines) in enumerate(panels.items(), 1):
        ax = figure.add_subplot(height, columns, place)
        for label, times in lines.items():
            ax.loglog(*zip(*sorted(times.items()), strict=True), "o", label=label, **next_line(ax))
        sizes = sorted(lines["ratedist"])
        ax.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set(title=title, xlabel="size", ylabel="time (s)")
        ax.legend(fontsize="small", ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.2))
    return figure
