"""What the benchmarks share: a row of the table, and fair timing.

A topic is a module of this package with a list ``WORKLOADS``. Each workload takes a variant
and yields rows: 0 is the listed input, and any other number seeds a fresh one of the same kind.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    """One comparison. Rows of one ``series`` that have a ``size`` are drawn as a scaling plot."""

    workload: str
    peer: str
    ours: float  # seconds
    theirs: float  # seconds
    target: float  # the least theirs / ours that meets the aim; below 1 for "within so many times"
    accuracy: str  # what was checked, on both sides
    correct: bool  # whether our answer passed that check
    series: str | None = None
    size: float | None = None

    @property
    def ratio(self) -> float:
        """How many times faster we are."""
        return self.theirs / self.ours

    @property
    def met(self) -> bool:
        """Whether the answer was right and fast enough."""
        return self.correct and self.ratio >= self.target


def best_of(run: Callable[[], T], repeats: int = 5, budget: float = 5.0) -> tuple[float, T]:
    """The least wall time of ``run`` on one thread, and its result.

    Repeats stop once ``budget`` seconds are spent, so a slow run is timed once.
    """
    times: list[float] = []
    with threadpool_limits(1):
        while True:
            began = time.perf_counter()
            result = run()
            times.append(time.perf_counter() - began)
            if len(times) == repeats or sum(times) > budget:
                return min(times), result


def method_rows(
    name: str, job: str, ours: Any, peer: Any, X: Any, methods: Mapping[str, Callable[[Any], Any]]
) -> Iterator[Row]:
    """Methods of two fitted estimators, each with what turns the peer's answer into our terms."""
    for method, convert in methods.items():
        (our_time, answer), (peer_time, theirs) = (
            best_of(partial(getattr(model, method), X), repeats=20, budget=2)
            for model in (ours, peer)
        )
        agreeing = float(np.isclose(answer, convert(theirs), rtol=1e-6, atol=1e-9).mean())
        yield Row(
            f"{name} {method}, {job}",
            type(peer).__name__,
            our_time,
            peer_time,
            2,
            f"{agreeing:.2%} of the values agree to six digits",
            agreeing > 0.999,
        )
