"""Scenes as SVG. Text only ever enters through ElementTree, which escapes it."""

import math
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from matplotlib.ticker import MaxNLocator

from ratedist.plot.scene import Grid, HeatMap, Limits, Mark, Panel
from ratedist.support.arrays import Floats

_WIDTH, _HEIGHT = 520, 380
_LEFT, _RIGHT, _TOP, _BOTTOM = 84, 500, 10, 320
_LARGEST_RADIUS, _SMALLEST_RADIUS = 20.0, 3.0
_MOST_COLUMN_NAMES = 11
_LONGEST_NAME = 9  # characters that fit in the margin; the whole name is a tooltip


def figure(scene: Panel | HeatMap) -> str:
    """A ``<figure>`` in which the group of class ``frame`` number i shows solution i."""
    root = Element("figure")
    SubElement(root, "figcaption").text = scene.title
    view = {"viewBox": f"0 0 {_WIDTH} {_HEIGHT}", "role": "img", "aria-label": scene.title}
    svg = SubElement(root, "svg", view)
    key = SubElement(root, "ul", {"class": "key"})
    if isinstance(scene, HeatMap):
        _labels(svg, scene.x_label, scene.y_label)
        SubElement(key, "li").text = "white is 0, black is 1"
        if not all(grid.is_whole for grid in scene.frames):
            SubElement(key, "li").text = "likeliest rows and columns only"
        for grid in scene.frames:
            _cells(_add(svg, "g", "frame"), grid)
    else:
        _panel(svg, scene)
        _key(key, scene)
    return tostring(root, encoding="unicode", method="html")


@dataclass(frozen=True)
class _Scale:
    limits: Limits
    pixels: Limits

    def __call__(self, values: Floats) -> Floats:
        (low, high), (start, end) = self.limits, self.pixels
        with np.errstate(over="ignore"):  # browsers drop a path with a huge coordinate
            shares: Floats = np.clip((values - low) / (high - low), -100, 100)
        return start + (end - start) * shares

    def ticks(self, *, whole: bool = False) -> tuple[list[tuple[str, float]], str]:
        """Short labels with their places, and what the axis label must add to explain them."""
        locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1 if whole else 2)
        low, high = self.limits
        values = np.array([tick for tick in locator.tick_values(low, high) if low <= tick <= high])
        offset = values[0] if abs(low) > 1e3 * (high - low) else 0.0
        power = math.floor(math.log10(max(abs(low - offset), abs(high - offset))))
        unit = 1.0 if -2 < power < 4 else 10.0**power
        labels = (f"{round((value - offset) / unit, 6):g}" for value in values)
        note = f" {'−' if offset > 0 else '+'} {abs(offset):.15g}" if offset else ""
        note += "" if unit == 1 else f", unit {unit:g}"
        return list(zip(labels, self(values), strict=True)), note


def _labels(svg: Element, x_label: str, y_label: str) -> None:
    _text(svg, x_label, (_LEFT + _RIGHT) / 2, _HEIGHT - 8, "label")
    _text(svg, y_label, -(_TOP + _BOTTOM) / 2, 16, "label").set("transform", "rotate(-90)")


def _panel(svg: Element, panel: Panel) -> None:
    across = _Scale(panel.x_limits, (_LEFT, _RIGHT))
    up = _Scale(panel.y_limits, (_BOTTOM, _TOP))
    _add(svg, "path", "axis", d=f"M{_LEFT},{_TOP}V{_BOTTOM}H{_RIGHT}")
    (x_ticks, x_note), (y_ticks, y_note) = across.ticks(whole=panel.counts_letters), up.ticks()
    _labels(svg, panel.x_label + x_note, panel.y_label + y_note)
    for label, x in x_ticks:
        _add(svg, "path", "axis", d=f"M{x:.1f},{_BOTTOM}v6")
        _text(svg, label, x, _BOTTOM + 24, "tick")
    for label, y in y_ticks:
        _add(svg, "path", "axis", d=f"M{_LEFT},{y:.1f}h-6")
        _text(svg, label, _LEFT - 10, y + 5, "tick side")
    # A nested <svg> clips what leaves the axes.
    box = {"x": _LEFT, "y": _TOP, "width": _RIGHT - _LEFT, "height": _BOTTOM - _TOP}
    inside = _add(svg, "svg", "inside", viewBox=" ".join(map(str, box.values())), **box)
    for mark in panel.fixed:
        _mark(inside, mark, across, up)
    for marks in panel.frames:
        frame = _add(inside, "g", "frame")
        for mark in marks:
            _mark(frame, mark, across, up)


