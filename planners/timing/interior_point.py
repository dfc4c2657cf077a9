"""The timing solver's Newton steps, by a primal-dual interior-point method, on eight cells at once.

At each place x = ṡ², u = s̈ and du = du/ds are linear in three neighbouring control points, so Newton's equations have
five diagonals and a step's work grows linearly with the number of cells. The last steps are taken only where the
profile has not settled, since a longer path always has some place that needs more of them.
"""

import math
from typing import NamedTuple

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_vectors
from motiond.models.kernels.vector import (
    WIDTH,
    Vector,
    VectorArray,
    broadcast,
    largest,
    load,
    magnitude,
    maximum,
    minimum,
    select,
    sqrt,
    store,
    total,
)
from motiond.planners.timing.constraints import PowerRows, SecondOrderRows, ThirdOrderRows
from motiond.planners.timing.grid import PLACES
from motiond.planners.timing.speed_spline import DU, FIRST_FREE, SpeedSpline, U, X

_KEEP = 0.3  # share of a slack, a multiplier or a control point that one step must leave
_MOST_GROWTH = 4.0  # of a control point in one step
_FIRST_SHARE = 0.8  # of a limit, at most, where its barrier is first evaluated
_MAX_MULTIPLIER = 10.0  # far above any that is right; a limit that is badly passed at first would inflate its own
_REACH = 3  # blocks of eight cells on each side of an unsettled one, which move with it

_SHARE, _ABOVE, _BELOW = range(3)  # the rows of one limit's duals
_RIGHT_SIDE = 3  # the system's row after its three diagonals

Gradient = tuple[Vector, Vector, Vector]  # by x, u and du
Hessian = tuple[Vector, Vector, Vector, Vector, Vector, Vector]  # its upper triangle, row by row


class Problem(NamedTuple):
    """Attributes:
    inverse_caps: (PLACES, cells) 1 / the greatest x that the first-order rows allow.
    tightening: (3, cells) a factor on what the rows of each order bound; 0 in the padding.
    """

    spline: SpeedSpline
    inverse_caps: Floats
    second: SecondOrderRows
    third: ThirdOrderRows
    tightening: Floats
    power: PowerRows


class Schedule(NamedTuple):
    """The barrier's weight starts at `barrier` and shrinks for `steps` steps.

    Up to `extra_steps` follow while a row is at more than `worst_share` of its limit, or a control point changes by
    more than the share `worst_change`.
    """

    steps: int
    barrier: float
    shrink: float
    extra_steps: int = 0
    worst_share: float = math.inf
    worst_change: float = math.inf


class Workspace(NamedTuple):
    """What `minimise` changes. It can go on from one that it has left.

    Attributes:
        controls: (1, cells + 2) the profile.
        duals: (blocks, PLACES, 1 + second- and third-order rows, 3, 8).
        system: (4, cells + 2) Newton's equations.
        unrest: (blocks,) above 1 where a block of eight cells has not settled.
        active: (blocks,) 1 for a block that takes part in the step, else 0.
    """

    controls: Floats
    duals: Floats
    system: Floats
    unrest: Floats
    active: Floats


@subkernel
def _barrier(share: Vector, duals: Floats, barriers: tuple[float, float]) -> tuple[Vector, Vector]:
    """The first and second derivative, by `share`, of the barrier that keeps |share| <= 1.

    The duals are a share that follows the true one but stays inside, and a multiplier for each side. Clipping them one
    by one, in place of a common step length, lets all of a long path advance at once.

    Args:
        barriers: the barrier's weight in this step, and in the last, which is 0 if there was none.
    """
    weight, last_weight = barriers
    if last_weight == 0.0:
        inside = minimum(maximum(share, -_FIRST_SHARE), _FIRST_SHARE)
        above, below = weight / (1.0 - inside), weight / (1.0 + inside)
    else:
        old, above, below = load(duals, _SHARE, 0), load(duals, _ABOVE, 0), load(duals, _BELOW, 0)
        inside = minimum(maximum(share, _KEEP * (1.0 + old) - 1.0), 1.0 - _KEEP * (1.0 - old))
        inverse = 1.0 / ((1.0 - old) * (1.0 + old))
        above = maximum((last_weight + above * (share - old)) * (1.0 + old) * inverse, _KEEP * above)
        below = maximum((last_weight - below * (share - old)) * (1.0 - old) * inverse, _KEEP * below)
    above, below = minimum(above, _MAX_MULTIPLIER), minimum(below, _MAX_MULTIPLIER)
    store(duals, _SHARE, 0, inside)
    store(duals, _ABOVE, 0, above)
    store(duals, _BELOW, 0, below)
    inverse = 1.0 / ((1.0 - inside) * (1.0 + inside))
    curvature = (above * (1.0 + inside) + below * (1.0 - inside)) * inverse
    return 2.0 * weight * inside * inverse + curvature * (share - inside), curvature


