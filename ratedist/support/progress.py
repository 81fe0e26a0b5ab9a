"""A progress bar for long loops, shown only where someone is watching."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")

_DELAY = 1.0  # seconds before a bar that nobody asked for appears


def track(
    iterable: Iterable[Item],
    description: str,
    total: int | None = None,
    enabled: bool | None = None,
) -> Iterable[Item]:
    """``iterable``, with a bar on stderr: by default only on a terminal or in a notebook."""
    if not (_watched() if enabled is None else enabled):
        return iterable
    from tqdm import tqdm

    delay = 0.0 if enabled else _DELAY
    bar: Iterable[Item] = tqdm(iterable, description, total, leave=False, delay=delay)
    return bar


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
