"""Motion through any number of waypoints: cubic ends and quintics between, with continuous acceleration.

The route fixes where the joints go, and paces how fast. The form's shapes are blends of the fastest paces with
gentler ones. Measuring a shape costs as much as the route is long, so the blends lie on a lattice and each is
measured once; the two genes are the lattice's coordinates.
"""

import math
from collections.abc import Sequence

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.jit import kernel, subkernel
from motiond.models.trajectory import Trajectory
from motiond.planners.ik.lanes import WIDTH, load, spread, sqrt
from motiond.planners.trajectories import peaks
from motiond.planners.trajectories.form import ROUNDING, TABLE, Form, shortest_time, stretched
from motiond.planners.trajectories.pace import Pacer, W, X
from motiond.planners.trajectories.request import MIN_DURATION, Request
from motiond.planners.trajectories.route import BEND, CEILING, FLOOR, POSITION, SLOPE, STEP, lay_route


class Path(Form):
    """At first the form holds the fastest shape alone; `soften` adds the others."""

    kind = TABLE

    def __init__(self, request: Request, corridor: Floats) -> None:
        self._goal = request.points[-1]
        self._route = lay_route(request.points, corridor, request.slowness)
        self._pacer = Pacer(self._route, request.slowness)
        pieces, joints = len(self._route.lengths), request.robot.dof
        self._slowness = np.zeros((3, peaks.padded(joints)))
        self._slowness[:, :joints] = request.slowness
        self._lengths, self._unit = np.empty(pieces), np.zeros((6, pieces, peaks.padded(joints)))
        self._paces = [self._pacer.fastest()]
        self.data, self.genes = np.ones((1, 5)), np.zeros((3, 2))
        _measure(*self._shape(0), self._slowness, self.data[0])
        self.fastest = float(self.data[0, 0])

    def soften(self, stretches: Sequence[float], smoothnesses: Sequence[float], blends: int) -> None:
        """For each smoothness, add a row of shapes that leads from the fastest to the gentlest at each stretch."""
        fastest, width = self._paces[0], 1 + blends * len(stretches)
        self._paces = []
        for smoothness in smoothnesses:
            self._paces.append(fastest)
            for stretch in stretches:
                quicker, gentler = self._paces[-1], self._pacer.gentlest(fastest, stretch, smoothness)
                self._paces += [quicker + (gentler - quicker) * (blend / blends) for blend in range(1, blends + 1)]
        self.data = self.data[:1].repeat(len(self._paces), axis=0)
        self.data[:, 4] = width
        for row in range(len(self._paces)):
            if row % width:
                _measure(*self._shape(row), self._slowness, self.data[row])
        self.genes = np.array([[-0.4, -0.4], [0.0, 0.0], [width - 0.6, len(smoothnesses) - 0.6]])

    def waypoint_lengths(self) -> Floats:
        """The time [s] from each waypoint to the next in the fastest shape."""
        return np.add.reduceat(self._shape(0)[0], self._route.firsts)

    def trajectory(self, genes: Floats, duration: float) -> Trajectory:
        row = round(genes[0]) + round(self.data[0, 4]) * round(genes[1])
        lengths, unit = self._shape(row)
        return stretched(lengths, unit[:, :, : len(self._goal)].transpose(1, 2, 0).copy(), self._goal, duration)

    def _shape(self, row: int) -> tuple[Floats, Floats]:
        _build(self._route.lengths, self._route.nodes, self._pacer.weights, self._paces[row], self._lengths, self._unit)
        return self._lengths, self._unit


@subkernel
def _speed(weights: Floats, paces: Floats, node: int) -> tuple[float, float]:
    """ds/dt and d²s/dt² where piece `node` starts."""
    x = w = 0.0
    if 0 < node < len(weights):
        for index in range(3):
            x += weights[node, 0, X, index] * paces[node + index]
            w += weights[node, 0, W, index] * paces[node + index]
    return math.sqrt(x), w


@subkernel
def _fitting(velocity: float, acceleration: float, h: float, below: float, above: float) -> float:
    """The share of a knot's rates that keeps its control points on one side (h < 0 before it) in the corridor."""
    near = 0.2 * h * velocity
    far = 2.0 * near + 0.05 * h * h * acceleration
    lowest, highest = min(near, far), max(near, far)
    below, above = min(below, 0.0) - ROUNDING, max(above, 0.0) + ROUNDING
    return min(below / lowest if lowest < below else 1.0, above / highest if highest > above else 1.0)


