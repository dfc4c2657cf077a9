"""Planning a run: its curves, the joints along all of them at once, the way to its start, and its parts."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from itertools import accumulate, chain

import numpy as np
from msgspec.structs import replace

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError, in_move
from motiond.models.trajectory import JointState
from motiond.models.units import MM_PER_M
from motiond.planners.cartesian.tracing import longest_path
from motiond.planners.mobile.tool_paths import AT_POSE
from motiond.planners.sequence.cartesian_moves import spline_approach
from motiond.planners.sequence.context import Context
from motiond.planners.sequence.free.routing import plan_free_move
from motiond.planners.sequence.joint_moves import plan_joint_move
from motiond.planners.sequence.legs import Leg
from motiond.planners.sequence.moves import FreeMove, JointMove, Polyline, PoseTarget, Spline
from motiond.planners.sequence.parts import JointPart, Part, UnblendablePart
from motiond.planners.sequence.singularity_guard import check_path, small_step_to
from motiond.planners.sequence.whole_paths.drafts import Draft, drafts_of
from motiond.planners.sequence.whole_paths.lifting import free_way, lifted_part, overlaps_of
from motiond.planners.sequence.whole_paths.runs import Run
from motiond.planners.verifier.collision import CollisionChecker
from motiond.planners.whole_path.passes import Pass, plan_passes
from motiond.planners.whole_path.problem import Blocked, PathProblem

_STANDS_BADLY = 0.5  # m; a path that is blocked sooner than this is blocked by where the robot begins


class RunPlanner:
    """For one run, from where the robot is before it."""

    def __init__(self, run: Run, start: JointState, context: Context) -> None:
        first = run.first
        self._run, self._start = run, start
        self._opening_context = context.carrying((run.opening or first).carried)
        self._context = context.carrying(first.carried)
        self._clear_of = context.checker.carrying(first.carried.difference(*(move.puts_down for move in run.moves)))
        self._ways_in: dict[bytes | None, JointPart | UnblendablePart] = {}
        here = run.entry.pose if run.entry else first.tool.tip.fk(start.position)
        drafts = drafts_of(run.moves, here, start.position, self._context)
        lengths = accumulate(sum(curve.length for curve in draft.curves) for draft in drafts)
        self._drafts = drafts[: max(sum(length <= longest_path(context.robot) for length in lengths), 1)]

    def parts(self) -> list[Part]:
        """Of its first moves, which are all unless it is too long to hold at once."""
        run, dof = self._run, self._context.robot.dof
        passes = self._passes() if any(draft.curves for draft in self._drafts) else []
        joints = passes[0].paths[0].start[:dof] if passes else None
        way_in = self._way_in(joints) if run.entry else None
        joints = way_in.end if way_in else self._start.position
        parts = self._parts_of(passes, joints)
        if way_in and not run.opening:  # a spline's own joint move
            spline = parts[0]
            assert isinstance(way_in, UnblendablePart) and isinstance(spline, UnblendablePart)
            return [spline._replace(legs=[*way_in.legs, *spline.legs]), *parts[1:]]
        return [way_in, *parts] if way_in else parts

    def _parts_of(self, passes: list[Pass], joints: Floats) -> list[Part]:
        parts, paths = list[Part](), iter(passes[0].paths if passes else ())
        for draft in self._drafts:
            if len(passes) > 1 and draft.strokes:
                first = self._run.first
                assert isinstance(first, Spline | Polyline)
                return [*parts, lifted_part(first, draft.strokes, passes, self._context)]
            own = [next(paths) for _ in draft.curves]
            with in_move(draft.moves[0].number):
                for curve, path in zip(draft.curves, own, strict=True):
                    check_path(self._context.robot, curve, path)
            parts += draft.parts(joints, own)
            joints = parts[-1].end
        return parts

    def _passes(self) -> list[Pass]:
        first, context, entry = self._run.first, self._context, self._run.entry
        curves = [curve for draft in self._drafts for curve in draft.curves]
        speeds = [speed for draft in self._drafts for speed in draft.speeds]
        start = self._start.position
        if entry:
            with in_move((self._run.opening or first).number):
                start = context.base.search_start(entry, self._run.opening or first, start, context.targets)
        problem = context.base.path_problem(first, curves, speeds, start, context.tolerance, self._checker)
        lift, overlaps = (first.lift_off, overlaps_of(first, speeds)) if first.process else (0.0, [])
        plan = partial(plan_passes, lift=lift, overlaps=overlaps)
        if entry and (context.robot.tracks or (entry.near is None and entry.chosen is None)):
            if entry.near is None and small_step_to(entry, first.tool.tip.fk(self._start.position)):
                with suppress(Blocked, MotionError):  # a tool that is at the work had better stay there
                    nearest = self._way_in(None).end
                    return context.base.plan_path(problem._replace(start=nearest), [nearest], plan)
            problem = problem._replace(can_enter=self._can_enter, fixed_first_spin=entry.kind == "pose")
        entries = self._usual_entries()
        try:
            with in_move(first.number):
                return context.base.plan_path(problem, entries, plan)
        except Blocked as blocked:
            raise self._refusal(blocked, problem) from None

    @cached_property
    def _checker(self) -> CollisionChecker:
        room = self._context.room.needed
        return self._clear_of.widened(room) if room else self._clear_of

    def _usual_entries(self) -> Iterable[Floats]:
        """The joints from which to try a parked base, as they would be chosen without a look ahead."""
        run, start, context = self._run, self._start.position, self._context
        if not context.robot.tracks or run.first.spins:
            return ()
        if run.opening:
            return [self._way_in(None).end]
        if not isinstance(run.first, Spline):
            return [start]
        is_there = np.abs(run.first.tool.tip.fk(start) - run.first.entry.pose).max() < AT_POSE
        return chain([start] * bool(is_there), context.base.parked_entries(run.first, start, context.targets))

    def _can_enter(self, joints: Floats) -> bool:
        """A move that may find its own way is taken to find one."""
        opening = self._run.opening
        if isinstance(opening, FreeMove) or (not opening and self._run.first.lift_off):
            return True
        try:
            return self._is_clear(self._way_in(joints))
        except MotionError:
            return False

    def _is_clear(self, way_in: JointPart | UnblendablePart) -> bool:
        motion = (way_in.leg if isinstance(way_in, JointPart) else way_in.legs[0]).motion
        checker = self._opening_context.checker if self._run.opening else self._clear_of
        return not motion.duration or checker.widened(self._context.room.needed).is_clear_throughout(motion)

    def _way_in(self, joints: Floats | None) -> JointPart | UnblendablePart:
        """The joint move to these (n,) joints at the first pose, or to its nearest solution."""
        usual = self._ways_in.get(None)
        if usual and joints is not None and (usual.end == joints).all():
            return usual
        if (key := None if joints is None else joints.tobytes()) not in self._ways_in:
            assert self._run.entry
            self._ways_in[key] = self._joint_move_to(replace(self._run.entry, chosen=joints))
        return self._ways_in[key]

    def _joint_move_to(self, target: PoseTarget) -> JointPart | UnblendablePart:
        opening, first, start, context = self._run.opening, self._run.first, self._start, self._opening_context
        if isinstance(opening, FreeMove):
            return plan_free_move(replace(opening, target=target), start, context)
        if isinstance(opening, JointMove):
            return plan_joint_move(replace(opening, target=target), start, context)
        assert isinstance(first, Spline)
        with in_move(first.number):
            leg: Leg = spline_approach(first, start.position, context, target.chosen)
        part = UnblendablePart.of(first, [leg], "")
        if first.lift_off and not self._is_clear(part):
            return part._replace(legs=[free_way(first, start.position, part.end, context)])
        return part

    def _refusal(self, blocked: Blocked, problem: PathProblem) -> MotionError:
        index, station = problem.place_of(blocked.distance)
        owners: list[tuple[Draft, int]] = [(draft, own) for draft in self._drafts for own in range(len(draft.curves))]
        draft, index = owners[index]
        move, place = draft.place(index, station)
        if self._run.first.lift_off:
            remedy = "lifting off does not get past it either, so move the path aside, or tilt the tool there"
        elif not problem.can_enter and blocked.distance < _STANDS_BADLY:
            how = "to its first pose" if problem.tip.tracks else "that has free_spin"
            remedy = f"begin with a joint move {how}, and no near, so that the robot can stand to suit the path"
        elif isinstance(move, Spline | Polyline):
            remedy = "give lift_off, which lets the tool lift off and take the path up again"
        else:
            remedy = "split the path there with a joint move, or make it one move with through and lift_off"
        refusal = blocked.refusal(problem, place.name, remedy)
        shorter = f", or {place.remedy}" * place.is_in_lead
        room = self._context.room.needed * (refusal.code is ErrorCode.COLLISION) * MM_PER_M
        needs = f"; the driver needs {room:.2g} mm of room around the zones" if room else ""
        return refusal.reworded(f"{refusal}{shorter}{needs}").in_move(move.number)