def _mark(parent: Element, mark: Mark, across: _Scale, up: _Scale) -> None:
    x, y = across(mark.x), up(mark.y)
    group = _add(parent, "g", f"{mark.shape} {mark.role}")
    if mark.shape == "discs":
        weights = np.zeros(len(x)) if mark.weights is None else mark.weights
        radii = _SMALLEST_RADIUS + (_LARGEST_RADIUS - _SMALLEST_RADIUS) * np.sqrt(weights)
        for cx, cy, radius in zip(x, y, radii, strict=True):
            SubElement(group, "circle", cx=f"{cx:.1f}", cy=f"{cy:.1f}", r=f"{radius:.1f}")
    elif mark.shape == "stems":
        floor = float(up(np.zeros(1))[0])
        stems = (f"M{a:.1f},{floor:.1f}V{b:.1f}" for a, b in zip(x, y, strict=True))
        SubElement(group, "path", d="".join(stems))
    else:
        SubElement(group, "path", d=_outline(x, y))
    for name, a, b in zip(mark.names, x, y, strict=False):
        _name(parent, name, a, b - 12, "tick")


def _outline(x: Floats, y: Floats) -> str:
    drawn = ~(np.isnan(x) | np.isnan(y))
    verbs = np.where(np.r_[False, drawn][:-1], "L", "M")
    points = zip(verbs[drawn].tolist(), x[drawn].tolist(), y[drawn].tolist(), strict=True)
    return "".join(f"{verb}{a:.1f},{b:.1f}" for verb, a, b in points)


def _cells(frame: Element, grid: Grid) -> None:
    height, width = (_BOTTOM - _TOP) / len(grid.rows), (_RIGHT - _LEFT) / len(grid.columns)
    size = {"width": f"{width:.1f}", "height": f"{height:.1f}"}
    for i, j in np.argwhere(grid.values >= 0.005):
        corner = {"x": f"{_LEFT + j * width:.1f}", "y": f"{_TOP + i * height:.1f}"}
        SubElement(frame, "rect", size | corner, opacity=f"{grid.values[i, j]:.2f}")
    _add(frame, "path", "axis", d=f"M{_LEFT},{_TOP}V{_BOTTOM}H{_RIGHT}V{_TOP}Z")
    for i, name in enumerate(grid.rows):
        _name(frame, name, _LEFT - 4, _TOP + (i + 0.5) * height + 4, "name side")
    for j in range(0, len(grid.columns), 1 + len(grid.columns) // _MOST_COLUMN_NAMES):
        _name(frame, grid.columns[j], _LEFT + (j + 0.5) * width, _BOTTOM + 18, "name")


def _key(key: Element, panel: Panel) -> None:
    marks = [*panel.fixed, *(mark for frame in panel.frames for mark in frame)]
    for label, mark in {mark.label: mark for mark in marks if mark.label}.items():
        swatch = _add(SubElement(key, "li"), "svg", "swatch", viewBox="0 0 30 14")
        group = _add(swatch, "g", f"{mark.shape} {mark.role}")
        if mark.shape == "discs":
            SubElement(group, "circle", cx="15", cy="7", r="5")
        else:
            outlines = {"line": "M0,7H30", "area": "M4,1H26V13H4Z", "stems": "M15,0V14"}
            SubElement(group, "path", d=outlines[mark.shape])
        swatch.tail = label


def _name(parent: Element, name: str, x: float, y: float, kind: str) -> None:
    short = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
    SubElement(_text(parent, short, x, y, kind), "title").text = name


def _text(parent: Element, text: str, x: float, y: float, kind: str) -> Element:
    element = _add(parent, "text", kind, x=f"{x:.1f}", y=f"{y:.1f}")
    element.text = text
    return element


def _add(parent: Element, tag: str, kind: str, /, **attributes: object) -> Element:
    return SubElement(parent, tag, {"class": kind} | {k: str(v) for k, v in attributes.items()})