@kernel
def minimise(
    problem: Problem, weights: tuple[float, float], schedule: Schedule, workspace: Workspace, first: int
) -> None:
    """Minimise the integral over time of the problem's power and of prices on jerk² and acceleration², within the rows.

    Args:
        weights: of jerk and of acceleration; both 0 for the least time. Otherwise the prices are set anew at each step,
            to those at which the first duration would be the best one.
        first: the step of the schedule to begin with: 0, or `steps` to go on where the workspace has unrest.
    """
    priced = weights[0] + weights[1] > 0.0
    prices, barriers, target = (0.0, 0.0), (schedule.barrier, 0.0), 0.0
    if first:
        last_barrier = schedule.barrier * schedule.shrink ** (first - 1.0)
        barriers = last_barrier, last_barrier
    for step in range(-1 if priced else first, schedule.steps + schedule.extra_steps):  # step -1 only finds the prices
        if not _activate(workspace, step < schedule.steps):
            break
        duration, jerk_cost, acceleration_cost = _assemble(problem, prices, barriers, schedule.worst_share, workspace)
        if priced:
            target = target or duration
            ratio = target / duration
            cubed = target * ratio * ratio * ratio
            prices = (
                weights[0] * cubed * ratio * ratio / (5.0 * jerk_cost),
                weights[1] * cubed / (3.0 * acceleration_cost),
            )
        if step >= 0:
            _step(workspace, len(problem.spline.lengths), schedule.worst_change)
            barriers = barriers[0] * (schedule.shrink if step < schedule.steps - 1 else 1.0), barriers[0]


@subkernel
def _activate(workspace: Workspace, everywhere: bool) -> bool:
    """Choose the blocks of the next step, and return whether there are any."""
    blocks, any_active = len(workspace.active), False
    for block in range(blocks):
        is_active = everywhere
        for near in range(max(block - _REACH, 0), min(block + _REACH + 1, blocks)):
            is_active |= workspace.unrest[near] >= 1.0
        workspace.active[block] = 1.0 if is_active else 0.0
        any_active |= is_active
    return any_active


