"""Why a search died out, and what would work."""

from collections import Counter

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode
from motiond.models.robot.tracks import YAW
from motiond.models.units import format_joint_value
from motiond.planners.verifier.collision.checker import Contact
from motiond.planners.whole_path.entries import postures_at
from motiond.planners.whole_path.gaps import Gaps
from motiond.planners.whole_path.problem import Blocked, PathProblem
from motiond.planners.whole_path.search import DeadEnd
from motiond.planners.whole_path.stations import STRIDE, Stations

_QUICK_STARTS, _STARTS, _WITNESSES = 32, 1024, 16
_AT_LIMIT = 0.5  # of a joint's comfort margin


def require_poses_ahead(problem: PathProblem, stations: Stations, gaps: Gaps, reached: int) -> None:
    """Raise `Blocked` for the first pose in the step after a station that the robot cannot take at all."""
    for station in range(max(reached + 1, 0), min(reached + 1 + STRIDE, len(stations.distances))):
        if found := _impossible(problem, stations, gaps, station):
            raise found


def require_poses(problem: PathProblem) -> None:
    """Likewise along the whole path, by a quick look at each step."""
    stations, gaps = Stations.along(problem.curves), Gaps(problem)
    for station in range(STRIDE, len(stations.distances), STRIDE):
        postures = postures_at(problem, stations.pose(station), problem.kind(station), problem.free, _QUICK_STARTS)
        if not (len(postures) and (~gaps.touch(postures) & (gaps.on_floor(postures) >= 0)).any()):
            require_poses_ahead(problem, stations, gaps, station - STRIDE)


def cause_of(dead_end: DeadEnd, problem: PathProblem, stations: Stations) -> Blocked:
    """What stops the ways that got farthest."""
    if dead_end.station < 0:
        cause = "something is in the way of the joint move to it"
        return Blocked(0.0, ErrorCode.COLLISION, cause, "give lift_off, or make a free move to that pose first")
    distance, tip, nodes = float(stations.distances[dead_end.station]), problem.tip, dead_end.nodes
    room = np.minimum(nodes - tip.lower, tip.upper - nodes)
    shares = ((room < _AT_LIMIT * problem.comfort()) & problem.free & ~problem.reluctant).mean(axis=0)
    if tip.tracks:
        shares[:YAW] = 0.0
    if dead_end.station and (joints := np.flatnonzero(shares > 0.5).tolist()):
        limits = np.where((nodes - tip.lower < tip.upper - nodes).mean(axis=0) > 0.5, tip.lower, tip.upper)
        named = [f"{tip.joint_names[joint]} at {format_joint_value(tip, joint, limits[joint])}" for joint in joints]
        cause = f"no way goes on within the joints' limits, with {' and '.join(named)}"
        name = tip.joint_names[joints[0]]
        return Blocked(distance, ErrorCode.JOINT_LIMIT, cause, joint=name, strained=dead_end.strained)
    zones = " and clear of the zones" * bool(problem.checker.scene.zones)
    how = "within its floor area, without sliding sideways" if problem.drives else "within its limits"
    return Blocked(distance, ErrorCode.UNREACHABLE, f"the robot cannot go on {how}{zones}", strained=dead_end.strained)


def touching(problem: PathProblem, distance: float, contact: Contact, is_hopeless: bool) -> Blocked:
    is_zone = contact.other in {zone.name for zone in problem.checker.scene.zones}
    other, code = ("zone ", ErrorCode.COLLISION) if is_zone else ("", ErrorCode.SELF_COLLISION)
    cause = f"{contact.link!r} would come too close to {other}{contact.other!r}"
    remedy = "move the path away from it, or tilt the tool there"
    if is_hopeless:
        cause += ", however the robot stands"
    return Blocked(distance, code, cause, remedy, is_hopeless=is_hopeless)


def _impossible(problem: PathProblem, stations: Stations, gaps: Gaps, station: int) -> Blocked | None:
    distance = float(stations.distances[station])
    postures: Floats = postures_at(problem, stations.pose(station), problem.kind(station), problem.free, _STARTS)
    if not len(postures):
        how = ", wherever the base may stand" if problem.drives else ", with any spin" * problem.free_spin
        cause, remedy = f"the path leaves the robot's reach{how}", "bring the path nearer, or tilt the tool there"
        return Blocked(distance, ErrorCode.UNREACHABLE, cause, remedy, is_hopeless=True)
    if not len(postures := postures[gaps.on_floor(postures) >= 0]):
        cause, remedy = "the vehicle would have to leave its floor area", "widen floor_area, or bring the path nearer"
        return Blocked(distance, ErrorCode.OUTSIDE_FLOOR_AREA, cause, remedy, is_hopeless=True)
    least = gaps.at(postures).min(axis=1, initial=np.inf)
    contacts = [problem.checker.contact(joints) for joints in postures[np.argsort(-least)[:_WITNESSES]]]
    if least.max() >= 0 and None in contacts:
        return None
    commonest = Counter(contact._replace(depth=0.0) for contact in contacts if contact).most_common(1)
    return touching(problem, distance, commonest[0][0], is_hopeless=True) if commonest else None
