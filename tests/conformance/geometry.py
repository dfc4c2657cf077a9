"""The judge's own geometry, in metres. It shares nothing with the planners or the verifier but forward kinematics."""

from typing import NamedTuple

import numpy as np


def along_polyline(points, polyline):
    """For each point, its distance from the polyline and how far along the polyline it is nearest."""
    steps = np.diff(polyline, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    offsets = points[:, None] - polyline[:-1]
    shares = ((offsets * steps).sum(axis=2) / np.maximum(lengths**2, 1e-30)).clip(0, 1)
    distances = np.linalg.norm(offsets - shares[:, :, None] * steps, axis=2)
    rows, nearest = np.arange(len(points)), distances.argmin(axis=1)
    travel = np.append(0.0, lengths.cumsum())[nearest] + shares[rows, nearest] * lengths[nearest]
    return distances[rows, nearest], travel


def passing_distance(samples, point):
    """How near to `point` the motion came on its way to each sample, which may be millimetres from the last."""
    before = np.vstack([samples[:1], samples[:-1]])
    steps, offsets = samples - before, point - before
    shares = ((offsets * steps).sum(axis=1) / np.maximum((steps**2).sum(axis=1), 1e-30)).clip(0, 1)
    sag = np.linalg.norm(np.diff(steps, axis=0, append=steps[-1:]), axis=1) / 8  # of a curve over its chord
    return np.linalg.norm(offsets - shares[:, None] * steps, axis=1) - sag


def arc(start, middle, end, count=200):
    """Points of the circle's arc from `start` through `middle` to `end`."""
    a, b = middle - start, end - start
    normal = np.cross(a, b)
    center = start + np.cross((a @ a) * b - (b @ b) * a, normal) / (2 * normal @ normal)
    x = start - center
    y = np.cross(normal / np.linalg.norm(normal), x)
    angles = np.linspace(0, np.arctan2((end - center) @ y, (end - center) @ x) % (2 * np.pi), count)[:, None]
    return center + np.cos(angles) * x + np.sin(angles) * y


def angle_between(poses, pose):
    return 2 * np.arcsin((np.linalg.norm((poses - pose)[:, :3, :3], axis=(1, 2)) / np.sqrt(8)).clip(0, 1))


class Obstacles(NamedTuple):
    """A roller that lies along y, and a floor. They apply to a ball at the tool's centre point."""

    roller: np.ndarray  # a point of its axis
    radius: float
    floor: float
    ball: float

    def clearance(self, points):
        to_roller = np.linalg.norm((points - self.roller)[:, [0, 2]], axis=1) - self.radius
        return np.minimum(to_roller, points[:, 2] - self.floor) - self.ball

    def zones(self, links):
        ends = (1000 * (self.roller + np.outer([-5, 5], [0, 1, 0]))).tolist()
        roller = {"shape": "cylinder", "start": ends[0], "end": ends[1], "radius": 1000 * self.radius}
        floor = {"shape": "plane", "point": [0, 0, 1000 * self.floor], "normal": [0, 0, 1]}
        return {"roller": roller | {"ignore": links}, "floor": floor | {"ignore": links}}
