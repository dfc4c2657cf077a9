"""How fast to go along a route: an interior-point method whose work grows linearly with the number of pieces.

The unknown is x = (ds/dt)², a quadratic B-spline in s with one coefficient, the pace, for each piece. With
w = x'/2 and primes for d/ds, a joint's rates are

    velocity² = q'² x      acceleration = q'' x + q' w      jerk = √x (q''' x + 3 q'' w + q' w')

so each depends on three neighbouring paces, and Newton's equations have five diagonals. The limits are imposed at
the ends and the middle of each piece only; the caller measures the exact peaks and stretches the result onto them.
"""

import math

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.jit import kernel, subkernel
from motiond.planners.trajectories import peaks
from motiond.planners.trajectories.route import BEND, SLOPE, STEP, Route

X, W, Z = range(3)  # x, w and w' in the table of B-spline weights
_SIMPSON = (1 / 6, 4 / 6, 1 / 6)
_KEEP = 0.3  # share of a slack or a multiplier that one step must leave
_MAX_MULTIPLIER = 10.0  # far above any that is right; a limit that is badly passed at first would inflate its own

# Newton steps, the first barrier weight and its factor from step to step. More steps gain under 0.1 % of the time.
_FASTEST, _GENTLEST = (9, 0.03, 0.65), (3, 0.006, 0.6)
_EXTRA_STEPS, _NEAR_ENOUGH = 20, 1.1  # steps go on while a limit is still passed by this factor

Triple = tuple[float, float, float]


class Pacer:
    """Finds paces for one route. A pace array has k + 2 entries, of which the outer two at each end are padding.

    Attributes:
        weights: (k, 3, 3, 3) by piece, place in it and X, W or Z: the weights of paces k, k + 1 and k + 2.
    """

    def __init__(self, route: Route, slowness: Floats) -> None:
        pieces, joints = len(route.lengths), slowness.shape[1]
        self._lengths, self._slowness = route.lengths, slowness
        self.weights = np.empty((pieces, 3, 3, 3))
        self._slopes = np.empty((pieces, 3, joints, 3))
        self._guess = np.ones(pieces + 2)
        _prepare(route.lengths, route.nodes, slowness, self.weights, self._slopes, self._guess)

    def fastest(self) -> Floats:
        return self._solve(self._guess, 0.0, 0.0, _FASTEST)

    def gentlest(self, fastest: Floats, stretch: float, smoothness: float) -> Floats:
        """The paces that take `stretch` times as long; `smoothness` weighs jerk (1) against acceleration (0)."""
        return self._solve(fastest / stretch**2, smoothness, 1.0 - smoothness, _GENTLEST)

    def _solve(self, start: Floats, smoothness: float, thrift: float, schedule: tuple[int, float, float]) -> Floats:
        paces = start.copy()
        pieces, _, joints, _ = self._slopes.shape
        duals, system = np.empty((pieces, 3, 2 * joints + 1, 3)), np.empty((pieces + 2, 4))
        tables = self._lengths, self.weights, self._slopes, self._slowness
        _newton(*tables, smoothness, thrift, *schedule, paces, duals, system)
        return paces