@kernel
def _build(spans: Floats, nodes: Floats, weights: Floats, paces: Floats, lengths: Floats, unit: Floats) -> None:
    """Time each piece, and join the joints' rates at its two ends by a quintic on 0 <= u <= 1."""
    last = len(spans) - 1
    v0 = w0 = 0.0
    for piece in range(last + 1):
        v1, w1 = _speed(weights, paces, piece + 1)
        mean = 0.5 * (v0 + v1)
        lengths[piece] = 1.5 * spans[piece] / mean
        if 0 < piece < last:  # the time in which a speed that is cubic in time covers the piece
            lengths[piece] = (
                2.0 * spans[piece] / (mean + math.sqrt(max(mean * mean + spans[piece] * (w0 - w1) / 3.0, 0.0)))
            )
        v0, w0 = v1, w1
    for joint in range(nodes.shape[2]):
        unit[1, 0, joint] = unit[2, 0, joint] = 0.0
    for piece in range(last + 1):
        node = min(piece + 1, last)
        speed, push = _speed(weights, paces, piece + 1)
        h, following = lengths[piece], lengths[node]
        for joint in range(nodes.shape[2]):
            step, slope, x = nodes[STEP, piece, joint], nodes[SLOPE, node, joint], nodes[POSITION, node, joint]
            velocity, acceleration = slope * speed, nodes[BEND, node, joint] * speed * speed + slope * push
            # The route lies in the corridor, but a quintic in time only approximates it.
            share = min(
                _fitting(velocity, acceleration, -h, nodes[FLOOR, piece, joint] - x, nodes[CEILING, piece, joint] - x),
                _fitting(
                    velocity, acceleration, following, nodes[FLOOR, node, joint] - x, nodes[CEILING, node, joint] - x
                ),
            )
            velocity, acceleration = share * velocity, share * acceleration
            v0, a0 = unit[1, piece, joint], unit[2, piece, joint]  # left here by the piece before
            quintic = peaks.hermite(step, v0 * h, a0 * h * h, velocity * h, acceleration * h * h)
            if (piece == 0 or piece == last) and abs(quintic[3]) + abs(quintic[4]) < 1e-12 * abs(step):
                quintic = (quintic[0], quintic[1], step, 0.0, 0.0)
            unit[0, piece, joint] = nodes[POSITION, piece, joint]
            for power in range(5):
                unit[power + 1, piece, joint] = quintic[power]
            if piece < last:
                unit[1, node, joint], unit[2, node, joint] = velocity, acceleration


@kernel
def _measure(lengths: Floats, unit: Floats, slowness: Floats, out: Floats) -> None:
    total = 0.0
    for length in lengths:
        total += length
    time, impact, energy = MIN_DURATION, 0.0, 0.0
    c1, c2, c3, c4, c5 = unit[1], unit[2], unit[3], unit[4], unit[5]
    for joint in range(0, unit.shape[2], WIDTH):
        jerk_squared = acceleration_squared = spread(0.0)
        for piece in range(len(lengths)):
            quintic = load(c1, piece, joint), load(c2, piece, joint), load(c3, piece, joint), load(c4, piece, joint), load(c5, piece, joint)
            rate = total / lengths[piece]
            cube = rate * rate * rate
            bend, twist = peaks.peak_bend_and_twist(quintic)
            acceleration = peaks.largest(bend * load(slowness, 1, joint)) * rate * rate
            time = shortest_time(time, acceleration, peaks.largest(twist * load(slowness, 2, joint)) * cube)
            time = peaks.raised_to_slope(time, quintic, twist, load(slowness, 0, joint) * rate)
            twists, bends = peaks.squares(quintic)
            jerk_squared += twists * (cube * rate * rate)
            acceleration_squared += bends * cube
        impact += peaks.total(sqrt(jerk_squared))
        energy += peaks.total(sqrt(acceleration_squared))
    out[0], out[1], out[2], out[3] = time, impact, energy, 0.0
