"""Whether every link has a shape, and what is done about one that has none. No link goes unchecked without a word."""

from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from motiond.models.errors import ErrorCode, MotionError
from motiond.models.geometry.body import PlacedPiece, link_pieces, swept_pieces
from motiond.models.geometry.builtin_capsules import builtin_body
from motiond.models.geometry.struts import strut_hinges
from motiond.models.robot.description import Description
from motiond.models.robot.links import Link, Mount
from motiond.models.robot.model import Robot
from motiond.models.robot.places import LinkPlace, body_lengths, link_bodies, link_places
from motiond.models.schema import unknown_name
from motiond.models.shapes import CollisionTable

_STUB = 0.05  # m: a link that is no longer than this, and has no <visual>, is taken for a mere frame


def shaped_description(
    robot: Robot, table: CollisionTable, has_zones: bool, *, simulated: bool = False
) -> tuple[Description, list[str]]:
    """The description with pieces on all meshes that count and without the others, and warnings for what is left out.

    A shape that cannot be had is refused, unless the check can do without the description's shapes of the robot.

    Args:
        simulated: nothing real will move, so a description that came without any of its meshes may go unchecked.
    """
    require_known("collision.capsules", "link", table.capsules, link_bodies(robot.description))
    description = _without_shapes(robot.description, table.capsules)
    shapeless = _shapeless_warnings(description, table) if table.self_collision or has_zones else []
    if not any(link.collisions or "<collision>" in "".join(link.unreadable) for link in description.links):
        return description, shapeless
    places = link_places(robot.description, robot.chain)
    struts = {name for name, place in places.items() if strut_hinges(robot, place)[0]}
    limbs = _other_limbs(places) - struts
    names = [link.name for link in description.links if link.name in limbs and link.collisions]
    description, warnings = _fitted(_without_shapes(description, limbs), places, table, has_zones, simulated)
    roaming = [link for link in description.links if places[link.name].mounts and link.name not in struts]
    names += [link.name for link in roaming if swept_pieces(places[link.name], link_pieces(link)) is None]
    if names:
        warnings.append(
            f"joints beside the chain could put {_some(names)} anywhere, so they are not checked; use a zone"
        )
    return description, warnings + shapeless


def _other_limbs(places: Mapping[str, LinkPlace]) -> set[str]:
    """All links of a second arm on the base. The sweep of even its first ones would leave the robot no room."""
    origin = [PlacedPiece(np.zeros((2, 3)), 0.0)]
    beside = {name: place for name, place in places.items() if place.mounts and place.body == 0}
    shoulders = {place.mounts[0] for place in beside.values() if swept_pieces(place, origin) is None}
    return {name for name, place in beside.items() if place.mounts[0] in shoulders}


def _fitted(
    description: Description, places: Mapping[str, LinkPlace], table: CollisionTable, has_zones: bool, simulated: bool
) -> tuple[Description, list[str]]:
    """With pieces on all meshes; or, where a shape cannot be had and the cell can do without, on obstacles alone."""
    from motiond.models.geometry.meshes import MeshSearch  # most robots have no mesh, and need no `subprocess`

    search = MeshSearch(description)
    faults = {link.name: f"link {link.name!r}: {text}" for link in description.links for text in link.unreadable_shapes}
    moving = set(range(1, len(description.moving_joints) + 1))
    lacking = {places[name].body for name in search.missing} & moving
    came_bare = not search.paths and 2 * len(lacking) >= len(moving)
    if moving <= {places[name].body for name in table.capsules}:
        outcome = "only the cell file's capsules stand for the robot"
    elif not has_zones and (not table.self_collision or (simulated and came_bare)):
        outcome = f"the links of {description.name} are not checked for collisions"
    elif faults and not search.missing:
        raise _invalid(
            f"{next(iter(faults.values()))}; correct it, or give the link capsules under [collision.capsules]"
        )
    else:
        return search.fitted(), []
    if search.missing or faults:
        problem = search.missing_text() if search.missing else next(iter(faults.values()))
    else:
        try:
            return search.fitted(), []
        except MotionError as error:
            problem = error.message
    obstacles = {link.name for link in description.links if is_obstacle(link, places[link.name])}
    rest = _without_shapes(description, places.keys() - obstacles | search.missing.keys() | faults.keys())
    return MeshSearch(rest).fitted(), [f"{problem}; {outcome}"]