@subkernel
def _fill_weights(lengths: Floats, weights: Floats) -> None:
    last = len(lengths) - 1
    for piece in range(1, last):
        before, h, after = lengths[piece - 1], lengths[piece], lengths[piece + 1]
        left, right = 1.0 / (before + h), 1.0 / (h + after)
        for place in range(3):
            u = 0.5 * place
            outer = (
                (h * left * (1.0 - u) * (1.0 - u), h * right * u * u),
                (-left * (1.0 - u), right * u),
                (left / h, right / h),
            )
            for quantity in range(3):
                previous, following = outer[quantity]
                own = (1.0 if quantity == X else 0.0) - previous - following
                # An end piece is a cubic from rest, where w = 2x / 3s. That ties its pace to its neighbour's.
                if piece == 1:
                    previous, own = 0.0, own + previous / (3.0 + 2.0 * h / before)
                if piece == last - 1:
                    following, own = 0.0, own + following / (3.0 + 2.0 * h / after)
                weights[piece, place, quantity, 0] = previous
                weights[piece, place, quantity, 1] = own
                weights[piece, place, quantity, 2] = following
    for place in range(3):  # all three places of an end piece stand for its moving end
        for index in range(3):
            for quantity in range(2):
                weights[0, place, quantity, index] = weights[1, 0, quantity, 1] if index == 2 else 0.0
                weights[last, place, quantity, index] = weights[last - 1, 2, quantity, 1] if index == 0 else 0.0
            weights[0, place, Z, index] = weights[0, place, X, index] / (4.5 * lengths[0] * lengths[0])
            weights[last, place, Z, index] = weights[last, place, X, index] / (4.5 * lengths[last] * lengths[last])


@kernel
def _prepare(lengths: Floats, nodes: Floats, slowness: Floats, weights: Floats, slopes: Floats, guess: Floats) -> None:
    """Tabulate the weights and q', q'', q''', and guess the paces from the curve's bends and the way from rest."""
    _fill_weights(lengths, weights)
    last = len(lengths) - 1
    by_acceleration = by_jerk = 1e-100
    for piece in range(last + 1):
        h, crawl, swerve = lengths[piece], 1e-100, 1e-100
        for joint in range(nodes.shape[2]):
            curve = (nodes[STEP, piece, joint], 0.0, 0.0, 0.0, 0.0)
            if 0 < piece < last:
                curve = peaks.hermite(
                    nodes[STEP, piece, joint],
                    nodes[SLOPE, piece, joint] * h,
                    nodes[BEND, piece, joint] * h * h,
                    nodes[SLOPE, piece + 1, joint] * h,
                    nodes[BEND, piece + 1, joint] * h * h,
                )
            for place in range(3):
                first = slopes[piece, place, joint, 0] = peaks.slope(curve, 0.5 * place) / h
                second = slopes[piece, place, joint, 1] = peaks.bend(curve, 0.5 * place) / (h * h)
                third = slopes[piece, place, joint, 2] = peaks.twist(curve, 0.5 * place) / (h * h * h)
                speed = first * slowness[0, joint]
                crawl = max(crawl, speed * speed, abs(second) * slowness[1, joint])
                swerve = max(swerve, abs(third) * slowness[2, joint])
            by_acceleration = max(by_acceleration, abs(curve[0]) / h * slowness[1, joint])
            by_jerk = max(by_jerk, abs(curve[0]) / h * slowness[2, joint])
        guess[piece + 1] = 0.6 / max(crawl, swerve ** (2 / 3))
    for direction in (1, -1):
        x = 0.0
        for piece in range(0 if direction > 0 else last, last + 1 if direction > 0 else -1, direction):
            h = lengths[piece]
            jerk_bound = (x**0.75 + h * math.sqrt(1.5 / by_jerk)) ** (4 / 3)
            x = guess[piece + 1] = min(guess[piece + 1], x + h / by_acceleration, jerk_bound)


@subkernel
def _barrier(value: float, slowness: float, state: Triple, mu: float, last_mu: float) -> tuple[float, float, Triple]:
    """The force and stiffness with which the limit |value| slowness <= 1 pushes back, and its new state.

    The state is a share of the limit that follows the true one but stays inside, and a multiplier for each side.
    Clipping these one by one, in place of a common step length, lets every part of a long route advance at once.
    """
    share = value * slowness
    if last_mu == 0.0:
        held = min(max(share, -0.8), 0.8)
        above, below = mu / (1.0 - held), mu / (1.0 + held)
    else:
        old, above, below = state
        held = min(max(share, _KEEP * (1.0 + old) - 1.0), 1.0 - _KEEP * (1.0 - old))
        inverse = 1.0 / ((1.0 - old) * (1.0 + old))
        above = max((last_mu + above * (share - old)) * (1.0 + old) * inverse, _KEEP * above)
        below = max((last_mu - below * (share - old)) * (1.0 - old) * inverse, _KEEP * below)
    above, below = min(above, _MAX_MULTIPLIER), min(below, _MAX_MULTIPLIER)
    inverse = 1.0 / ((1.0 - held) * (1.0 + held))
    stiffness = (above * (1.0 + held) + below * (1.0 - held)) * inverse
    force = 2.0 * mu * held * inverse + stiffness * (share - held)
    return force * slowness, stiffness * slowness * slowness, (held, above, below)


