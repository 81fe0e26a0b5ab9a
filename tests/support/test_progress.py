import io
import sys
import threading

import pytest

from ratedist.support import progress
from ratedist.support.progress import shows_progress, track


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.written = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        self.written.set()
        return super().write(text)


@pytest.fixture
def open_terminal(monkeypatch):
    def opened():
        monkeypatch.setattr(progress, "_DELAY", 0.0)
        monkeypatch.setattr(progress, "_TICK", 0.01)
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    return opened


def test_one_long_step_shows_a_clock_that_ends_with_the_call(open_terminal):
    terminal, threads = open_terminal(), set(threading.enumerate())

    @shows_progress
    def proof():
        assert terminal.written.wait(30)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        proof()
    assert terminal.getvalue().startswith("\rproof: ")
    assert terminal.getvalue().endswith(" \r")
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize("wanted", [None, False])
def test_progress_false_silences_the_loops_inside(open_terminal, wanted):
    terminal = open_terminal()

    @shows_progress
    def sweep(*, progress):
        return sum(track(range(4), "inner"))

    assert sweep(progress=wanted) == 6
    assert ("inner" in terminal.getvalue()) == (wanted is None)
