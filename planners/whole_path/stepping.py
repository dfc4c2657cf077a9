"""The kernel of the search: takes many joints one step along the path, each in several ways."""

import math
from typing import NamedTuple

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_array, stack_floats
from motiond.models.robot.chain import ChainRecord
from motiond.models.robot.kinematics import geometric_jacobian
from motiond.models.robot.tracks import PX, PY, YAW
from motiond.planners.cartesian.redundancy import add_least_norm, drive_along, tool_error, without_spin

_MISS, _TURN_LENGTH = 1.5e-3, 0.3  # m by which the tool may miss a station, and m that a rad counts for
_MAX_CORRECTIONS = 4
_MAX_CHANGE = 0.7  # rad or m of a joint from one station to the next; more would be another branch
_RETREAT = 0.25  # of its depth into its comfort margin, that a joint makes good at each station
_WEIGHT_AT_LIMIT = 0.02


class Mover(NamedTuple):
    """The robot, for the kernel. The arrays are (n,), and px stands for driving ahead if it `drives`.

    Attributes:
        comfort: how far from `lower` and `upper` each joint had better stay.
        mobility: how readily it follows the tool; 0 holds it.
        weights: the root of what its motion costs.
    """

    chain: ChainRecord
    drives: bool
    free_spin: bool
    lower: Floats
    upper: Floats
    comfort: Floats
    mobility: Floats
    weights: Floats


@kernel
def advance(
    mover: Mover, poses: Floats, lengths: Floats, nodes: Floats, nudges: Floats, ways: Floats, costs: Floats
) -> None:
    """From each of (k, n) `nodes`, pass (s, 3, 4) poses at (s,) distances, under each of (p, n) `nudges` for each m.

    Writes the joints into `ways` (k p, s, n), and into `costs` (k p,) what each way costs: infinity if it fails.
    """
    n = nodes.shape[1]
    q, change, weights = stack_array(0.0, (n,)), stack_array(0.0, (n,)), stack_array(0.0, (n,))
    pose, jacobian, error = stack_floats(3, 4), stack_floats(6, n), stack_array(0.0, (6,))
    for way in range(len(ways)):
        before, nudge = nodes[way // len(nudges)], nudges[way % len(nudges)]
        for joint in range(n):
            q[joint] = before[joint]
        station, corrections, cost = 0, -1, 0.0  # at -1 the tool is still at the station before
        while True:
            geometric_jacobian(mover.chain[0], q, pose, jacobian)
            if corrections >= 0 and _miss(pose, poses[station], mover.free_spin, error) <= _MISS * _MISS:
                cost += _cost(mover, before, q, lengths[station])
                before = ways[way, station]
                for joint in range(n):
                    before[joint] = q[joint]
                station, corrections = station + 1, -1
                if station == len(poses) or cost == math.inf:
                    break
            elif corrections == _MAX_CORRECTIONS:
                cost = math.inf
                break
            _miss(pose, poses[station], mover.free_spin, error)
            for joint in range(n):
                depth = _depth(mover, joint, q[joint])
                weights[joint] = mover.mobility[joint] ** 2 * max(1.0 - abs(depth), _WEIGHT_AT_LIMIT)
                change[joint] = 0.0
                if corrections < 0 and weights[joint] > 0.0:
                    change[joint] = nudge[joint] * lengths[station] - _RETREAT * depth * mover.comfort[joint]
                elif abs(depth) > 0.999:
                    weights[joint] = 0.0
            if mover.drives:
                drive_along(q[YAW] + 0.5 * change[YAW], jacobian)
            if mover.free_spin:
                without_spin(pose, jacobian, error)
            add_least_norm(jacobian, weights, error, change)
            _move(mover, change, q)
            corrections += 1
        costs[way] = cost


@subkernel
def _miss(pose: Floats, target: Floats, free_spin: bool, error: Floats) -> float:
    """Write the twist to the target into `error`, and return the square of its length [m]."""
    tool_error(pose, target, free_spin, error)
    squared = 0.0
    for row in range(3):
        squared += error[row] * error[row] + (_TURN_LENGTH * error[3 + row]) ** 2
    return squared


@subkernel
def _depth(mover: Mover, joint: int, value: float) -> float:
    """Into the joint's comfort margin: from -1 at its lower limit, through 0 in most of its range, to 1."""
    if mover.drives and joint < YAW:
        return 0.0
    comfort = mover.comfort[joint]
    return float(
        max(1.0 - (mover.upper[joint] - value) / comfort, 0.0) - max(1.0 - (value - mover.lower[joint]) / comfort, 0.0)
    )


@subkernel
def _move(mover: Mover, change: Floats, q: Floats) -> None:
    longest = _MAX_CHANGE
    for joint in range(len(q)):
        longest = max(longest, abs(change[joint]))
    share = _MAX_CHANGE / longest
    if mover.drives:
        heading = q[YAW] + 0.5 * share * change[YAW]
        q[PX] += share * change[PX] * math.cos(heading)
        q[PY] += share * change[PX] * math.sin(heading)
    for joint in range(YAW if mover.drives else 0, len(q)):
        q[joint] = min(max(q[joint] + share * change[joint], mover.lower[joint]), mover.upper[joint])


@subkernel
def _cost(mover: Mover, before: Floats, q: Floats, length: float) -> float:
    cost = 0.0
    for joint in range(len(q)):
        change = q[joint] - before[joint]
        if not abs(change) <= _MAX_CHANGE:
            return math.inf
        if mover.mobility[joint] > 0.0 or joint == PY:
            cost += (change * mover.weights[joint]) ** 2 / length + 0.25 * length * _depth(mover, joint, q[joint]) ** 2
    return cost