@subkernel
def _limit(
    value: float, slowness: float, duals: Floats, piece: int, place: int, row: int, mu: float, last_mu: float
) -> tuple[float, float]:
    state = duals[piece, place, row, 0], duals[piece, place, row, 1], duals[piece, place, row, 2]
    force, stiffness, state = _barrier(value, slowness, state, mu, last_mu)
    duals[piece, place, row, 0], duals[piece, place, row, 1], duals[piece, place, row, 2] = state
    return force, stiffness


@kernel
def _newton(
    lengths: Floats, weights: Floats, slopes: Floats, slowness: Floats, smoothness: float, thrift: float,
    steps: int, mu: float, shrink: float, paces: Floats, duals: Floats, system: Floats,
) -> None:  # fmt: skip
    """Minimise the integral over time of 1 + a price on jerk² + a price on acceleration², within the limits.

    The prices are set anew at each step, to those at which the start's duration would be the best one.
    """
    pieces, joints = len(lengths), slopes.shape[2]
    jerk_price = acceleration_price = target = last_mu = 0.0
    priced = smoothness + thrift > 0.0
    for step in range(steps + (1 if priced else _EXTRA_STEPS)):
        for row in range(pieces + 2):
            for column in range(4):
                system[row, column] = 0.0
        total = jerk_squared = acceleration_squared = worst = 0.0
        for piece in range(pieces):
            for place in range(3):
                x = w = z = 0.0
                for index in range(3):
                    x += weights[piece, place, X, index] * paces[piece + index]
                    w += weights[piece, place, W, index] * paces[piece + index]
                    z += weights[piece, place, Z, index] * paces[piece + index]
                speed, inverse = math.sqrt(x), 1.0 / x
                gx = gw = gz = hxx = hxw = hxz = hww = hwz = hzz = 0.0  # gradient and Hessian in x, w and z = w'
                jerks = accelerations = steepest = 0.0
                for joint in range(joints):
                    q1, q2 = slopes[piece, place, joint, 0], slopes[piece, place, joint, 1]
                    dx, dw, dz = speed * slopes[piece, place, joint, 2], 3.0 * speed * q2, speed * q1
                    jerk = dx * x + dw * w + dz * z
                    dx += 0.5 * jerk * inverse
                    force, stiffness = _limit(jerk, slowness[2, joint], duals, piece, place, joint, mu, last_mu)
                    force, stiffness = force + 2.0 * jerk_price * jerk, stiffness + 2.0 * jerk_price
                    gx, gw, gz = gx + force * dx, gw + force * dw, gz + force * dz
                    hxx, hxw, hxz = hxx + stiffness * dx * dx, hxw + stiffness * dx * dw, hxz + stiffness * dx * dz
                    hww, hwz, hzz = hww + stiffness * dw * dw, hwz + stiffness * dw * dz, hzz + stiffness * dz * dz

                    acceleration, force, stiffness = q2 * x + q1 * w, 0.0, 0.0
                    if place < 2:  # only jerk differs between the end of one piece and the start of the next
                        force, stiffness = _limit(
                            acceleration, slowness[1, joint], duals, piece, place, joints + joint, mu, last_mu
                        )
                    force, stiffness = (
                        force + 2.0 * acceleration_price * acceleration,
                        stiffness + 2.0 * acceleration_price,
                    )
                    gx, gw = gx + force * q2, gw + force * q1
                    hxx, hxw, hww = hxx + stiffness * q2 * q2, hxw + stiffness * q2 * q1, hww + stiffness * q1 * q1
                    jerks, accelerations = jerks + jerk * jerk, accelerations + acceleration * acceleration
                    worst = max(worst, abs(jerk) * slowness[2, joint], abs(acceleration) * slowness[1, joint])
                    steepest = max(steepest, abs(q1) * slowness[0, joint])
                if place < 2:
                    force, stiffness = _limit(x, steepest * steepest, duals, piece, place, 2 * joints, mu, last_mu)
                    gx, hxx = gx + force, hxx + stiffness
                gx -= 0.5 * (1.0 + jerk_price * jerks + acceleration_price * accelerations) * inverse
                hxx += 0.75 * inverse * inverse

                time = lengths[piece] * speed * inverse * (_SIMPSON[place] if 0 < piece < pieces - 1 else 1.0)
                total += time
                jerk_squared += time * jerks
                acceleration_squared += time * accelerations
                _add(system, weights, piece, place, time, (gx, gw, gz), (hxx, hxw, hxz), (hww, hwz, hzz))
        if priced:
            target = target or total
            ratio = target / total
            cubed = target * ratio * ratio * ratio
            jerk_price = smoothness * cubed * ratio * ratio / (5.0 * jerk_squared)
            acceleration_price = thrift * cubed / (3.0 * acceleration_squared)
        if step > 0 or not priced:  # the first pass only found the prices
            _step(system, paces)
            last_mu, mu = mu, mu * shrink if step < steps - 1 else mu
        if step >= steps - 1 and worst < _NEAR_ENOUGH and not priced:
            break


