"""Whether `tracked10` can follow a path in one pass, by trying every place and heading of its base at every station.

It shares no search with the planner. With the flippers flat, the arm lies in the upright plane through the gun, so the
base has two choices: how far behind the tool the turret stands, and the heading. The arm's joints follow in closed
form. What it finds is a proof; what lies between its grid's lines, or needs the flippers, it misses.
"""

import math
from contextlib import suppress

import numpy as np

from motiond.models import MotionError
from motiond.planners import plan_move

STEP = 0.03  # m of path
HEADING_STEP, RADIUS_STEP = math.radians(5), 0.025
TURNS = np.arange(-2, 3)  # heading steps in one step of the path
TURRET_AHEAD, SHOULDER_HEIGHT, BOOM, FOREARM = 0.05, 0.37, 0.25, 0.25  # m, with both slides drawn in
INSET = 0.003  # rad or m inside each joint's range, and m around the zones, for what lies between two stations
MAX_RATE = 12.0  # rad or m of a joint for each m of path
SAMPLE = 150  # nodes; so few often find a way, and take far less time


def has_a_way(cell, tool, poses, room):
    """From home by a joint move, and then along (m, 3, 4) poses of a gun that points along the forearm."""
    return any(_finds_a_way(cell, tool, poses, room, width) for width in (SAMPLE, None))


def _finds_a_way(cell, tool, poses, room, width):
    """With a random `width` of the places and headings at each station, or with all of them."""
    random = np.random.default_rng(0)
    robot, checker = cell.robot, cell.collisions.widened(room + INSET)
    length, edges = cell.tool(tool).pose[0, 3], np.array(robot.tracks.floor_edges())
    layers = []  # from the path's end, so that the last one holds every start that works
    for pose in poses[::-1]:
        headings, radii, parents = _reached(layers[-1][0], pose) if layers else _everywhere()
        joints = _joints(robot, length, pose, headings, radii)
        legal = ((robot.lower + INSET <= joints) & (joints <= robot.upper - INSET) | (np.arange(10) == 3)).all(axis=1)
        legal &= (joints[:, :2] @ edges[:, :2].T <= edges[:, 2] - INSET).all(axis=1)
        if layers:
            legal &= np.abs(joints - layers[-1][0][parents]).max(axis=1) <= MAX_RATE * STEP
        cells = np.rint(headings / HEADING_STEP) * 1000 + np.floor(radii / RADIUS_STEP)
        kept = np.flatnonzero(legal)[np.unique(cells[legal], return_index=True)[1]]
        kept = np.sort(random.permutation(kept)[:width])
        kept = kept[[checker.is_clear(q) for q in joints[kept]]] if len(kept) else kept
        if not len(kept):
            return False
        layers.append((joints[kept], parents[kept]))
    for node, entry in enumerate(layers[-1][0]):
        way = _way_from(layers, node)
        assert np.abs(cell.tip(tool).fk(way)[:, :3] - poses).max() < 1e-5
        if cell.collisions.widened(room).is_clear_along(way, np.zeros(way.shape)):
            with suppress(MotionError):
                if checker.is_clear_throughout(plan_move(robot, [robot.home, entry])):
                    return True
    return False


def _everywhere():
    headings, radii = np.meshgrid(np.arange(-36, 37) * HEADING_STEP, np.arange(-0.5, 1.4, RADIUS_STEP) + 1e-6)
    return headings.ravel(), radii.ravel(), np.zeros(headings.size, int)


def _reached(joints, pose):
    """For each turn there is one radius at which the base has moved along its mean heading."""
    parents = np.repeat(np.arange(len(joints)), len(TURNS))
    turns, before = np.tile(TURNS, len(joints)) * HEADING_STEP, joints[parents]
    headings = before[:, 2] + turns
    to_side = np.exp(-1j * (headings - turns / 2))
    offsets = complex(*pose[:2, 3]) - TURRET_AHEAD * np.exp(1j * headings) - before[:, 0] - 1j * before[:, 1]
    across = (np.exp(1j * _azimuth(pose)) * to_side).imag
    return headings, (offsets * to_side).imag / np.where(np.abs(across) > 1e-6, across, 1e-6), parents


def _azimuth(pose):
    return math.atan2(-pose[0, 1], pose[1, 1])  # the gun's y axis is the shoulder's


def _joints(robot, length, pose, headings, radii):
    """The forearm is out by the middle one of the lengths that reach."""
    azimuth = _azimuth(pose)
    tilt = math.atan2(-pose[2, 2], pose[0, 2] * math.cos(azimuth) + pose[1, 2] * math.sin(azimuth))
    forearms = np.linspace(0.005, 0.195, 20)
    out = radii[:, None] - (FOREARM + length + forearms) * math.cos(tilt)
    up = pose[2, 3] - SHOULDER_HEIGHT + (FOREARM + length + forearms) * math.sin(tilt)
    shoulders = np.arctan2(out, up)
    arms = np.array([shoulders, np.hypot(out, up) - BOOM, tilt - shoulders, forearms + 0 * out]).transpose(1, 2, 0)
    reaches = ((robot.lower[5:9] + INSET <= arms) & (arms <= robot.upper[5:9] - INSET)).all(axis=2)
    middles = (reaches.cumsum(axis=1) * 2 >= reaches.sum(axis=1, keepdims=True)).argmax(axis=1)
    bases = complex(*pose[:2, 3]) - radii * np.exp(1j * azimuth) - TURRET_AHEAD * np.exp(1j * headings)
    turrets, zeros = (azimuth - headings + math.pi) % math.tau - math.pi, np.zeros(len(radii))
    return np.column_stack(
        [bases.real, bases.imag, headings, zeros, turrets, arms[np.arange(len(radii)), middles], zeros]
    )


def _way_from(layers, node):
    way = []
    for joints, parents in reversed(layers):
        way.append(joints[node])
        node = parents[node]
    return np.array(way)
