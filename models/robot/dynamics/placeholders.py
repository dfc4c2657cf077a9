"""Whether a description's inertials and efforts are meant, or only fill the fields that URDF and simulators demand."""

import math
from collections import Counter

import numpy as np

from motiond.models.robot.description import Description
from motiond.models.robot.dynamics.moments import inertia_tensor
from motiond.models.robot.links import ZERO, Inertial, Link
from motiond.models.robot.places import body_lengths, link_bodies

_TOKEN_MASS = 1e-3  # kg: what a file gives a link so that a simulator keeps it
_MAX_MASS = 1e5  # kg
_LONG_LINK = 0.1  # m: a drawn link of more than this length cannot be massless
_ALIKE = 3  # so many joints or links with the same numbers are no accident
_NO_LIMIT = 1e6  # N m or N


def inertials_problem(description: Description) -> str | None:
    """Why the inertials of the moving links are of no use, or None if they look real."""
    bodies, joints = link_bodies(description), description.moving_joints
    links = [link for link in description.links if bodies[link.name] or (link.mount and link.mount.travel)]
    lengths = body_lengths(description)
    for link in links:
        if problem := _link_problem(link, max(1.0, sum(lengths))):
            return f"link {link.name!r} {problem}"
    weighty = [(link, link.inertial) for link in links if link.inertial and link.inertial.mass > _TOKEN_MASS]
    massless = set(range(1, len(joints) + 1)) - {bodies[link.name] for link, _ in weighty}
    if len(massless) == len(joints):
        return "its moving links have no mass"
    if any(inertial.estimate for _, inertial in weighty):
        return None
    drawn = {bodies[link.name] for link in links if link.visible or link.collisions}
    for body in sorted(massless):
        if 2 * len(massless) > len(joints) or (body in drawn and lengths[body] > _LONG_LINK):
            return f"link {joints[body - 1].link!r} has no mass"
    stock = Counter((each.mass, each.inertia) for link, each in weighty if not link.mount and _is_featureless(each))
    for (mass, _), count in stock.most_common(1):
        if count >= _ALIKE and 2 * count > len(joints):
            return f"{count} of its links have the same placeholder inertial of {mass:g} kg"
    return None


def efforts_problem(description: Description) -> str | None:
    """Why the efforts are no top torques, or None if they look real."""
    joints = description.independent_joints
    for joint in joints:
        if joint.effort is None:
            return f"joint {joint.name!r} has no effort"
        if joint.effort >= _NO_LIMIT:
            return f"joint {joint.name!r} has the placeholder effort {joint.effort:g}"
    turning = [joint.effort for joint in joints if joint.kind == "revolute"]
    for efforts, what in (([joint.effort for joint in joints], "joints"), (turning, "revolute joints")):
        if len(efforts) >= _ALIKE and len(set(efforts)) == 1:
            return f"all its {what} have the same placeholder effort of {efforts[0]:g}"
    return None


def _link_problem(link: Link, robot_size: float) -> str | None:
    if faults := [text for text in link.unreadable if text not in link.unreadable_shapes]:
        return f"cannot be read ({faults[0]})"
    if (inertial := link.inertial) is None or 0 <= inertial.mass <= _TOKEN_MASS:
        return None
    if not 0 < inertial.mass <= _MAX_MASS:
        return f"has a mass of {inertial.mass:g} kg"
    if math.hypot(*inertial.origin.xyz) > 2 * robot_size:
        return f"has its centre of mass {math.hypot(*inertial.origin.xyz):g} m away"
    most = max(map(abs, inertial.inertia))
    if not link.mount and most > inertial.mass * robot_size**2:
        return f"has an inertia of {most:g} kg m², too much for its {inertial.mass:g} kg on a robot of this size"
    if np.linalg.eigvalsh(inertia_tensor(inertial))[0] < -1e-4 * inertial.mass:  # files round their numbers
        return "has a negative moment of inertia"
    return None


def _is_featureless(inertial: Inertial) -> bool:
    """A ball, or a mass on the link's origin. Equal links that were really worked out are neither."""
    ixx, ixy, ixz, iyy, iyz, izz = inertial.inertia
    return inertial.origin.xyz == ZERO or (0 < ixx == iyy == izz and not (ixy or ixz or iyz))
