"""For an arm that lacks axes: the poses of a tool path as the arm can take them, or a refusal that names the axis.

A pose that was rounded becomes the nearest exact one. At a target that is only a position, the missing axes follow.
Poses that the arm does not get to stay as they are, since tracing tells best why it does not.
"""

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.freedom import ROUNDING_ANGLE, ROUNDING_DISTANCE, freedom_of, is_singular
from motiond.models.units import DEGREES_PER_RAD, MM_PER_M
from motiond.planners.cartesian.curve import ToolCurve, curves_through, homogeneous, points_of, position_text
from motiond.planners.cartesian.fitting import carried_to, joints_at
from motiond.planners.cartesian.lines_and_arcs import line_or_arc
from motiond.planners.ik.missing_axes import Miss, axis_names, lacking, missing_axis, why_missed
from motiond.planners.polynomials.piecewise import knot_values, spline
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.moves import BaseMove, CartesianJog, Kind, PoseTarget
from motiond.planners.sequence.notes import Note

_KEPT_ANGLE = 1e-5  # rad: an orientation that the arm misses by less is kept
_SAME_BRANCH = 0.5  # rad or m between two solutions
_JOG_SHARE = 0.1  # of a jog's step that may be lost, so that a small one in a missing direction is no rounding


class PoseFitter:
    """Fits one move's poses in order.

    Attributes:
        joints: (n,) at the last pose so far. Limits are not looked at.
    """

    def __init__(self, move: BaseMove, start: Floats, context: Context) -> None:
        self._move, self._tip, self._context, self.joints = move, move.tool.tip, context, start
        self._freedom = freedom_of(move.tool.tip, move.locked)

    def line_or_arc(self, poses: Floats, kinds: list[Kind]) -> Floats:
        """(2, 4, 4) of a line or (3, 4, 4) of an arc. `kinds` says how much counts of each after the first."""
        if not self._freedom.rounds:
            return poses
        if kinds[-1] == "position":
            poses = self._with_axes_following(poses, kinds)
        if shape := self._shape(poses):
            return np.array([poses[0], *self._fit(*shape, poses[1:], kinds)])
        return poses

    def spline(self, poses: Floats, kind: Kind, last_kind: Kind) -> Floats:
        """(m, 4, 4), less any that repeat the one before. The tool is at the first."""
        if not self._freedom.rounds:
            return poses
        fitted, curves = [poses[0]], curves_through(poses)
        for curve in curves:
            knots = homogeneous(curve.poses(curve.knots[1:]))
            kinds = [kind] * (len(knots) - 1) + [last_kind if curve is curves[-1] else kind]
            fitted += self._fit(curve, curve.knots[1:], knots, kinds)
        return np.array(fitted)

    def curve(self, curve: ToolCurve, kind: Kind) -> ToolCurve:
        """The same curve by the same stations, with its knots fitted. The tool is at its start."""
        if not self._freedom.rounds:
            return curve
        poses = homogeneous(curve.poses(curve.knots))
        poses[1:] = self._fit(curve, curve.knots[1:], poses[1:], [kind] * (len(poses) - 1))
        points, before = points_of(poses), knot_values(curve.spline)[:, 3:]
        points[:, 3:] *= (points[:, 3:] * before).sum(axis=1, keepdims=True)  # with the sign and length that they had
        return ToolCurve(spline(curve.knots, points))

    def jog(self, jog: CartesianJog, here: Floats, target: Floats) -> Floats:
        """The (4, 4) end of a step. The missing axes follow its shift, and its turn comes on top."""
        tip, freedom = self._tip, self._freedom
        if not freedom.rounds:
            return target
        shifted = here.copy()
        shifted[:3, 3] = target[:3, 3]
        wanted: Floats = self._with_axes_following(np.array([here, shifted]), ["position"])[1]
        wanted[:3, :3] = target[:3, :3] @ here[:3, :3].T @ wanted[:3, :3]
        shape = self._shape(np.array([here, wanted]))
        for joints in joints_at(tip, freedom, *shape, self.joints, "pose") if shape else ():
            miss = Miss.between(reached := tip.fk(joints), wanted)
            distance = min(_JOG_SHARE * jog.size.distance + 1e-6, ROUNDING_DISTANCE)
            if miss.within(distance, min(_JOG_SHARE * jog.size.angle, ROUNDING_ANGLE) or ROUNDING_ANGLE):
                return reached
            if miss.distance <= distance or not is_singular(tip, freedom, joints):
                axes, size = axis_names(miss.shift), f"{miss.distance * MM_PER_M:.3g} mm"
                if miss.distance <= distance:
                    axes, size = axis_names(miss.turn, "r"), f"{miss.angle * DEGREES_PER_RAD:.3g} deg"
                problem = f"the step would be missed by {size}; jog in another direction, or jog a joint"
                raise MotionError(ErrorCode.UNREACHABLE, f"{lacking(tip, freedom, axes)}: {problem}")
        return wanted

    def _shape(self, poses: Floats) -> tuple[ToolCurve, Floats] | None:
        """The curve, and the stations of the poses after the first."""
        if shape := line_or_arc(poses, None, self._context.tolerance):
            return shape.curve, np.array([shape.via_station, shape.curve.length][3 - len(poses) :])
        return None

    def _with_axes_following(self, poses: Floats, kinds: list[Kind]) -> Floats:
        """With the orientation that the arm arrives in, at each pose that is only a position."""
        tip, freedom = self._tip, self._freedom
        if not (freedom.follows and (shape := self._shape(poses))):
            return poses
        reached = tip.fk(joints_at(tip, freedom, *shape, self.joints, "pose"))
        if len(reached) < len(kinds) or Miss.between(reached[-1], poses[-1]).angle <= _KEPT_ANGLE:
            return poses
        if Miss.between(poses[0], poses[-1]).angle <= ROUNDING_ANGLE:
            carried = carried_to(tip, freedom, *shape, self.joints)
            reached = reached if carried is None else carried
        if (miss := Miss.between(reached[-1], poses[-1])).angle > ROUNDING_ANGLE:
            self._context.notes.append(
                Note(
                    self._move.number,
                    f": {lacking(tip, freedom, axis_names(miss.turn, 'r'))}, "
                    f"so the tool turns by {miss.angle * DEGREES_PER_RAD:.3g} deg",
                )
            )
        followed = poses.copy()
        for pose, kind, arrival in zip(followed[1:], kinds, reached, strict=True):
            if kind == "position":
                pose[:3, :3] = arrival[:3, :3]
        return followed

    def _fit(self, curve: ToolCurve, places: Floats, poses: Floats, kinds: list[Kind]) -> list[Floats]:
        tip, freedom = self._tip, self._freedom
        rows = joints_at(tip, freedom, curve, places, self.joints, "axis" if "axis" in kinds else "pose")
        fitted = [*tip.fk(rows), *poses[len(rows) :]]
        for index, (pose, kind) in enumerate(zip(poses[: len(rows) + 1], kinds, strict=False)):
            counted: Kind = "pose" if kind == "position" and not freedom.follows else kind
            if index < len(rows):
                self.joints = rows[index]
                if Miss.between(fitted[index], pose, counted).within():
                    continue
            # Near the full stretch, a rounded position alone can be far off in angle. The solver weighs the two.
            found = self._context.targets.solver(PoseTarget(pose, counted, "any"), self._move).solve(pose, self.joints)
            if found.success and np.abs(found.q - self.joints).max() < _SAME_BRANCH:
                fitted[index] = tip.fk(found.q)
                continue
            if index < len(rows) and found.success and Miss.between(fitted[index], pose, "position").within():
                angle = Miss.between(fitted[index], pose, counted).angle * DEGREES_PER_RAD
                problem = f"the path arrives turned {angle:.3g} deg off the pose, which takes another configuration"
                error: MotionError | None = MotionError(ErrorCode.OTHER_CONFIGURATION, f"{problem}; use a joint move")
            elif index < len(rows):
                error = missing_axis(tip, freedom, self.joints, pose, counted)
            else:
                error = None if found.success else why_missed(tip, freedom, found.q, pose, counted)
            if error:
                raise error if len(poses) == 1 else error.reworded(f"at {position_text(pose)}, {error}")
            fitted[index] = pose
        return fitted
