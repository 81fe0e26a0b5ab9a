"""What all figures share: their size, styles that survive greyscale, and literal labels."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from ratedist.support.arrays import Floats, Integers

# From Okabe and Ito's palette for colour-blind readers; dashes and markers carry the same
# distinction on paper.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00")
DASHES = ("-", (0, (5, 2)), (0, (6, 2, 1, 2)), (0, (1, 1.5)), (0, (9, 3)), (0, (4, 2, 1, 2, 1, 2)))
MARKERS = ("o", "s", "^", "D", "v", "P")
GUIDE = "0.4"  # bounds and other reference lines
SHADE = "0.86"  # filled regions and histograms

_PANEL_INCHES = (5.2, 3.7)
_SERIES = "ratedist-series"


def axes(ax: Axes | None) -> Axes:
    """``ax`` itself, or the axes of a new figure."""
    if ax is None:
        return panels(1)[1][0]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def panels(count: int) -> tuple[Figure, list[Axes]]:
    """A new figure with ``count`` panels side by side."""
    width, height = _PANEL_INCHES
    size = (width if count == 1 else 0.85 * width * count, height)
    figure, grid = plt.subplots(1, count, figsize=size, layout="constrained", squeeze=False)
    for ax in grid[0]:
        ax.spines[["top", "right"]].set_visible(False)
        ax.locator_params(axis="x", nbins=7)  # more numbers, or longer ones, would touch
        ax.ticklabel_format(axis="x", scilimits=(-3, 5))
    return figure, list(grid[0])


def next_line(ax: Axes) -> dict[str, Any]:
    """Keywords for ``ax.plot`` in a colour and dash that no earlier series on ``ax`` took."""
    index = sum(str(line.get_gid()).startswith(_SERIES) for line in ax.lines)
    return {
        "color": COLOURS[index % len(COLOURS)],
        # The dashes slip by one on each round of the colours, so that pairs do not repeat.
        "linestyle": DASHES[(index + index // len(COLOURS)) % len(DASHES)],
        "linewidth": 1.8,
        "gid": f"{_SERIES}-{index}",
    }


def log_x(ax: Axes, values: Floats | Integers) -> None:
    """A logarithmic x axis for positive ``values``, with labels short enough not to collide."""
    ax.set_xscale("log")
    if values.max() < 1000 * values.min():
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())


def plain(text: object) -> str:
    """A user's label, escaped so that matplotlib shows it as written."""
    escaped = str(text).replace("$", r"\$")
    # A legend skips labels that start with an underscore; a zero-width space keeps them.
    return "\u200b" + escaped if escaped.startswith("_") else escaped


def legend(ax: Axes, **options: Any) -> None:
    """Draw the legend, if anything is labelled, with each label once."""
    handles, labels = ax.get_legend_handles_labels()
    entries: dict[str, Any] = {}
    for label, handle in zip(labels, handles, strict=True):
        entries.pop(label, None)  # markers that several curves share then follow all of them
        entries[label] = handle
    if entries:
        ax.legend(entries.values(), entries, **{"frameon": False, "fontsize": "small", **options})


def disc_areas(weights: Floats) -> Floats:
    """Marker areas for probabilities; the least likely atom is still visible."""
    return 8 + 220 * weights


def require(value: object, name: str, *kinds: type) -> None:
    """Raise a TypeError unless ``value`` is the kind of result that a figure draws."""
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"{name} must be a {wanted}, not {type(value).__name__}")
