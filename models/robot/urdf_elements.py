"""One <joint> or <link> of a URDF file as a record.

A fault in a joint's kinematics refuses the file. One in an inertial, a shape or an effort does not, since makers'
files are full of those and a robot moves without them.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.description import MAX_JOINTS, Joint, Mimic
from motiond.models.robot.links import (
    ZERO,
    BoxGeometry,
    Collision,
    CylinderGeometry,
    Geometry,
    Inertial,
    Link,
    MeshGeometry,
    Mount,
    Origin,
    Piece,
    SphereGeometry,
    Travel,
    Vector3,
)

PIECE = "piece"  # our own element in a <mesh>. A change of its meaning takes another name.
ESTIMATE = "estimated_from"  # our own attribute of an <inertial>
MAX_SIZE = 1000.0  # m: of any length in a shape


def refuse(problem: str, code: ErrorCode = ErrorCode.INVALID_MODEL) -> NoReturn:
    raise MotionError(code, problem)


def attributes(element: Element, tag: str) -> dict[str, str]:
    """Those of the element's first child with this tag."""
    child = element.find(tag)
    return {} if child is None else child.attrib


def mimicked_joint(joint: Element) -> str | None:
    return None if joint.find("mimic") is None else attributes(joint, "mimic").get("joint", "")


def lacks_range(joint: Element) -> bool:
    """Exporters write 0 for both ends where they know none."""
    with suppress(MotionError):
        return not (_number(joint, "limit", "lower") or _number(joint, "limit", "upper"))
    return False


def stroke(joint: Element) -> float:
    """The length [rad or m] of the range, or infinity where there is none."""
    with suppress(MotionError):
        lower, upper = (_number(joint, "limit", end) or 0.0 for end in ("lower", "upper"))
        if upper > lower and joint.get("type") != "continuous":
            return upper - lower
    return math.inf


def read_joint(joint: Element, link: str, *, backwards: bool = False) -> Joint:
    """The step along the chain that leads through `joint` to `link`."""
    name, kind = joint.attrib["name"], joint.get("type")
    xyz, rpy = _vector(joint, "origin", "xyz"), _vector(joint, "origin", "rpy")
    if kind == "fixed":
        return Joint(name, "fixed", link, xyz, rpy, backwards=backwards)
    if kind not in ("revolute", "continuous", "prismatic"):
        refuse(f"joint {name!r} has the type {kind!r}; a chain takes revolute, continuous, prismatic and fixed joints")
    mimic = _mimic(joint)
    lower = upper = None
    if kind != "continuous":
        lower, upper = _number(joint, "limit", "lower"), _number(joint, "limit", "upper")
        if lower is None and upper is None:
            refuse(f'joint {name!r} has no range; give <limit lower="..." upper="..."/>, or make it continuous')
        lower, upper = lower or 0.0, upper or 0.0
    return Joint(
        name,
        "prismatic" if kind == "prismatic" else "revolute",
        link,
        xyz,
        rpy,
        axis=_vector(joint, "axis", "xyz", (1.0, 0.0, 0.0)),
        lower=lower,
        upper=upper,
        velocity=_number(joint, "limit", "velocity") or None,  # exporters write 0 where they know none
        acceleration=_number(joint, "limit", "acceleration"),
        jerk=_number(joint, "limit", "jerk"),
        effort=_effort(joint),
        mimic=mimic,
    )


def read_link(link: Element) -> Link:
    """What can be read of a link's inertial and collision shapes, and what cannot."""
    inertial, collisions, unreadable = None, [], []
    for element in link:
        try:
            if element.tag == "inertial":
                inertial = _inertial(element)
            elif element.tag == "collision":
                collisions.append(Collision(_geometry(element), _origin(element)))
        except MotionError as error:
            unreadable.append(error.message)
    return Link(
        link.attrib["name"],
        inertial,
        tuple(collisions),
        unreadable=tuple(unreadable),
        visible=link.find("visual") is not None,
    )


def read_mounted_link(link: Element, joint: Element, holder: str, joints: Mapping[str, Element]) -> Link:
    """A link beside the chain, which `joint` holds to the link `holder`. `joints` are all of the file's, by name."""
    record, backwards = read_link(link), attributes(joint, "child")["link"] == holder
    if joint.get("type") != "fixed":
        if backwards:  # the joint carries the base, as a rail may, so nothing says where the world beyond it is
            return replace(record, mount=Mount(holder, free=True))
        try:
            return replace(record, mount=Mount(holder, _origin(joint), travel=_travel(joint, joints)))
        except MotionError:
            return replace(record, mount=Mount(holder, free=True))
    try:
        return replace(record, mount=Mount(holder, _origin(joint), backwards))
    except MotionError as error:
        return replace(record, mount=Mount(holder), unreadable=(*record.unreadable, error.message))