@subkernel
def _add(
    system: Floats, weights: Floats, piece: int, place: int, time: float, gradient: Triple, first: Triple, rest: Triple
) -> None:
    """Carry a gradient and the upper triangle of a Hessian in x, w and z over to the three paces."""
    (gx, gw, gz), (hxx, hxw, hxz), (hww, hwz, hzz) = gradient, first, rest
    for index in range(3):
        x, w, z = weights[piece, place, X, index], weights[piece, place, W, index], weights[piece, place, Z, index]
        system[piece + index, 3] -= time * (gx * x + gw * w + gz * z)
        x, w, z = hxx * x + hxw * w + hxz * z, hxw * x + hww * w + hwz * z, hxz * x + hwz * w + hzz * z
        for other in range(index, 3):
            system[piece + index, other - index] += time * (
                x * weights[piece, place, X, other]
                + w * weights[piece, place, W, other]
                + z * weights[piece, place, Z, other]
            )


@subkernel
def _step(system: Floats, paces: Floats) -> None:
    """Solve the banded system, whose rows hold three diagonals and the right side, and move the paces."""
    stop = len(paces) - 2
    for row in range(2, stop):
        inverse = 1.0 / system[row, 0]
        one, two = system[row, 1] * inverse, system[row, 2] * inverse
        system[row + 1, 0] -= one * system[row, 1]
        system[row + 1, 1] -= one * system[row, 2]
        system[row + 2, 0] -= two * system[row, 2]
        system[row + 1, 3] -= one * system[row, 3]
        system[row + 2, 3] -= two * system[row, 3]
        system[row, 1], system[row, 2], system[row, 3] = one, two, system[row, 3] * inverse
    following = after = 0.0
    for row in range(stop - 1, 1, -1):
        change = system[row, 3] - system[row, 1] * following - system[row, 2] * after
        following, after = change, following
        if abs(change) < np.inf:
            paces[row] = min(max(paces[row] + change, 0.3 * paces[row]), 4.0 * paces[row])
