"""By how much a motion passes torque limits, as the planners measure it. The verifier has its own way."""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.kernels.indirect import call_at
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_array, stack_floats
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
from motiond.models.robot.dynamics.model import KernelModel
from motiond.models.robot.dynamics.newton_euler import torques_address
from motiond.models.trajectory import Trajectory, evaluate

_PANEL_TRAVEL = 0.05  # rad or m
_FEWEST_PANELS = 24
_MOST_BEND = 0.05  # of the torque in a panel; with more, a cubic may miss its peak, so the panels are cut finer
_NODES = np.array([0.0, 0.25, 0.75, 1 - 1e-9])  # of a panel, in which the acceleration is a cubic at most
_POINTS = (1 - np.cos(np.linspace(0.0, np.pi, 3 * WIDTH))) / 2  # at which the cubic through the nodes is judged
_BETWEEN = (np.vander(_POINTS, 4) @ np.linalg.inv(np.vander(_NODES))).T.copy()
_MOVING, _HOLDING = 0, len(_NODES)  # the first rows of a panel's states, which make one batch of `fill_torques`


def excesses_and_holding(robot: LoadedRobot, motion: Trajectory, usable: Floats) -> tuple[Floats, Floats]:
    """(k,) how many times too fast each segment runs for (n,) `usable` torques, and the (n,) most that holding takes.

    The first mean nothing unless holding leaves some of each. The motion may have further columns than the joints.
    """
    excesses, most_held = np.zeros(len(motion.coefficients)), np.zeros(len(usable))
    model = torques_address(), robot.model, robot.moments, robot.dynamics.viscous
    polynomials = motion.knot_times, motion.coefficients, motion.end[: len(usable)]
    _fill_excesses(*model, *polynomials, _BETWEEN, usable, excesses, most_held)
    return excesses, most_held


@kernel
def _fill_excesses(
    address: int,
    model: KernelModel,
    payload: Floats,
    viscous: Floats,
    knots: Floats,
    coefficients: Floats,
    end: Floats,
    between: Floats,
    usable: Floats,
    excesses: Floats,
    most_held: Floats,
) -> None:
    dof, span = len(end), stack_array(0.0, (2,))
    state, torques = stack_floats(4, dof), stack_floats(WIDTH, dof)
    q, qd, qdd = stack_floats(WIDTH, dof), stack_floats(WIDTH, dof), stack_floats(WIDTH, dof)
    for segment in range(len(excesses)):
        span[0], span[1] = 0.0, knots[segment + 1] - knots[segment]
        panels = _panel_count(coefficients[segment, :dof], span[1], knots[-1])
        for _ in range(2):
            excesses[segment] = bend = 0.0
            for panel in range(panels):
                for node in range(len(_NODES)):
                    evaluate(span, coefficients[segment:], end, span[1] * (panel + _NODES[node]) / panels, state)
                    for joint in range(dof):
                        q[_MOVING + node, joint] = q[_HOLDING + node, joint] = state[0, joint]
                        qd[_MOVING + node, joint], qdd[_MOVING + node, joint] = state[1, joint], state[2, joint]
                        qd[_HOLDING + node, joint] = qdd[_HOLDING + node, joint] = 0.0
                call_at(address, (model.branches, model.drives, model.gravity, payload, q, qd, qdd, torques))
                for joint in range(dof):
                    excesses[segment], held = _judged(
                        torques[:, joint], qd[:, joint], viscous[joint], between, usable[joint], excesses[segment]
                    )
                    most_held[joint] = max(most_held[joint], held)
                    bend = max(bend, _bend(torques[:, joint], usable[joint]))
            if bend <= _MOST_BEND:
                break
            panels *= math.ceil(math.sqrt(bend / _MOST_BEND))


@subkernel
def _bend(torques: Floats, usable: float) -> float:
    """How far a panel's inner nodes are off the chord, as a share of the limit, or of a torque that passes it."""
    chord, off, size = torques[3] - torques[0], 0.0, max(usable, abs(torques[0]), abs(torques[3]))
    for node in (1, 2):
        off, size = max(off, abs(torques[node] - torques[0] - _NODES[node] * chord)), max(size, abs(torques[node]))
    return off / size


@subkernel
def _panel_count(polynomials: Floats, length: float, duration: float) -> int:
    """Of a segment, so that each is short enough for a cubic to follow the torques."""
    count = length * _FEWEST_PANELS / duration
    for joint in range(len(polynomials)):
        first_half = whole = 0.0
        for power in range(polynomials.shape[1] - 1, 0, -1):
            first_half = (first_half + polynomials[joint, power]) * length / 2
            whole = (whole + polynomials[joint, power]) * length
        count = max(count, 2 * max(abs(first_half), abs(whole - first_half)) / _PANEL_TRAVEL)
    return max(math.ceil(count), 1)


@subkernel
def _judged(
    torques: Floats, speeds: Floats, friction: float, between: Floats, usable: float, worst: float
) -> tuple[float, float]:
    """The `worst` excess, raised to that of one joint in a panel, and the most that holding takes there.

    At a rate r, the inertial torque times r² and the viscous one times r must fit into what holding leaves.
    """
    held = broadcast(0.0)
    for first in range(0, between.shape[1], WIDTH):
        holding = _cubic(torques[_HOLDING:], between, first)
        inertial, held = _cubic(torques, between, first) - holding, maximum(magnitude(holding), held)
        viscous = magnitude(_cubic(speeds, between, first)) * friction
        room, least_room = usable - select(inertial > 0.0, holding, 0.0 - holding), usable - magnitude(holding)
        if bitmask(magnitude(inertial) + viscous * worst > room * (worst * worst)):
            half = viscous / (2.0 * room)
            worst = max(worst, largest(half + sqrt(half * half + magnitude(inertial) / room)))
        if bitmask(viscous > least_room * worst):
            worst = largest(viscous / least_room)
    return worst, largest(held)


@subkernel
def _cubic(at_nodes: Floats, between: Floats, first: int) -> Vector:
    """Its values at eight points, from the `first` on."""
    values = broadcast(0.0)
    for node in range(4):
        values += load(between, node, first) * at_nodes[node]
    return values
