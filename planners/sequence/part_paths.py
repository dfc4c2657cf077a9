"""A part's path by station, which is what blends are cut from."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from motiond.planners.cartesian.blending import curved_joint_path, straight_joint_path
from motiond.planners.cartesian.sections import BlendedPath
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.moves import AnyMove
from motiond.planners.sequence.parts import JointPart, Part, UnblendablePart
from motiond.planners.sequence.timed_paths import section_of

_SPEED_SAMPLES = np.linspace(0.0, 1.0, 17)  # shares of a joint move's duration


def paths_of(parts: Sequence[Part], context: Context) -> list[BlendedPath]:
    """Of parts that blend. Where the tool changes, the blend keeps the earlier tool within its radius."""
    paths = [path_of(part, context) for part in parts]
    for index, (before, after) in enumerate(pairwise(parts), 1):
        if (move := before.moves[-1]).tool is not after.moves[0].tool:
            paths[index] = _within_radius_for(move, paths[index])
    return paths


def _within_radius_for(move: AnyMove, following: BlendedPath) -> BlendedPath:
    """Stations measure the way of the following move's tool. That of `move` may be longer."""
    first, *others = following.sections
    stations = _SPEED_SAMPLES * min(move.blend_radius, first.length / 2)
    places = move.tool.tip.fk(following.path.sample(stations)[0])[:, :3, 3]
    rate = float(np.linalg.norm(np.diff(places, axis=0), axis=1).max() / stations[1])
    cut = min(first.max_blend[0], move.blend_radius / max(rate, 1.0))
    return BlendedPath(following.path, [first._replace(max_blend=(cut, first.max_blend[1])), *others])


def path_of(part: Part, context: Context) -> BlendedPath:
    assert not isinstance(part, UnblendablePart)  # which is alone in its group
    return part.path or _of_joint_move(part, context)


def _of_joint_move(part: Part, context: Context) -> BlendedPath:
    assert isinstance(part, JointPart)
    move, alone = part.leg.move, part.leg.motion
    if part.is_straight:
        path = straight_joint_path(move.tool.tip, alone.start, alone.end)
        stations_per_rad = path.duration / math.dist(alone.start, alone.end)
    else:
        path, stations_per_rad = curved_joint_path(move.tool.tip, alone)
    section = section_of(move, path, context)
    if context.timing.prefer != "time" or context.caution.speed_share < 1:  # no faster than it would be alone
        speeds = np.linalg.norm(alone.sample(_SPEED_SAMPLES * alone.duration)[1], axis=1)
        section = section._replace(max_station_speed=stations_per_rad * speeds.max())
    return BlendedPath(path, [section])
