"""Exact peaks and integrals of a quintic on 0 <= u <= 1, from the roots of its derivatives.

A quintic is the tuple of its coefficients of u to u^5; its constant term is kept apart.
"""

import math

from motiond.models.jit import subkernel

Quintic = tuple[float, float, float, float, float]


@subkernel
def hermite(step: float, v0: float, a0: float, v1: float, a1: float) -> Quintic:
    """The quintic that rises by `step` with these first and second derivatives at its ends."""
    return (
        v0,
        0.5 * a0,
        10.0 * step - 6.0 * v0 - 4.0 * v1 - 1.5 * a0 + 0.5 * a1,
        -15.0 * step + 8.0 * v0 + 7.0 * v1 + 1.5 * a0 - a1,
        6.0 * step - 3.0 * v0 - 3.0 * v1 - 0.5 * a0 + 0.5 * a1,
    )


@subkernel
def slope(c: Quintic, u: float) -> float:
    return c[0] + u * (2.0 * c[1] + u * (3.0 * c[2] + u * (4.0 * c[3] + u * 5.0 * c[4])))


@subkernel
def bend(c: Quintic, u: float) -> float:
    return 2.0 * c[1] + u * (6.0 * c[2] + u * (12.0 * c[3] + u * 20.0 * c[4]))


@subkernel
def twist(c: Quintic, u: float) -> float:
    return 6.0 * c[2] + u * (24.0 * c[3] + u * 60.0 * c[4])


@subkernel
def rise(c: Quintic, u: float) -> float:
    return u * (c[0] + u * (c[1] + u * (c[2] + u * (c[3] + u * c[4]))))


@subkernel
def squares(c: Quintic) -> tuple[float, float]:
    """The integrals of the squared third and second derivatives, as sums of squared Legendre coefficients."""
    j0, j1, j2 = 6.0 * c[2] + 12.0 * c[3] + 20.0 * c[4], 12.0 * c[3] + 30.0 * c[4], 10.0 * c[4]
    a0, a1 = 2.0 * c[1] + 3.0 * c[2] + 4.0 * c[3] + 5.0 * c[4], 3.0 * c[2] + 6.0 * c[3] + 9.0 * c[4]
    a2, a3 = 2.0 * c[3] + 5.0 * c[4], c[4]
    return (
        j0 * j0 + j1 * j1 * (1 / 3) + j2 * j2 * (1 / 5),
        a0 * a0 + a1 * a1 * (1 / 3) + a2 * a2 * (1 / 5) + a3 * a3 * (1 / 7),
    )


@subkernel
def _inside(u: float) -> float:
    return min(u, 1.0) if u > 0.0 else 0.0  # NaN, from a root that does not exist, becomes 0


@subkernel
def peak_twist(c: Quintic) -> float:
    return max(abs(twist(c, 0.0)), abs(twist(c, 1.0)), abs(twist(c, _inside(-0.2 * c[3] / c[4]))))


@subkernel
def _bend_turns(c: Quintic) -> tuple[float, float]:
    """Two rising points in [0, 1] that include every point inside where the second derivative turns."""
    pivot = -2.0 * c[3] - math.copysign(math.sqrt(max(4.0 * c[3] * c[3] - 10.0 * c[4] * c[2], 0.0)), c[3])
    one, other = _inside(0.1 * pivot / c[4]), _inside(c[2] / pivot)
    return min(one, other), max(one, other)


@subkernel
def peak_bend(c: Quintic) -> float:
    first, second = _bend_turns(c)
    return max(abs(bend(c, 0.0)), abs(bend(c, first)), abs(bend(c, second)), abs(bend(c, 1.0)))


@subkernel
def _stationary(c: Quintic, low: float, high: float) -> float:
    """Where the slope, monotonic from `low` to `high`, is zero; `low` if nowhere."""
    at_low, at_high = slope(c, low), slope(c, high)
    if not at_low * at_high < 0.0:
        return low
    u = low + (high - low) * at_low / (at_low - at_high)
    for _ in range(60):
        value = slope(c, u)
        if value * at_low > 0.0:
            low = u
        else:
            high = u
        step = value / bend(c, u)
        u = u - step if low <= u - step <= high else 0.5 * (low + high)
        if abs(step) < 1e-6 or high - low < 1e-9:  # the error of a peak is the square of the error of its place
            break
    return u


@subkernel
def _slope_turns(c: Quintic) -> tuple[float, float, float]:
    """Three rising points in [0, 1] that include every point inside where the slope turns."""
    first, second = _bend_turns(c)
    derivative = (2.0 * c[1], 3.0 * c[2], 4.0 * c[3], 5.0 * c[4], 0.0)
    return (
        _stationary(derivative, 0.0, first),
        _stationary(derivative, first, second),
        _stationary(derivative, second, 1.0),
    )


@subkernel
def _slope_controls(c: Quintic) -> tuple[float, float]:
    """The least and greatest Bernstein coefficient of the slope, which bound it."""
    last = slope(c, 1.0)
    one, two, three = c[0] + 0.5 * c[1], c[0] + c[1] + 0.5 * c[2], c[0] + 1.5 * (c[1] + c[2]) + c[3]
    return min(c[0], one, two, three, last), max(c[0], one, two, three, last)


# The next two find roots only where cheaper bounds leave the answer open. One bound: between points 1/8 apart,
# a function exceeds its greater value there by at most 1/512 of its greatest second derivative.


@subkernel
def raised_to_slope(peak: float, c: Quintic, scale: float) -> float:
    """The greater of `peak` and the greatest |slope| times `scale`."""
    least, most = _slope_controls(c)
    if max(-least, most) * scale <= peak:
        return peak
    seen = 0.0
    for eighth in range(9):
        seen = max(seen, abs(slope(c, 0.125 * eighth)))
    if (seen + peak_twist(c) * (1 / 512)) * scale <= peak:
        return peak
    one, two, three = _slope_turns(c)
    return max(peak, max(seen, abs(slope(c, one)), abs(slope(c, two)), abs(slope(c, three))) * scale)


@subkernel
def excess(c: Quintic, floor: float, ceiling: float) -> float:
    """About how far the quintic, whose ends are inside, leaves [floor, ceiling]; 0 only if it nowhere does."""
    least, most = _slope_controls(c)
    if least * most >= 0.0:
        return 0.0
    beyond = -math.inf
    for eighth in range(9):
        value = rise(c, 0.125 * eighth)
        beyond = max(beyond, floor - value, value - ceiling)
    if beyond <= 0.0 < beyond + peak_bend(c) * (1 / 512):
        one, two, three = _slope_turns(c)
        edges = (0.0, one, two, three, 1.0)
        for piece in range(4):
            value = rise(c, _stationary(c, edges[piece], edges[piece + 1]))
            beyond = max(beyond, floor - value, value - ceiling)
    return max(beyond, 0.0)