def _shapeless_warnings(description: Description, table: CollisionTable) -> list[str]:
    """For what has no shape in the description or the table: the robot, a moving body, or a part that is drawn."""
    if not has_shapes(description, table):
        return [f"{description.name} has no collision shapes, so self-collision is not checked"]
    bodies, names = link_bodies(description), bare_links(description, table)
    described = _shaped_bodies(description)
    if described - {0}:  # else the user's capsules stand for whole bodies
        names += [
            link.name
            for link in description.links
            if link.visible
            and not (link.collisions or link.unreadable_shapes or link.name in table.capsules)
            and bodies[link.name] in described | {0}
        ]
    return [f"{_some(names)}: no collision shape, so not checked; see [collision.capsules]"] if names else []


def _some(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def is_obstacle(link: Link, place: LinkPlace) -> bool:
    """Whether it stands beside the robot's base. A second shape of the base, such as panda_link0_sc, does not."""
    mount = link.mount
    return mount is not None and place.body == 0 and not (mount == Mount(mount.on) and link.name.startswith(mount.on))


def own_capsules(description: Description) -> CollisionTable | None:
    """Those of a built-in robot, unless the description gives shapes to moving links."""
    return None if _shaped_bodies(description) - {0} else builtin_body(description)


def has_shapes(description: Description, table: CollisionTable) -> bool:
    """Whether any moving link has a shape."""
    bodies = link_bodies(description)
    shaped = _shaped_bodies(description) | {bodies[name] for name, capsules in table.capsules.items() if capsules}
    return bool(shaped - {0} or own_capsules(description))


def bare_links(description: Description, table: CollisionTable) -> list[str]:
    """The first link of each moving body that has no shape, is not listed in the table, and is more than a frame."""
    if own_capsules(description):
        return []
    bodies, shaped = link_bodies(description), _shaped_bodies(description)
    covered = shaped | {bodies[name] for name in table.capsules}
    if shaped - {0}:
        lengths = body_lengths(description)
        visible = {bodies[link.name] for link in description.links if link.visible}
        covered |= {body for body, length in enumerate(lengths) if length <= _STUB and body not in visible}
    return [joint.link for body, joint in enumerate(description.moving_joints, 1) if body not in covered]


def require_shapes(description: Description, table: CollisionTable, reason: str) -> None:
    if bare := bare_links(description, table):
        raise MotionError(
            ErrorCode.INVALID_CELL,
            f"{reason}, and {description.name} has none on {', '.join(bare)}; list each under "
            f"[collision.capsules], as in {bare[0]} = [{{start = [0, 0, 0], end = [0, 0, 400], radius = 80}}], "
            f"or as {bare[0]} = [] if other capsules cover it",
        )


def require_known(key: str, what: str, names: Iterable[str], *tables: Iterable[str]) -> None:
    known = [name for table in tables for name in table]
    for name in names:
        if name not in known:
            problem = unknown_name(what, name, known) if known else f"there is no {what} {name!r}"
            raise MotionError(ErrorCode.INVALID_CELL, f"{key}: {problem}")


def _shaped_bodies(description: Description) -> set[int]:
    bodies = link_bodies(description)
    return {bodies[link.name] for link in description.links if link.collisions}


def _without_shapes(description: Description, names: Container[str]) -> Description:
    links = (replace(link, collisions=(), unreadable=()) if link.name in names else link for link in description.links)
    return replace(description, links=tuple(links))


def _invalid(message: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_MODEL, message)
