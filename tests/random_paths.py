"""Random rasters and curves for the gun of deploy/wall_spraying, among a wall and pillars, in mm and degrees."""

import math
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.models.units import pose_from_user, pose_to_user
from tests.shared import ROOT

EXAMPLE = ROOT / "deploy/wall_spraying"
KINDS = ("wall raster", "wall curve", "round wall", "floor raster", "floor curve")


class Case(NamedTuple):
    kind: str
    poses: np.ndarray  # (m, 6)
    zones: dict
    straight: bool  # it is sent as lines
    free_spin: bool
    speed: float

    @property
    def moves(self):
        first, *between, last = self.poses.tolist()
        path = {"pose": last, "speed": self.speed, "free_spin": self.free_spin}
        if self.straight:
            return [{"pose": first}, path | {"path": "line", "through": between}]
        return [path | {"through": [first, *between]}]


def cell_with(zones=None):
    """The example's cell, or its robot among other zones on an open floor."""
    tables = tomllib.loads((EXAMPLE / "cell.toml").read_text()) | {"programs": {}}
    if zones is not None:
        tables["zones"], tables["base"]["floor_area"][2:] = zones, [[3000, 3000], [-3000, 3000]]
    with tempfile.TemporaryDirectory() as folder:
        write_cell(Path(folder, "cell.toml"), tables)
        return load_cell(Path(folder, "cell.toml"))


def gun_poses(x, y, z, azimuth, tilt=0.0):
    """(m, 6) of a gun that points along `azimuth` on the floor, and down by `tilt`."""
    x, y, z, azimuth, tilt = np.broadcast_arrays(x, y, z, azimuth, tilt)
    return pose_to_user(pose_from_user(np.column_stack([x, y, z, 0 * x, 90 + tilt, azimuth])))


def raster(length, rows, pitch):
    """The corners, along the rows and across them."""
    return np.tile([-0.5, 0.5, 0.5, -0.5], rows)[: 2 * rows] * length, np.repeat(np.arange(rows) * pitch, 2)


def random_case(seed):
    random = np.random.default_rng(seed)
    kind, uniform = KINDS[seed % len(KINDS)], random.uniform
    out, along, z, azimuth, tilt = _SHAPES[kind](random)
    facing = uniform(-180, 180) if seed % 2 else 90.0 * random.integers(-1, 3)
    turn, distance = np.exp(1j * math.radians(facing)), uniform(1200, 1900)
    places = (distance + out + 1j * (along + uniform(-500, 500))) * turn
    poses, zones = gun_poses(places.real, places.imag, z, facing + azimuth, tilt), {}
    if kind.startswith("wall"):
        point, normal = distance * turn, -turn
        zones["wall"] = {
            "shape": "plane",
            "point": [point.real, point.imag, 0],
            "normal": [normal.real, normal.imag, 0],
        }
    for number in range(random.integers(0, 4)):  # about where the base would like to be
        index, radius, behind = random.integers(len(poses) - 1), uniform(50, 250), uniform(600, 1100)
        direction = np.exp(1j * np.radians(facing + np.broadcast_to(azimuth, len(poses))[index]))
        centre = places[index] + uniform() * (places[index + 1] - places[index]) - (behind + radius) * direction
        if abs(centre) > 600 + radius:
            start, end = ([centre.real, centre.imag, height] for height in (0, 2500))
            zones[f"pillar{number}"] = {"shape": "cylinder", "start": start, "end": end, "radius": radius}
    straight = kind.endswith("raster") and uniform() < 0.5
    return Case(kind, poses, zones, straight, uniform() < 0.25, round(uniform(50, 150)))


def _wall_raster(random):
    uniform = random.uniform
    if uniform() < 0.7:
        along, z = raster(uniform(800, 3500), random.integers(2, 5), uniform(60, 150))
    else:
        z, along = raster(uniform(200, 500), random.integers(4, 13), uniform(80, 250))
    z, along = z - z.mean() + uniform(500, 720), along - along.mean()
    return 0.0, along, z, uniform(-30, 30) * (uniform() < 0.4), uniform(-15, 25) * (uniform() < 0.4)


def _wave(random, shares, size):
    """A smooth curve of three harmonics."""
    sizes, phases = random.uniform(0, size, 3) / [1, 2, 3], random.uniform(0, math.tau, 3)
    return np.sin(math.tau * shares[:, None] * [1, 2, 3] + phases) @ sizes


def _wall_curve(random):
    shares = np.linspace(0, 1, 120)
    along = random.uniform(0, 3000) * (shares - 0.5) + _wave(random, shares, 600)
    return 0.0, along, 620 + _wave(random, shares, 200), _wave(random, shares, 15), _wave(random, shares, 10)


def _round_wall(random):
    """Rows on a tank, from outside or from inside."""
    radius = random.choice([-1, 1]) * random.uniform(500, 2000)
    angles, z = raster(min(random.uniform(1000, 3000) / abs(radius), 3.5), random.integers(1, 4), 120)
    angles, z = np.concatenate([np.linspace(*ends, 25) for ends in angles.reshape(-1, 2)]), np.repeat(z[::2], 25)
    return radius * (np.cos(angles) - 1), radius * np.sin(angles), z + random.uniform(400, 650), np.degrees(angles), 0.0


def _floor_raster(random):
    along, out = raster(random.uniform(800, 3000), random.integers(2, 6), random.uniform(80, 250))
    return -out, along, random.uniform(50, 250), random.uniform(-40, 40), random.uniform(45, 80)


def _floor_curve(random):
    shares = np.linspace(0, 1, 120)
    along = random.uniform(1000, 3000) * (shares - 0.5) + _wave(random, shares, 300)
    return _wave(random, shares, 500), along, random.uniform(50, 250), _wave(random, shares, 40), random.uniform(45, 80)


_SHAPES = dict(zip(KINDS, (_wall_raster, _wall_curve, _round_wall, _floor_raster, _floor_curve), strict=True))
