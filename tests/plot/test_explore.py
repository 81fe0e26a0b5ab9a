"""The explorer page, in a real browser."""

import math
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats

import ratedist as rd

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HOSTILE = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'> $last &amp;"
SAMPLES = rd.Source(np.random.default_rng(0).gamma(3, size=40))
TABLE = np.array([[30, 4, 2], [5, 28, 4], [0, 0, 0], [2, 4, 30]])


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def explore(browser, tmp_path):
    """Open a curve's page. Any console message, or request for another file, fails the test."""
    page = browser.new_page(viewport={"width": 1024, "height": 768})
    path = tmp_path / "page.html"
    complaints, requests = [], set()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.add(request.url))

    def open_page(curve, **options):
        page.goto(rd.plot.explorer(curve, path, **options).as_uri())
        return page

    yield open_page
    page.close()
    assert complaints == []
    assert requests == {path.as_uri()}


def number(page, name):
    return float(page.inner_text(f"#{name}").replace("∞", "inf"))


def test_slider_shows_what_solve_gives(explore):
    page = explore(rd.curve(SAMPLES, "itakura-saito", betas=[30, 5, 12]))
    information = rd.bregman_information(SAMPLES, "itakura-saito")
    pictures = set()
    for position, beta in enumerate([5, 12, 30]):
        page.fill("#slider", str(position))
        solution = rd.solve(SAMPLES, "itakura-saito", beta=beta)
        assert number(page, "beta") == beta
        assert number(page, "rate") == pytest.approx(solution.rate, rel=2e-6)
        assert number(page, "distortion") == pytest.approx(solution.distortion, rel=2e-6)
        assert number(page, "bound") <= number(page, "rate")
        atoms = page.locator("figure").nth(1).locator(".shown .atoms circle")
        assert atoms.count() == len(solution.marginal)
        lost = page.evaluate("parseFloat(document.getElementById('lost').style.width)")
        assert lost == pytest.approx(100 * solution.distortion / information, abs=0.01)
        pictures.add(page.get_attribute(".shown .mixture path", "d"))
    assert len(pictures) == 3
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")


def test_keys_work_wherever_the_focus_is(explore):
    page = explore(rd.curve([0.5, 0.5], "hamming", betas=[0, 1, 2, math.inf]))
    page.click("h1")
    presses = [("End", math.inf), ("ArrowRight", math.inf), ("PageUp", 2), ("Home", 0)]
    for key, beta in [*presses, ("PageDown", 1), ("ArrowRight", 2), ("ArrowLeft", 1)]:
        page.keyboard.press(key)
        assert number(page, "beta") == beta
        assert number(page, "distortion") == pytest.approx(1 / (1 + math.exp(beta)), rel=1e-6)
    page.keyboard.press("Space")
    page.wait_for_selector("#beta:text('∞')")
    assert page.inner_text("#play") == "Play"


def test_bottleneck_page_keeps_labels_as_text(explore):
    table = pd.DataFrame(TABLE, index=[HOSTILE, "b", "empty", "d"])
    page = explore(rd.bottleneck_curve(table, betas=[3, 10]), title=HOSTILE)
    for position, beta in enumerate([3, 10]):
        page.fill("#slider", str(position))
        solution = rd.bottleneck(TABLE, beta=beta)
        assert number(page, "complexity") == pytest.approx(solution.complexity, rel=2e-6)
        assert number(page, "relevance") == pytest.approx(solution.relevance, rel=2e-6)
    assert page.inner_text("h1") == page.title() == HOSTILE
    assert HOSTILE in page.locator("svg title").all_text_contents()
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize(
    ("source", "distortion"),
    [
        ([1, 1], [[0, math.inf, 1], [math.inf, 0, 1]]),
        (rd.Source([[0, 0], [1, 0], [0, 2]]), "squared"),
        (rd.Source([[1, 0, 0], [0.2, 0.3, 0.5]]), "kl"),
        (rd.Source([1e9, 1e9 + 1, 1e9 + 3]), "squared"),
        (rd.Source([5.0]), rd.PNorm(3)),
        (rd.Source([0, 1, 7]), "i-divergence"),
        (stats.norm(), "squared"),
    ],
    ids=["matrix", "plane", "simplex", "far away", "one point", "on an edge", "density"],
)
def test_every_kind_of_source_has_a_page(explore, source, distortion):
    curve = rd.curve(source, distortion, betas=[0, 2])
    page = explore(curve)
    page.keyboard.press("End")
    assert number(page, "rate") == pytest.approx(curve.rates[-1], rel=1e-6)
    assert page.locator(".shown").count() == page.locator("figure").count() >= 2


def test_only_curves_are_explored(tmp_path):
    with pytest.raises(TypeError, match="must be a Curve or BottleneckCurve, not Solution"):
        rd.plot.explorer(rd.solve([1, 3], "hamming", beta=2), tmp_path / "page.html")
    assert not any(tmp_path.iterdir())
