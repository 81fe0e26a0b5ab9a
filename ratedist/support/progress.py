"""Progress of long calls, shown only where someone is watching."""

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar
from weakref import WeakSet

Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")

_DELAY = 1.0  # seconds before a bar that nobody asked for appears
_TICK = 0.25


class _Call:
    """The outermost call that shows progress, and the bars of the loops inside it."""

    def __init__(self, name: str, shown: bool) -> None:
        self.name, self.shown = name, shown
        self.bars: WeakSet[Any] = WeakSet()
        self.lock, self.ended = threading.Lock(), threading.Event()

    def tick(self) -> None:
        """Keep the outermost bar's clock running through long steps, or else show a plain one."""
        began, text = time.monotonic(), ""
        self.ended.wait(_DELAY)
        while not self.ended.wait(_TICK):
            with self.lock:
                bars = [bar for bar in self.bars if not bar.disable]
            outermost = min(bars, key=lambda bar: bar.start_t, default=None)
            if outermost is not None and outermost.format_dict["elapsed"] > outermost.delay:
                outermost.update(0)
            else:
                text = f"{self.name}: {time.monotonic() - began:.0f} s"
                print(f"\r{text}", end="", file=sys.stderr, flush=True)
        if text:
            print("\r" + " " * len(text), end="\r", file=sys.stderr, flush=True)


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


def shows_progress(function: Callable[Arguments, Item]) -> Callable[Arguments, Item]:
    """Give an entry point a running clock. A keyword ``progress=False`` silences all inside it."""

    @functools.wraps(function)
    def watched(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Item:
        if _call.get() is not None or not _watched():
            return function(*args, **kwargs)
        with _running(_Call(function.__name__, kwargs.get("progress") is not False)):
            return function(*args, **kwargs)

    return watched


@contextmanager
def _running(call: _Call) -> Iterator[None]:
    clock, token = threading.Thread(target=call.tick, daemon=True), _call.set(call)
    try:
        if call.shown:
            clock.start()
        yield
    finally:
        _call.reset(token)
        call.ended.set()
        if clock.is_alive():
            clock.join()


def track(
    iterable: Iterable[Item],
    description: str,
    total: int | None = None,
    enabled: bool | None = None,
) -> Iterable[Item]:
    """``iterable``, with a bar on stderr: by default only on a terminal or in a notebook."""
    call = _call.get()
    if enabled is False or not (enabled or (call.shown if call else _watched())):
        return iterable
    from tqdm import tqdm

    delay = 0.0 if enabled else _DELAY
    bar: Iterable[Item] = tqdm(iterable, description, total, leave=False, delay=delay, miniters=0)
    if call:
        with call.lock:
            call.bars.add(bar)
    return bar


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
