"""By how much a motion passes torque limits, as the planners measure it. The verifier has its own way."""

import math

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel, plain_kernel, subkernel
from motiond.models.kernels.vector import (
    WIDTH,
    Vector,
    bitmask,
    broadcast,
    largest,
    load,
    magnitude,
    maximum,
    select,
    sqrt,
)
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.models.trajectory import Trajectory

_PANEL_TRAVEL = 0.05  # rad or m
_FEWEST_PANELS = 24
_BATCH = 4000  # panels
_NODES = np.array([[0.0], [0.25], [0.75], [1 - 1e-9]])  # of a panel, in which the acceleration is a cubic at most
_POINTS = (1 - np.cos(np.linspace(0.0, np.pi, 3 * WIDTH))) / 2  # at which the cubic through the nodes is judged
_BETWEEN = (np.vander(_POINTS, 4) @ np.linalg.inv(np.vander(_NODES[:, 0]))).T.copy()


def excesses_and_holding(robot: LoadedRobot, motion: Trajectory, usable: Floats) -> tuple[Floats, Floats]:
    """(k,) how many times too fast each segment runs for (n,) `usable` torques, and the (n,) most that holding takes.

    The first mean nothing unless holding leaves some of each.
    """
    borders, firsts = _panels(motion.knot_times, motion.coefficients)
    excesses, most_held = np.zeros(len(borders) - 1), np.zeros(len(usable))
    for first in range(0, len(excesses), _BATCH):
        own = borders[first : first + _BATCH + 1]
        q, qd, qdd, _ = motion.sample(own[:-1] + _NODES * (own[1:] - own[:-1]))
        nodes = np.array([robot.holding_torques(q), robot.torques(q, qd, qdd), robot.dynamics.viscous * qd])
        _fill_excesses(nodes.reshape(3, len(_NODES), -1, len(usable)), _BETWEEN, usable, excesses[first:], most_held)
    return np.maximum.reduceat(excesses, firsts), most_held


@plain_kernel
def _panels(knots: Floats, coefficients: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """The borders of panels that are short enough for a cubic to follow the torques, and each segment's first panel."""
    firsts = np.zeros(len(knots), np.int64)
    for segment in range(len(knots) - 1):
        length = knots[segment + 1] - knots[segment]
        count = length * _FEWEST_PANELS / knots[-1]
        for joint in range(coefficients.shape[1]):
            first_half = whole = 0.0
            for power in range(coefficients.shape[2] - 1, 0, -1):
                first_half = (first_half + coefficients[segment, joint, power]) * length / 2
                whole = (whole + coefficients[segment, joint, power]) * length
            count = max(count, 2 * max(abs(first_half), abs(whole - first_half)) / _PANEL_TRAVEL)
        firsts[segment + 1] = firsts[segment] + max(math.ceil(count), 1)
    borders = np.empty(firsts[-1] + 1)
    for segment in range(len(knots) - 1):
        count = firsts[segment + 1] - firsts[segment]
        for panel in range(count):
            borders[firsts[segment] + panel] = knots[segment] + (knots[segment + 1] - knots[segment]) * panel / count
    borders[-1] = knots[-1]
    return borders, firsts[:-1]


@kernel
def _fill_excesses(nodes: Floats, between: Floats, usable: Floats, excesses: Floats, most_held: Floats) -> None:
    """At a rate r, the inertial torque times r² and the viscous one times r must fit into what holding leaves.

    Args:
        nodes: (3, nodes, panels, n) the holding torques, the torques without friction, and the viscous ones.
    """
    for joint in range(len(usable)):
        held = broadcast(most_held[joint])
        for panel in range(nodes.shape[2]):
            own = nodes[:, :, panel, joint]
            for first in range(0, between.shape[1], WIDTH):
                holding, viscous = _cubic(own[0], between, first), magnitude(_cubic(own[2], between, first))
                inertial, held = _cubic(own[1], between, first) - holding, maximum(magnitude(holding), held)
                room = usable[joint] - select(inertial > 0.0, holding, 0.0 - holding)
                least_room, worst = usable[joint] - magnitude(holding), excesses[panel]
                if bitmask(magnitude(inertial) + viscous * worst > room * (worst * worst)):
                    half = viscous / (2.0 * room)
                    worst = max(worst, largest(half + sqrt(half * half + magnitude(inertial) / room)))
                if bitmask(viscous > least_room * worst):
                    worst = largest(viscous / least_room)
                excesses[panel] = worst
        most_held[joint] = largest(held)


@subkernel
def _cubic(at_nodes: Floats, between: Floats, first: int) -> Vector:
    """Its values at eight points, from the `first` on."""
    values = broadcast(0.0)
    for node in range(4):
        values += load(between, node, first) * at_nodes[node]
    return values
