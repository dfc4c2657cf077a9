"""Paths, zones and the robot as flat SVG drawings, to scale, from a given direction. Lengths are in mm."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from motiond.daemon.graphics.charts import Axis, polyline
from motiond.daemon.graphics.markup import Markup, tag
from motiond.daemon.graphics.scene import RobotDrawing, Solid
from motiond.models.arrays import Floats

SIZE = np.array([4000.0, 2800.0])
FILLED = 0.8  # of the drawing, by what it is fitted to
LEAST_EXTENT = 1.0  # mm

# The rows are the directions that point right and up in the drawing.
FROM_ABOVE = np.array([[1.0, 0, 0], [0, 1, 0]])
ALONG_Y = np.array([[1.0, 0, 0], [0, 0, 1]])
ALONG_X = np.array([[0.0, 1, 0], [0, 0, 1]])
_TURN, _TILT = np.radians([35.0, 25.0])
OBLIQUE = np.array(
    [
        [np.cos(_TURN), np.sin(_TURN), 0.0],
        [-np.sin(_TURN) * np.sin(_TILT), np.cos(_TURN) * np.sin(_TILT), np.cos(_TILT)],
    ]
)


class ToolPaths(NamedTuple):
    commanded: Floats  # (m, 3)
    measured: Floats  # a row of NaN breaks it


class _Projection:
    def __init__(self, directions: Floats, fitted: Floats) -> None:
        flat = fitted[np.isfinite(fitted).all(axis=1)] @ directions.T
        self.directions, self._centre = directions, (flat.min(axis=0) + flat.max(axis=0)) / 2
        self.scale = FILLED * float((SIZE / np.maximum(np.ptp(flat, axis=0), LEAST_EXTENT)).min())

    def __call__(self, points: object) -> Floats:
        flat: Floats = (np.asarray(points) @ self.directions.T - self._centre) * self.scale * [1, -1] + SIZE / 2
        return flat


def view(
    title: str, directions: Floats, paths: ToolPaths, zones: Sequence[Solid], robot: RobotDrawing | None = None
) -> Markup:
    """It is fitted to the paths and the robot. A zone that reaches further is cut off rather than shrinking them."""
    project = _Projection(directions, np.vstack([*paths, *(_extremes(robot) if robot else ())]))
    start, end = project(paths.commanded[[0, -1]]).round().tolist()
    drawing = tag(
        "svg",
        *(part for zone in zones for part in _zone(zone, project)),
        *(_robot(robot, project) if robot else ()),
        tag("path", d=polyline(project(paths.commanded)), class_="commanded"),
        tag("path", d=polyline(project(paths.measured)), class_="measured"),
        tag("circle", cx=end[0], cy=end[1], r=40, class_="end"),
        tag("circle", cx=start[0], cy=start[1], r=55, class_="start"),
        *_axes(directions),
        *_scale_bar(project.scale),
        viewBox=f"0 0 {SIZE[0]:g} {SIZE[1]:g}",
        role="img",
        aria_label=title,
    )
    return tag("figure", tag("figcaption", tag("b", title)), drawing, class_="view")


def _extremes(robot: RobotDrawing) -> Iterator[Floats]:
    yield np.array(robot.skeleton)
    for solid in robot.capsules:
        if not solid.obstacle:
            yield from (np.add(solid.points, [0.0, 0.0, side * solid.radius]) for side in (-1, 1))


def _zone(zone: Solid, project: _Projection) -> Iterator[str]:
    yield _solid(zone, project, "zone" + " keep-in" * zone.keep_in + " faint" * zone.faint)
    corners = project(zone.points)
    low, high = np.maximum(corners.min(axis=0), 0), np.minimum(corners.max(axis=0), SIZE)
    if not zone.faint and (high - low > 150).all():
        left, top = ((low + high) / 2).round().tolist()
        yield tag("text", zone.name, x=left, y=top, class_="name")


def _robot(robot: RobotDrawing, project: _Projection) -> Iterator[str]:
    yield tag("g", *(_solid(solid, project, "obstacle" * solid.obstacle) for solid in robot.capsules), class_="robot")
    yield tag("path", d=polyline(project(robot.skeleton)), class_="skeleton")


def _solid(solid: Solid, project: _Projection, style: str) -> Markup:
    points = project(solid.points)
    if len(points) == 2:  # from any side, a capsule looks like a thick line with round ends
        width = round(2 * solid.radius * project.scale)
        return tag(
            "path", tag("title", solid.name), d=polyline(points), style=f"--width:{width}", class_=f"capsule {style}"
        )
    lower, upper = points[::2], points[1::2]
    sides = np.stack([lower, upper, np.roll(upper, -1, axis=0), np.roll(lower, -1, axis=0)], axis=1)
    outline = "".join(f"{polyline(_clockwise(face))}z" for face in (lower, upper, *sides))
    return tag("path", tag("title", solid.name), d=outline, class_=style)


def _clockwise(face: Floats) -> Floats:
    """Faces that wind the same way fill their union evenly."""
    following = np.roll(face, -1, axis=0)
    return face if (face[:, 0] * following[:, 1] - face[:, 1] * following[:, 0]).sum() >= 0 else face[::-1]


def _axes(directions: Floats) -> Iterator[str]:
    origin = np.array([130.0, SIZE[1] - 190])
    for name, direction in zip("xyz", directions.T * [1, -1], strict=True):
        if direction.any():
            left, top = (origin + (240 + 90 / np.hypot(*direction)) * direction).round().tolist()
            yield tag("path", d=polyline(np.array([origin, origin + 240 * direction])), class_="ruler")
            yield tag("text", name, x=left, y=top)


def _scale_bar(scale: float) -> Iterator[str]:
    millimetres, label = Axis(0.0, SIZE[0] / scale).ticks(10)[1]
    right, top, length = SIZE[0] - 200, SIZE[1] - 90, round(millimetres * scale)
    yield tag("path", d=f"M{right:g} {top - 40:g}v40h{-length}v-40", class_="ruler")
    yield tag("text", f"{label} mm", x=right - length / 2, y=top - 120)
