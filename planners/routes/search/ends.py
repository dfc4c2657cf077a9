"""The ends of a search: which goals are clear, what blocks the others, and the way out of a zone at the start."""

from collections.abc import Callable

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, Hit, MotionError
from motiond.models.shapes import in_order
from motiond.models.units import MM_PER_M
from motiond.planners.routes.clearance.queries import clearances
from motiond.planners.routes.clearance.records import Space
from motiond.planners.verifier.collision import CollisionChecker

_SURELY_CLEAR = 1e-4  # m; nearer than this, the verifier decides
_ESCAPE_TRAVELS = 0.01 * 1.5 ** np.arange(15)  # m, up to 3
_ESCAPE_SAMPLES, _ESCAPE_TRIES = 256, 24  # for each travel


def clear_goals(checker: CollisionChecker, space: Space, ends: Floats) -> tuple[bool, list[int]]:
    """Whether the start, the first of (m, n) `ends`, overlaps something; and which of the goals after it are clear."""
    gaps = (clearances(space, ends, _SURELY_CLEAR) + space.margin).tolist()
    clear = [gap >= _SURELY_CLEAR or (gap > 0 and checker.is_clear(q)) for gap, q in zip(gaps, ends, strict=True)]
    if usable := [goal for goal, is_clear in enumerate(clear[1:]) if is_clear]:
        return not clear[0], usable
    advice = "move the target" + ", or put the part down with a line" * bool(checker.carried)
    raise _blocked(checker, ends[1 + np.argmax(gaps[1:])], "at the target", advice)


def way_out(checker: CollisionChecker, space: Space, start: Floats, bounds: Floats, seed: int) -> Floats:
    """`nearest_way_out` for an arm, whose joints may move in any direction."""
    rng = np.random.default_rng(seed)

    def draw(travel: float) -> Floats:
        ways = rng.normal(size=(_ESCAPE_SAMPLES, len(start))) * (rng.random((_ESCAPE_SAMPLES, len(start))) < 0.6)
        ways /= np.linalg.norm(ways, axis=1, keepdims=True) + 1e-9
        return np.asarray(start + ways * np.minimum(travel / space.levers, 10 * travel)).clip(*bounds)

    return nearest_way_out(checker, space, start, draw, "straight move", _SURELY_CLEAR)


def nearest_way_out(
    checker: CollisionChecker, space: Space, start: Floats, draw: Callable[[float], Floats], moves: str, gap: float
) -> Floats:
    """Joints with more than `gap` [m] near a start that overlaps, which a straight move reaches without going deeper.

    Args:
        draw: gives (m, n) joints that are about so many m of travel from the start.
        moves: what kinds of move those are, for the refusal.
    """
    for travel in _ESCAPE_TRAVELS.tolist():
        points = draw(travel)
        gaps = clearances(space, points, travel) + space.margin
        for index in np.argsort(-gaps, kind="stable")[:_ESCAPE_TRIES]:
            if gaps[index] > gap and checker.is_clear_between(start, points[index]):
                return np.asarray(points[index])
    raise _blocked(checker, start, "at the start", f"no {moves} leads out without going deeper, so jog it clear")


def _blocked(checker: CollisionChecker, q: Floats, where: str, advice: str) -> MotionError:
    """The refusal that names what touches at joints `q`."""
    contact = checker.contact(q)
    if contact is None:
        return MotionError(ErrorCode.COLLISION, f"{where}, the robot has no room to move; {advice}")
    zone = next((zone for zone in checker.scene.zones if zone.name == contact.other), None)
    shapes = {shape.name: shape for shape in checker.scene.capsules}
    other = zone or shapes[contact.other]
    place = f"inside {other.kind}" if zone is None else "outside keep-in zone" if zone.keep_in else "inside zone"
    return MotionError(
        ErrorCode.SELF_COLLISION if other.is_of_robot else ErrorCode.COLLISION,
        f"{where}, {shapes[contact.link].kind} {contact.link!r} is {contact.depth * MM_PER_M:.1f} mm {place} "
        f"{contact.other!r}; {advice}",
        hit=Hit(q.tolist(), contact.link, contact.other, carried=in_order(checker.carried)),
    )
