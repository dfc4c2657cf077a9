"""Inertials for a description that has no usable ones: a stated total mass, spread evenly through the links' shapes."""

import numpy as np
from msgspec.structs import replace

from motiond.models.arguments import check_type, checked_number
from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.geometry.body import PlacedPiece, capsule_pieces, link_pieces
from motiond.models.geometry.completeness import bare_links, is_obstacle, own_capsules, shaped_description
from motiond.models.robot.description import Description
from motiond.models.robot.dynamics.moments import as_inertial, link_moments
from motiond.models.robot.links import Link
from motiond.models.robot.model import Robot, check_robot
from motiond.models.robot.places import link_places
from motiond.models.shapes import CollisionTable

AGREEMENT = 0.25  # a description whose total is within this share of the stated mass is believed

_CELLS = 16  # of the grid that measures a piece, along each axis
_FACES = 100  # of the polyhedron that stands for a hull


def estimate_inertials(robot: Robot, mass: float, collision: CollisionTable | None = None) -> Robot:
    """Return a copy of the robot whose links' masses add up to `mass`, as estimated from their shapes.

    If the description has inertials that look real, they are kept if they agree with `mass`, and else scaled to it.

    Args:
        mass: the mass [kg] of the whole arm with its base, as on the data sheet.
        collision: a `CollisionTable`, whose capsules replace the description's shapes.
    """
    check_robot(robot)
    check_type("collision", collision, CollisionTable | None, "a CollisionTable")
    mass, description = checked_number("mass", mass, 0.1, 1e5), robot.description
    places = link_places(description, robot.chain)
    links = {link.name: link for link in description.links} or {name: Link(name) for name in places}
    own = [link for link in links.values() if not is_obstacle(link, places[link.name]) or _moves(link)]
    if robot.dynamics.source == "description":
        basis = "the description's own"
        moments = {link.name: link_moments(link.inertial) for link in own if link.inertial}
        if abs(sum(each[3, 3] for each in moments.values()) - mass) <= AGREEMENT * mass:
            return robot
    else:
        basis, shapes = "the links' shapes", _shapes(robot, collision or CollisionTable())
        moments = {link.name: solid_moments(shapes.get(link.name, [])) for link in own}
        if not any(each[3, 3] for name, each in moments.items() if places[name].body):
            raise _shapeless(description, [joint.link for joint in description.moving_joints])
    scale = mass / sum(each[3, 3] for each in moments.values())
    for name, link in links.items():
        weighs = name in moments and moments[name][3, 3] > 0
        inertial = replace(as_inertial(scale * moments[name]), estimate=basis) if weighs else None
        links[name] = replace(link, inertial=inertial, unreadable=tuple(link.unreadable_shapes))
    return Robot(replace(description, links=tuple(links.values())))


def solid_moments(pieces: list[PlacedPiece]) -> Floats:
    """The (4, 4) moments of the pieces' union, at 1 kg/m³."""
    moments, steps = np.zeros((4, 4)), (np.arange(_CELLS) + 0.5) / _CELLS
    unit_grid = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    for index, piece in enumerate(pieces):
        corners, padding = piece.hull[:2] if piece.hull else (piece.ends, piece.radius)
        low, size = corners.min(axis=0) - padding, np.ptp(corners, axis=0) + 2 * padding
        points = low + unit_grid * size
        points = points[_holds(piece, points)]
        for earlier in pieces[:index]:
            points = points[~_holds(earlier, points)]
        homogeneous = np.column_stack([points, np.ones(len(points))])
        moments += homogeneous.T @ homogeneous * size.prod() / len(unit_grid)
    return moments


def _holds(piece: PlacedPiece, points: Floats) -> np.ndarray:
    start, along = piece.ends[0], piece.ends[1] - piece.ends[0]
    shares = ((points - start) @ along / (along @ along or 1.0)).clip(0, 1)
    inside = np.linalg.norm(points - start - shares[:, None] * along, axis=1) <= piece.radius
    if piece.hull:
        reaches = (piece.hull.corners @ _NORMALS).max(axis=0) + piece.hull.padding
        inside[inside] = (points[inside] @ _NORMALS <= reaches).all(axis=1)
    return np.asarray(inside)


def _normals() -> Floats:
    """(3, m) directions: the axes, and a Fibonacci spiral over the sphere."""
    z, angles = np.linspace(-1, 1, _FACES), np.arange(_FACES) * np.pi * (3 - 5**0.5)
    across = np.sqrt(1 - z**2)
    return np.hstack([np.eye(3), -np.eye(3), [across * np.cos(angles), across * np.sin(angles), z]])


_NORMALS = _normals()


def _shapes(robot: Robot, table: CollisionTable) -> dict[str, list[PlacedPiece]]:
    """Those that the collision check uses, each in its link's frame."""
    description = shaped_description(robot, table, has_zones=False)[0]
    if bare := bare_links(description, table):
        raise _shapeless(description, bare)
    stated = (own_capsules(description) or CollisionTable()).capsules | table.capsules
    described = {link.name: link_pieces(link) for link in description.links}
    return described | {name: capsule_pieces(capsules) for name, capsules in stated.items()}


def _moves(link: Link) -> bool:
    return bool(link.mount and link.mount.travel)


def _shapeless(description: Description, names: list[str]) -> MotionError:
    return MotionError(
        ErrorCode.INVALID_MODEL,
        f"the mass is spread through the links' shapes, and {description.name} has none on {', '.join(names)}; "
        "bring its collision meshes, or give those links capsules under [collision.capsules]",
    )
