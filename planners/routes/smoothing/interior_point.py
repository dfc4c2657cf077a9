"""The primal-dual interior-point method that solves a `Program`.

Four control points shape a span, so the Newton systems are banded. The limits are taken eight at a time.
"""

import math
from typing import NamedTuple

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import kernel, subkernel
from motiond.models.kernels.stack import stack_floats
from motiond.models.kernels.vector import WIDTH, broadcast, largest, load, magnitude, maximum, store, total
from motiond.planners.routes.smoothing.banded import (
    FIRST_SIDE,
    INVERSE_PIVOT,
    SECOND_SIDE,
    SOLUTION,
    factorise,
    substitute_back,
)
from motiond.planners.routes.smoothing.spline import FIXED, TERMS

# Columns of a table of contacts: the span, the weights of its control points, the gap [m] beyond what is
# wanted, and that gap's gradient by the joints.
SPAN, WEIGHTS, SURPLUS, GRADIENT = 0, 1, 1 + TERMS, 2 + TERMS
_PRICE = 10.0  # of a contact that falls short, in durations per m

# Where each table begins in `Tables.rows`, with a row for each order. _UPPER and _LOWER are the duals of the two
# bounds. STENCIL is the weight of each unknown in a value, and has TERMS rows for each order.
VALUE, COST, _UPPER, _LOWER, _CURVATURE, _SLOPE, _COUPLING, _CHANGE, _UPPER_CHANGE, _LOWER_CHANGE, STENCIL = range(
    0, 11 * TERMS, TERMS
)
GAP_COLUMNS = 6  # of `Tables.gaps`
_SLACK, _SHORTFALL, _DUAL, _SLACK_CHANGE, _SHORTFALL_CHANGE, _DUAL_CHANGE = range(GAP_COLUMNS)
_TO_BOUNDARY = 0.99  # the share of the way to the nearest bound that a step may take
FIRST_SHARE = 0.9  # of its limit that a derivative may start at
_FIRST_SLACK = 0.005  # m that a contact starts with at least
_FIRST_PUSH = 20.0  # a contact's first dual, in those of the central path: it is likelier to bind than a limit is
_FIRST_GAP, _LAST_GAP = 3.0, 0.005  # duality gaps, in durations
_SETTLED = 0.998  # the stretch that a given duration heads for, if it has to start above 1
_MAX_ITERATIONS = 12


class Tables(NamedTuple):
    rows: Floats  # a column for each unknown, after 3 n columns of zeros
    band: Floats  # the Newton system, as `banded` holds it
    columns: Floats
    normals: Floats  # each contact's gradient by the 4 n unknowns of its span
    gaps: Floats  # a row for each contact
    gradients: Floats  # of a `Quadratic`; they follow the steps
    hessians: Floats