def _travel(element: Element, joints: Mapping[str, Element]) -> Travel:
    """A joint goes by its leader's range, since makers often leave a follower's own at zero."""
    prismatic, axis = element.get("type") == "prismatic", _finite_vector(element, "axis", "xyz", (1.0, 0.0, 0.0))
    leader, multiplier, offset = element, 1.0, 0.0
    for _ in range(MAX_JOINTS):
        if (mimic := _mimic(leader)) is None:
            break
        if mimic.joint not in joints:
            refuse("its leader is missing")
        leader, multiplier, offset = (
            joints[mimic.joint],
            multiplier * mimic.multiplier,
            offset + multiplier * mimic.offset,
        )
    if leader.get("type") == "continuous" and not prismatic:
        travel = Travel(element.attrib["name"], False, axis, -math.pi, math.pi, multiplier, offset, leader.get("name"))
    else:
        lower, upper = (_number(leader, "limit", key) for key in ("lower", "upper"))
        if leader.get("type") not in ("revolute", "prismatic") or (lower is None and upper is None):
            refuse("it has no range")
        first, last = (multiplier * (end or 0.0) + offset for end in (lower, upper))
        travel = Travel(leader.attrib["name"], prismatic, axis, first, last, multiplier, offset)
    if mimic or not (math.hypot(*axis) > 1e-9 and abs(travel.first) + abs(travel.last) < MAX_SIZE):
        refuse("its motion is not known")
    return travel


def _mimic(joint: Element) -> Mimic | None:
    if (followed := mimicked_joint(joint)) is None:
        return None
    multiplier = _number(joint, "mimic", "multiplier")
    return Mimic(followed, 1.0 if multiplier is None else multiplier, _number(joint, "mimic", "offset") or 0.0)


def _effort(joint: Element) -> float | None:
    """URDF requires the attribute, so exporters write 0 or -1 where they know none."""
    with suppress(MotionError):
        effort = _number(joint, "limit", "effort")
        if effort is not None and 0 < effort < math.inf:
            return effort
    return None


def _inertial(inertial: Element) -> Inertial:
    (mass,) = _finite(inertial, "mass", "value", 1)
    ixx, ixy, ixz, iyy, iyz, izz = (
        _finite(inertial, "inertia", key, 1)[0] for key in ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
    )
    return Inertial(mass, (ixx, ixy, ixz, iyy, iyz, izz), _origin(inertial), inertial.get(ESTIMATE, "")[:80] or None)


def _geometry(collision: Element) -> Geometry:
    match [shape.tag for shape in collision.findall("geometry/*")]:
        case ["box"]:
            return BoxGeometry(_finite_vector(collision, "geometry/box", "size"))
        case ["cylinder"]:
            radius, length = (_finite(collision, "geometry/cylinder", key, 1)[0] for key in ("radius", "length"))
            return CylinderGeometry(radius, length)
        case ["sphere"]:
            return SphereGeometry(_finite(collision, "geometry/sphere", "radius", 1)[0])
        case ["mesh"] if filename := attributes(collision, "geometry/mesh").get("filename"):
            scale = _finite_vector(collision, "geometry/mesh", "scale", (1.0, 1.0, 1.0))
            return MeshGeometry(filename, scale, tuple(map(_piece, collision.findall(f"geometry/mesh/{PIECE}"))))
    refuse(f"{_named(collision)} needs a <geometry> of one box, cylinder, sphere or mesh with a filename")


def _piece(piece: Element) -> Piece:
    with suppress(KeyError, ValueError):
        start, end, (radius,), hull, (padding,) = (
            [float(word) for word in piece.attrib[key].split()] for key in ("start", "end", "radius", "hull", "padding")
        )
        first, last, *corners = (
            point
            for numbers in (start, end, hull)
            for point in zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True)
        )
        in_range = all(abs(number) <= MAX_SIZE for number in (*start, *end, *hull, radius, padding))
        if in_range and len(start) == len(end) == 3 and min(radius, padding) >= 0:
            return Piece(first, last, radius, tuple(corners), padding)
    refuse(f"<collision> has a damaged <{PIECE}>; run `motiond init` again")


def _origin(element: Element) -> Origin:
    return Origin(_finite_vector(element, "origin", "xyz", ZERO), _finite_vector(element, "origin", "rpy", ZERO))


def _named(element: Element) -> str:
    return f"joint {element.get('name')!r}" if element.tag == "joint" else f"<{element.tag}>"


def _numbers(element: Element, tag: str, key: str, count: int) -> list[float] | None:
    """The numbers in the attribute `key` of the element's child `tag`, or None if there is none."""
    text = attributes(element, tag).get(key)
    if text is None:
        return None
    try:
        numbers = [float(word) for word in text.split()]
    except ValueError:
        numbers = []
    if len(numbers) != count:
        advice = "give a number" if count == 1 else f"give {count} numbers between spaces"
        advice += ", or end the file's name in .xacro" * ("$" in text)
        refuse(f'{_named(element)} has <{tag} {key}="{text[:80]}">; {advice}')
    return numbers


def _number(element: Element, tag: str, key: str) -> float | None:
    numbers = _numbers(element, tag, key, 1)
    return numbers[0] if numbers else None


def _vector(element: Element, tag: str, key: str, default: Vector3 = ZERO) -> Vector3:
    x, y, z = _numbers(element, tag, key, 3) or default
    return x, y, z


def _finite(element: Element, tag: str, key: str, count: int, default: Vector3 | None = None) -> list[float]:
    """Like `_numbers`, for records that do not check themselves. JSON could not hold NaN or infinity."""
    numbers = _numbers(element, tag, key, count) or list(default or ())
    if not numbers or not all(map(math.isfinite, numbers)):
        refuse(f'{_named(element)} needs <{tag} {key}="..."/> with finite numbers')
    return numbers


def _finite_vector(element: Element, tag: str, key: str, default: Vector3 | None = None) -> Vector3:
    x, y, z = _finite(element, tag, key, 3, default)
    return x, y, z
