"""Hard codes as points above a rate–distortion curve."""

from collections.abc import Iterable

from matplotlib.axes import Axes

from ratedist.coding.quantiser import Quantiser
from ratedist.plot.curves import labelled
from ratedist.plot.style import MARKERS, legend, next_line, plain, require


def quantisers(
    quantisers: Quantiser | Iterable[Quantiser],
    *,
    ax: Axes | None = None,
    label: str | None = None,
    fixed_rate: bool = False,
) -> Axes:
    """Mark each quantiser's distortion and rate, usually on the axes of its source's curve.

    The rate is the entropy of the levels, or with ``fixed_rate`` the logarithm of their number.
    """
    shown = [quantisers] if isinstance(quantisers, Quantiser) else list(quantisers)
    for quantiser in shown:
        require(quantiser, "each of quantisers", Quantiser)
    if len({(quantiser.unit, quantiser.divergence) for quantiser in shown}) != 1:
        raise ValueError("quantisers must be one or more, all with the same unit and divergence")
    ax = labelled(ax, f"distortion D ({shown[0].divergence.name})", f"rate R ({shown[0].unit})")
    ax.plot(
        [quantiser.distortion for quantiser in shown],
        [quantiser.fixed_rate if fixed_rate else quantiser.rate for quantiser in shown],
        linestyle="none",
        marker=MARKERS[len(ax.lines) % len(MARKERS)],
        markerfacecolor="none",
        color=next_line(ax)["color"],
        label=plain(
            label or ("fixed-rate quantisers" if fixed_rate else "entropy-coded quantisers")
        ),
    )
    legend(ax)
    return ax