@kernel
def minimise(contacts: Floats, shortens: bool, controls: Floats, tables: Tables) -> None:
    """Move `controls` to the solution. Unless it `shortens`, the duration stays as it is."""
    rows, band, columns, normals, gaps, _, _ = tables
    joints, unknowns = controls.shape[1], len(band)
    front = FIXED * joints
    end, bounds = front + unknowns, 2 * TERMS * unknowns + 2 * len(contacts)
    stretch, barrier = 1.0, _FIRST_GAP / bounds
    for order in range(1, TERMS):
        peaks = broadcast(0.0)
        for column in range(front, end, WIDTH):
            peaks = maximum(peaks, magnitude(load(rows, VALUE + order, column)))
        stretch = max(stretch, (largest(peaks) / FIRST_SHARE) ** (1 / order))
    for order in range(TERMS):
        for column in range(front, end, WIDTH):
            value = load(rows, VALUE + order, column)
            store(rows, _UPPER + order, column, barrier / (stretch**order - value))
            store(rows, _LOWER + order, column, barrier / (stretch**order + value))
    for index in range(len(contacts)):
        contact, gap = contacts[index], gaps[index]
        for term in range(TERMS):
            for joint in range(joints):
                normals[index, term * joints + joint] = contact[WEIGHTS + term] * contact[GRADIENT + joint]
        gap[_SHORTFALL] = max(_FIRST_SLACK - contact[SURPLUS], barrier / _PRICE)
        gap[_SLACK] = contact[SURPLUS] + gap[_SHORTFALL]
        gap[_DUAL] = min(_FIRST_PUSH * barrier / gap[_SLACK], _PRICE / 2)

    for _ in range(_MAX_ITERATIONS):
        curvature, slope = _weigh_limits(rows, front, end, stretch, barrier)
        _gather_limits(rows, front, joints, band, columns)
        _add_contacts(contacts, joints, barrier, tables)
        _add_model(joints, tables)
        factorise(band, TERMS * joints, columns)
        for unknown in range(unknowns):  # the stretch couples with every unknown, so it is eliminated last
            coupling = columns[SECOND_SIDE, unknown] * columns[INVERSE_PIVOT, unknown]
            curvature -= coupling * columns[SECOND_SIDE, unknown]
            slope += coupling * columns[FIRST_SIDE, unknown]
        growth = (slope - 1.0) / curvature if shortens else _SETTLED - stretch if stretch > 1.0 else 0.0
        substitute_back(band, TERMS * joints, columns, growth)
        primal, dual = _limit_changes(rows, front, end, joints, columns, stretch, growth, barrier)
        primal, dual = _contact_changes(contacts, joints, barrier, tables, primal, dual)
        primal, dual = min(1.0, _TO_BOUNDARY / primal), min(1.0, _TO_BOUNDARY / dual)
        stretch += primal * growth
        if not stretch < math.inf:  # rounding has ruined the step
            break
        for unknown in range(unknowns):
            controls[unknown // joints, unknown % joints] += primal * columns[SOLUTION, unknown]
        duality_gap = _advance(rows, front, end, gaps, stretch, primal, dual)
        _advance_model(joints, primal, tables)
        if duality_gap < _LAST_GAP and (shortens or stretch <= 1.0):
            break
        barrier = duality_gap / bounds * (0.1 + 0.2 * (1.0 - min(primal, dual)) ** 2)


@subkernel
def _weigh_limits(rows: Floats, front: int, end: int, stretch: float, barrier: float) -> tuple[float, float]:
    """Write each row's terms of the Newton system, and return the stretch's own: its curvature and its push."""
    curvature = slope = broadcast(0.0)
    for order in range(TERMS):
        bound, rate = stretch**order, order * stretch**order / stretch
        for column in range(front, end, WIDTH):
            value, cost = load(rows, VALUE + order, column), load(rows, COST + order, column)
            above, below = 1.0 / (bound - value), 1.0 / (bound + value)
            upper, lower = load(rows, _UPPER + order, column) * above, load(rows, _LOWER + order, column) * below
            store(rows, _CURVATURE + order, column, upper + lower + cost)
            store(rows, _SLOPE + order, column, barrier * (below - above) - cost * value)
            store(rows, _COUPLING + order, column, rate * (upper - lower))
            curvature += rate * rate * (upper + lower)
            slope += rate * barrier * (above + below)
    return total(curvature), total(slope)


@subkernel
def _gather_limits(rows: Floats, front: int, joints: int, band: Floats, columns: Floats) -> None:
    """Start the Newton system with what the rows give. They couple a joint only with itself."""
    diagonals = stack_floats(TERMS, WIDTH)
    for first in range(0, len(band), WIDTH):
        slope = coupling = broadcast(0.0)
        for distance in range(TERMS):
            store(diagonals, distance, 0, slope)
        for order in range(TERMS):
            for term in range(order + 1):
                stencil, column = STENCIL + TERMS * order + term, front + first - term * joints
                weight = load(rows, stencil, column)
                slope += weight * load(rows, _SLOPE + order, column)
                coupling += weight * load(rows, _COUPLING + order, column)
                weight *= load(rows, _CURVATURE + order, column)
                for distance in range(order + 1 - term):
                    product = weight * load(rows, stencil + distance, column)
                    store(diagonals, distance, 0, load(diagonals, distance, 0) + product)
        store(columns, FIRST_SIDE, first, slope)
        store(columns, SECOND_SIDE, first, coupling)
        for unknown in range(first, min(first + WIDTH, len(band))):
            for offset in range(0, band.shape[1], WIDTH):
                store(band, unknown, offset, broadcast(0.0))
            for distance in range(TERMS):
                band[unknown, distance * joints] = diagonals[distance, unknown - first]


@subkernel
def _contact_terms(gap: Floats, barrier: float) -> tuple[float, float]:
    """With the shortfall eliminated, a contact's dual changes by `stiffness` times (`wanted` - its gap's change)."""
    dual, spare = gap[_DUAL], _PRICE - gap[_DUAL]
    stiffness = 1.0 / (gap[_SLACK] / dual + gap[_SHORTFALL] / spare)
    return stiffness, barrier / dual - barrier / spare - gap[_SLACK] + gap[_SHORTFALL]


@subkernel
def _add_contacts(contacts: Floats, joints: int, barrier: float, tables: Tables) -> None:
    _, band, columns, normals, gaps, _, _ = tables
    width = TERMS * joints
    for index in range(len(contacts)):
        first, (stiffness, wanted) = int(contacts[index, SPAN]) * joints, _contact_terms(gaps[index], barrier)
        push = gaps[index, _DUAL] + stiffness * wanted
        for offset in range(0, width, WIDTH):
            side = load(columns, FIRST_SIDE, first + offset)
            store(columns, FIRST_SIDE, first + offset, side + push * load(normals, index, offset))
        for row in range(width):
            weight = stiffness * normals[index, row]
            for offset in range(0, width - row if weight else 0, WIDTH):
                entries = load(band, first + row, offset)
                store(band, first + row, offset, entries + weight * load(normals, index, row + offset))


@subkernel
def _add_model(joints: int, tables: Tables) -> None:
    for span in range(len(tables.gradients)):
        for row in range(TERMS * joints):
            tables.columns[FIRST_SIDE, span * joints + row] -= tables.gradients[span, row]
            for column in range(row, TERMS * joints):
                tables.band[span * joints + row, column - row] += tables.hessians[span, row, column]


@subkernel
def _advance_model(joints: int, share: float, tables: Tables) -> None:
    for span in range(len(tables.gradients)):
        for column in range(TERMS * joints):
            step = share * tables.columns[SOLUTION, span * joints + column]
            for row in range(TERMS * joints):
                tables.gradients[span, row] += tables.hessians[span, column, row] * step


@subkernel
def _limit_changes(
    rows: Floats, front: int, end: int, joints: int, columns: Floats, stretch: float, growth: float, barrier: float
) -> tuple[float, float]:
    """Write how a full step changes each row and its duals. Return the most that it takes of any slack, and dual."""
    primal = dual = broadcast(1e-9)
    for order in range(TERMS):
        bound, widening = stretch**order, order * stretch**order / stretch * growth
        for column in range(front, end, WIDTH):
            change, value = broadcast(0.0), load(rows, VALUE + order, column)
            for term in range(order + 1):
                step = load(columns, SOLUTION, column - front + term * joints)
                change += load(rows, STENCIL + TERMS * order + term, column) * step
            store(rows, _CHANGE + order, column, change)
            for side, sign in ((0, 1.0), (_LOWER - _UPPER, -1.0)):
                inverse_slack, multiplier = 1.0 / (bound - sign * value), load(rows, _UPPER + side + order, column)
                taken = (sign * change - widening) * inverse_slack
                rise = barrier * inverse_slack + multiplier * (taken - 1.0)
                store(rows, _UPPER_CHANGE + side + order, column, rise)
                primal, dual = maximum(primal, taken), maximum(dual, (0.0 - rise) / multiplier)
    return largest(primal), largest(dual)


@subkernel
def _contact_changes(
    contacts: Floats, joints: int, barrier: float, tables: Tables, primal: float, dual: float
) -> tuple[float, float]:
    """As `_limit_changes`, whose result it continues."""
    _, _, columns, normals, gaps, _, _ = tables
    for index in range(len(contacts)):
        gap, first, products = gaps[index], int(contacts[index, SPAN]) * joints, broadcast(0.0)
        for offset in range(0, TERMS * joints, WIDTH):
            products += load(normals, index, offset) * load(columns, SOLUTION, first + offset)
        (stiffness, wanted), change, spare = _contact_terms(gap, barrier), total(products), _PRICE - gap[_DUAL]
        rise = gap[_DUAL_CHANGE] = stiffness * (wanted - change)
        gap[_SHORTFALL_CHANGE] = (barrier + gap[_SHORTFALL] * (rise - spare)) / spare
        gap[_SLACK_CHANGE] = change + gap[_SHORTFALL_CHANGE]
        primal = max(primal, -gap[_SLACK_CHANGE] / gap[_SLACK], -gap[_SHORTFALL_CHANGE] / gap[_SHORTFALL])
        dual = max(dual, -rise / gap[_DUAL], rise / spare)
    return primal, dual


@subkernel
def _advance(rows: Floats, front: int, end: int, gaps: Floats, stretch: float, primal: float, dual: float) -> float:
    """Take these shares of the step. Return the duality gap: the sum of each slack times its dual."""
    products = broadcast(0.0)
    for order in range(TERMS):
        for column in range(front, end, WIDTH):
            value = load(rows, VALUE + order, column) + primal * load(rows, _CHANGE + order, column)
            store(rows, VALUE + order, column, value)
            for side, sign in ((0, 1.0), (_LOWER - _UPPER, -1.0)):
                row = side + order
                multiplier = load(rows, _UPPER + row, column) + dual * load(rows, _UPPER_CHANGE + row, column)
                store(rows, _UPPER + row, column, multiplier)
                products += multiplier * (stretch**order - sign * value)
    duality_gap = total(products)
    for index in range(len(gaps)):
        gap = gaps[index]
        gap[_SLACK] += primal * gap[_SLACK_CHANGE]
        gap[_SHORTFALL] += primal * gap[_SHORTFALL_CHANGE]
        gap[_DUAL] += dual * gap[_DUAL_CHANGE]
        duality_gap += gap[_SLACK] * gap[_DUAL] + gap[_SHORTFALL] * (_PRICE - gap[_DUAL])
    return duality_gap
