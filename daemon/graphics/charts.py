"""Charts as SVG, which needs no script to be seen, fits any width and prints sharp.

Labels are placed in percent, so they keep their size. The lines lie in an inner drawing that is stretched to fit.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from motiond.daemon.graphics.markup import Markup, tag
from motiond.models.arrays import Floats

COLOURS = ("#1f77b4", "#e07b00", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#d660b0", "#555", "#a5a600", "#17a5b8")
WIDTH, HEIGHT = 1_000_000, 2000  # of the inner drawing; the width leaves room to zoom in
_ROWS = {"stop": 11, "held": 23, "move": "97%"}  # so that labels of different kinds do not overprint


class Line(NamedTuple):
    name: str  # lines of one name share an entry of the legend
    x: Floats
    y: Floats  # NaN breaks the line
    colour: str = COLOURS[0]
    style: str = ""  # a class of report.css: "dashed", or for points "dots", "rings" or "spot"


class Mark(NamedTuple):
    """A moment or, with `until`, a stretch of the x axis."""

    x: float
    label: str
    style: str  # "move", "held" or "stop"
    until: float | None = None


class Axis(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, values: Sequence[Floats], least: float = 1e-3, including: Sequence[float] = ()) -> "Axis":
        """A little more than they span, and at least `least`, so that rounding errors do not fill a chart."""
        known = np.concatenate([*(each[np.isfinite(each)] for each in values), including])
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        if not low and high >= 0:
            return cls(-0.04 * max(high, least), 1.06 * max(high, least))
        margin = max(0.06 * (high - low), (least - (high - low)) / 2, 1e-9 * abs(high))
        return cls(low - margin, high + margin)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round values, and their labels."""
        rough = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        digits = max(0, -math.floor(math.log10(step) + 1e-9))
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(count * step, f"{count * step:z.{digits}f}") for count in counts]


def steps(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """For a value that holds until the next is known."""
    changes = np.flatnonzero(np.diff(y, prepend=np.nan))
    return np.append(x[changes].repeat(2)[1:], x[-1]), y[changes].repeat(2)


def chart(
    title: str,
    lines: Sequence[Line],
    x: Axis,
    y: Axis,
    x_unit: str,
    marks: Sequence[Mark] = (),
    *,
    x_labels: Sequence[tuple[float, str]] | None = None,
    zoom_group: str | None = None,
) -> Markup:
    """The charts of one `zoom_group` zoom together."""
    names = {line.name: line for line in lines if line.name}
    legend = (
        tag("span", tag("i", class_=line.style, style=f"color:{line.colour}"), name, data_line=name)
        for name, line in names.items()
    )
    paths = (_path(line, x, y) for line in lines)
    inner = tag(
        "svg",
        *(_shape(mark, x) for mark in marks),
        *paths,
        class_="data",
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
        preserveAspectRatio="none",
    )
    labels = (_label(mark, x) for mark in marks if mark.label)
    grid = _grid(x, y, x_labels or [(value, f"{text} {x_unit}") for value, text in x.ticks(8)])
    return tag(
        "figure",
        tag("figcaption", tag("b", title), *legend, tag("output")),
        tag("div", tag("svg", *grid, inner, *labels, role="img", aria_label=title), class_="plot"),
        class_="chart",
        data_zoom=zoom_group,
        data_x=f"{x.low} {x.high}",
        data_y=f"{y.low} {y.high}",
    )


def _label(mark: Mark, x: Axis) -> Markup:
    share = x.share(mark.x)
    place = {"dx": -3, "text_anchor": "end"} if mark.style == "stop" and share > 0.8 else {"dx": 3}
    return tag("text", mark.label, x=_percent(share), y=_ROWS[mark.style], class_=f"mark {mark.style}", **place)


def _grid(x: Axis, y: Axis, x_labels: Sequence[tuple[float, str]]) -> Iterator[str]:
    for value, text in y.ticks(5):
        place = _percent(1 - y.share(value))
        yield tag("line", x2="100%", y1=place, y2=place, class_="zero" * (value == 0))
        yield tag("text", text, x=-6, y=place, class_="y")
    for value, text in x_labels:
        place = _percent(x.share(value))
        yield tag("line", x1=place, x2=place, y2="100%")
        yield tag("text", text, x=place, y="100%", dy=14, class_="x")


def _shape(mark: Mark, x: Axis) -> Markup:
    left = round(x.share(mark.x) * WIDTH)
    if mark.until is None:
        return tag("path", d=f"M{left} 0v{HEIGHT}", class_=f"mark {mark.style}")
    return tag(
        "rect", x=left, width=max(round(x.share(mark.until) * WIDTH) - left, 1), height=HEIGHT, class_=mark.style
    )


def _path(line: Line, x: Axis, y: Axis) -> Markup:
    shares = np.column_stack([(line.x - x.low) / (x.high - x.low), (y.high - line.y) / (y.high - y.low)])
    points = shares.clip(-1, 2) * [WIDTH, HEIGHT]
    if line.style in ("", "dashed"):
        outline = polyline(points)
    else:  # a stroke of no length, with round caps, is a point that no stretching deforms
        outline = "".join(f"M{left:.0f} {top:.0f}h0" for left, top in points[np.isfinite(points).all(axis=1)])
    return tag("path", d=outline, stroke=line.colour, class_=line.style, data_line=line.name)


def polyline(points: Floats) -> str:
    """An SVG path through (m, 2) points, rounded to whole numbers. It breaks at each row that has a NaN."""
    parts = []
    for part in np.split(points, np.flatnonzero(~np.isfinite(points).all(axis=1))):
        if len(whole := part[np.isfinite(part).all(axis=1)].round().astype(np.int64)):
            moves = np.diff(whole, axis=0)
            level = np.flatnonzero((moves[:-1, 1] == 0) & (moves[1:, 1] == 0) & (moves[:-1, 0] * moves[1:, 0] > 0))
            moves = np.diff(np.delete(whole, level + 1, axis=0), axis=0)  # a joint at rest takes no room
            parts.append(f"M{whole[0, 0]} {whole[0, 1]}l0 0 {' '.join(map(str, moves.ravel().tolist()))}")
    return "".join(parts)


def _percent(share: float) -> str:
    return f"{100 * share:.3f}%"