@subkernel
def _assemble(
    problem: Problem,
    prices: tuple[float, float],
    barriers: tuple[float, float],
    worst_share: float,
    workspace: Workspace,
) -> tuple[float, float, float]:
    """Fill Newton's equations of the active blocks. Return their duration, and integrals of jerk² and acceleration²."""
    controls, duals, system, unrest, active = workspace
    spline, inverse_caps, second, third, tightening, power = problem
    jerk_price, acceleration_price = prices
    second_rows, sums, zero = len(second.inverse_limits), stack_vectors(12), broadcast(0.0)
    for row in range(4):
        for column in range(system.shape[1]):
            system[row, column] = 0.0
    duration = jerk_cost = acceleration_cost = zero
    for cell in range(0, len(spline.lengths), WIDTH):
        if not active[cell // WIDTH]:
            continue
        worst = zero
        for entry in range(12):
            sums[entry] = zero
        for place in range(PLACES):
            basis, own_duals, span = spline.basis[place], duals[cell // WIDTH, place], load(spline.spans, place, cell)
            x, u, du = _evaluate(basis, controls, cell)
            x = select(span > 0.0, x, 1.0)
            speed, inverse_x = sqrt(x), 1.0 / x
            time = span * speed * inverse_x
            gx = gu = gd = hxx = hxu = hxd = huu = hud = hdd = jerks = accelerations = zero

            for row in range(len(third.inverse_limits)):
                by_x, by_u = speed * load(third.c[place], row, cell), 3.0 * speed * load(third.b[place], row, cell)
                by_du = speed * load(third.a[place], row, cell)
                value = by_x * x + by_u * u + by_du * du
                by_x += 0.5 * value * inverse_x
                scale = load(tightening, 2, cell) * third.inverse_limits[row]
                slope, curvature = _barrier(value * scale, own_duals[1 + second_rows + row], barriers)
                slope, curvature = (
                    slope * scale + 2.0 * jerk_price * value,
                    curvature * scale * scale + 2.0 * jerk_price,
                )
                gx, gu, gd = gx + slope * by_x, gu + slope * by_u, gd + slope * by_du
                cx, cu, cd = curvature * by_x, curvature * by_u, curvature * by_du
                hxx, hxu, hxd = hxx + cx * by_x, hxu + cx * by_u, hxd + cx * by_du
                huu, hud, hdd = huu + cu * by_u, hud + cu * by_du, hdd + cd * by_du
                jerks, worst = jerks + value * value, maximum(magnitude(value * scale), worst)

            for row in range(second_rows):
                by_u, by_x = load(second.a[place], row, cell), load(second.b[place], row, cell)
                value, price = by_x * x + by_u * u, 2.0 * acceleration_price * second.weights[row]
                slope, curvature = price * value, broadcast(price)
                if place < PLACES - 1:  # only jerk differs between the end of one cell and the start of the next
                    scale = load(tightening, 1, cell) * second.inverse_limits[row]
                    share = value * scale + load(second.offset[place], row, cell)
                    own_slope, own_curvature = _barrier(share, own_duals[1 + row], barriers)
                    slope, curvature = slope + own_slope * scale, curvature + own_curvature * scale * scale
                    worst = maximum(magnitude(share), worst)
                gx, gu = gx + slope * by_x, gu + slope * by_u
                hxx, hxu = hxx + curvature * by_x * by_x, hxu + curvature * by_x * by_u
                huu, accelerations = huu + curvature * by_u * by_u, accelerations + second.weights[row] * value * value

            losses = zero
            for row in range(len(power.losses)):
                by_u, by_x = load(power.a[place], row, cell), load(power.b[place], row, cell)
                viscous, lever = speed * load(power.viscous[place], row, cell), load(power.levers[place], row, cell)
                torque = by_x * x + by_u * u + viscous + load(power.c[place], row, cell)
                by_x += 0.5 * viscous * inverse_x
                work, loss = torque * lever, 2.0 * power.losses[row]
                # The curvature is that of a parabola above the kink, since Newton's own step would overshoot it.
                curvature = 0.5 * (1.0 - power.regeneration) / sqrt(work * work + power.kink * power.kink)
                slope = loss * torque + speed * lever * (0.5 * (1.0 + power.regeneration) + curvature * work)
                curvature *= speed * lever * lever
                net_x = by_x - 0.5 * torque * inverse_x  # a higher speed also leaves less time for the losses
                gx, gu, losses = gx + slope * by_x, gu + slope * by_u, losses + 0.5 * loss * torque * torque
                hxx += curvature * by_x * by_x + loss * net_x * net_x
                hxu += (curvature * by_x + loss * net_x) * by_u
                huu += (curvature + loss) * by_u * by_u

            scale = load(inverse_caps, place, cell)
            if place < PLACES - 1:
                scale *= load(tightening, 0, cell)
                slope, curvature = _barrier(x * scale, own_duals[0], barriers)
                gx, hxx, worst = gx + slope * scale, hxx + curvature * scale * scale, maximum(x * scale, worst)
            else:  # under the cell's highest cap, its control point keeps x from bulging between the places
                scale = minimum(minimum(load(inverse_caps, 0, cell), load(inverse_caps, 1, cell)), scale)
                scale *= load(tightening, 0, cell)
                slope, curvature = _barrier(load(controls, 0, cell + 1) * scale, own_duals[0], barriers)
                sums[4] += time * curvature * scale * scale
                sums[4 + _RIGHT_SIDE] -= time * slope * scale

            cost = power.time_price + losses + jerk_price * jerks + acceleration_price * accelerations
            gx -= 0.5 * cost * inverse_x
            hxx += (0.75 * power.time_price + 0.25 * losses) * inverse_x * inverse_x
            _add(sums, basis, cell, time, (gx, gu, gd), (hxx, hxu, hxd, huu, hud, hdd))
            duration += time
            jerk_cost += time * jerks
            acceleration_cost += time * accelerations
        for index in range(3):
            for row in range(4):
                store(system, row, cell + index, load(system, row, cell + index) + sums[4 * index + row])
        unrest[cell // WIDTH] = largest(worst) / worst_share
    return total(duration), total(jerk_cost), total(acceleration_cost)


@subkernel
def _weights(basis: Floats, index: int, cell: int) -> Gradient:
    return load(basis[index], X, cell), load(basis[index], U, cell), load(basis[index], DU, cell)


@subkernel
def _evaluate(basis: Floats, controls: Floats, cell: int) -> Gradient:
    x = u = du = broadcast(0.0)
    for index in range(3):
        (in_x, in_u, in_du), control = _weights(basis, index, cell), load(controls, 0, cell + index)
        x, u, du = x + in_x * control, u + in_u * control, du + in_du * control
    return x, u, du


@subkernel
def _add(sums: VectorArray, basis: Floats, cell: int, time: Vector, gradient: Gradient, hessian: Hessian) -> None:
    """Carry a gradient and a Hessian over to the three control points, which have four rows of the system each."""
    (gx, gu, gd), (hxx, hxu, hxd, huu, hud, hdd) = gradient, hessian
    for index in range(3):
        x, u, du = _weights(basis, index, cell)
        sums[4 * index + _RIGHT_SIDE] -= time * (gx * x + gu * u + gd * du)
        x, u, du = hxx * x + hxu * u + hxd * du, hxu * x + huu * u + hud * du, hxd * x + hud * u + hdd * du
        for other in range(index, 3):
            in_x, in_u, in_du = _weights(basis, other, cell)
            sums[4 * index + other - index] += time * (x * in_x + u * in_u + du * in_du)


@subkernel
def _step(workspace: Workspace, stop: int, worst_change: float) -> None:
    """Solve the banded system, and move each free control point whose three cells are active."""
    controls, system, unrest, active = workspace.controls[0], workspace.system, workspace.unrest, workspace.active
    for point in range(FIRST_FREE, stop):
        inverse = 1.0 / system[0, point] if active[(point - 2) // WIDTH] and active[point // WIDTH] else 0.0
        near, far, side = system[1, point] * inverse, system[2, point] * inverse, system[_RIGHT_SIDE, point]
        system[0, point + 1] -= near * system[1, point]
        system[1, point + 1] -= near * system[2, point]
        system[0, point + 2] -= far * system[2, point]
        system[_RIGHT_SIDE, point + 1] -= near * side
        system[_RIGHT_SIDE, point + 2] -= far * side
        system[1, point], system[2, point], system[_RIGHT_SIDE, point] = near, far, side * inverse
    following = after = 0.0
    for point in range(stop - 1, FIRST_FREE - 1, -1):
        change = system[_RIGHT_SIDE, point] - system[1, point] * following - system[2, point] * after
        following, after, control = change, following, controls[point]
        if abs(change) < math.inf:
            unrest[point // WIDTH] = max(unrest[point // WIDTH], abs(change) / (control * worst_change))
            controls[point] = min(max(control + change, _KEEP * control), _MOST_GROWTH * control)
