"""Judges one job by the emulator's true joints and the output word, and by nothing that the daemon sent or logged."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tests.conformance.geometry import along_polyline, angle_between, passing_distance
from tests.conformance.parts import PART_RULES, growth_by_sample, part_violations
from tests.conformance.scripts import GLUE
from tests.conformance.signal_rules import SIGNAL_RULES, explains_fault, signal_violations

RULES = (
    "target missed",
    "output misplaced",
    "zone entered",
    "path left",
    "fault without cause",
    "motion not ordered",
    *SIGNAL_RULES,
    *PART_RULES,
    "recovery wrong",
)
JOINT_MOVE_CORRIDOR = 0.01  # m; a joint move is told no tolerance, but further than this is another motion
JOINT_OVERSHOOT = 0.005  # rad or m beyond a joint move's ends
HANDOVER = 0.05  # s that the word may take from the streamer to the service's register
STOP_AFTER_FAULT = 2.0  # s
TURNING = 1e-4  # m by which a tool that has passed a corner is farther from it again
SAG = 0.005  # rad or m that a joint may settle on its brake


class Change(NamedTuple):
    """An output changed after `earliest` and before `latest`, the two polls around it."""

    bit: int
    earliest: float
    latest: float


class Violation(NamedTuple):
    rule: str
    detail: str


@dataclass
class Observation:
    """What was seen of one job, from before it was sent until the cell was ready for the next."""

    outcome: str = ""
    error: dict | None = None
    tolerance: float = 0.0  # m, as the job was told
    times: np.ndarray | None = None  # of the true joints: the first is the start, and rests are left out
    joints: np.ndarray | None = None
    reading_error: np.ndarray | None = None  # at the start, between the true joints and those reported
    changes: list[Change] = field(default_factory=list)
    word: int = 0  # at the end
    word_before: int = 0
    started: bool = True  # or a fault has dropped it first
    carried_before: bool = False  # the part, as the daemon says
    carried_after: bool = False
    notes: list[str] = field(default_factory=list)
    holds: list[tuple[float, float]] = field(default_factory=list)  # while the daemon said `held`
    ended: float = np.inf  # when the outcome was read
    disturbed: list[str] = field(default_factory=list)  # hold, override, abort or fault, as each was ordered
    fault_at: float = np.inf  # when a fault was injected
    stops_on_path: bool = True  # despite that fault
    stays_clear: bool = False  # of zones, even if not on its path
    posted: float = -np.inf  # when the job was about to be sent
    reports: dict = field(default_factory=dict)  # by input, in a cell with signals
    watch: list[tuple[float, float, bool]] = field(default_factory=list)  # asked, answered, and the watch output
    done_legs: int = 0  # those of the jobs that are done, where several run as one motion
    cuts_glue: bool = False  # a job was replaced, or one behind it refused
    may_time_out: bool = False  # a move has a time-out, and its input is not there throughout


class Standard(NamedTuple):
    """What the cell promises."""

    tip: object
    obstacles: object
    arrival: np.ndarray  # rad or m: `settle_tolerance`, and what the encoders are off by
    servo_error: np.ndarray  # rad or m by which the emulated servos are set to miss their own command
    output_delay: float  # s by which an output on the way may be late
    signal_zones: object = None


def judge(legs, seen, standard):
    return list(_Judge(legs, seen, standard).violations())


def passed_targets(legs, seen, standard):
    return len(_Judge(legs, seen, standard).arrivals)


class _Judge:
    def __init__(self, legs, seen, standard):
        self.legs, self.seen, self.standard = legs, seen, standard
        self.poses = standard.tip.fk(seen.joints)
        self.places = self.poses[:, :3, 3]
        # A drive that loses its power or its orders brakes as it can.
        self.controlled = len(seen.times) if seen.stops_on_path else int(np.searchsorted(seen.times, seen.fault_at))
        # An arm that is within `arrival` of a target has its tool within this distance and angle of it.
        self.near, self.near_angle = self.tool_shift(np.minimum(standard.arrival, np.ptp(seen.joints, axis=0) + 1e-3))
        self.tolerance = seen.tolerance + self.tool_shift(standard.servo_error)[0]
        self.encoder_shift = self.tool_shift(seen.reading_error)[0]
        self.arrivals = []  # a sample for each target that was passed, in order
        since = 0
        for leg in legs:
            if not len(there := np.flatnonzero(self.at_target(leg)[since:])):
                break
            self.arrivals.append(since := since + int(there[0]))
            since += self.closest_approach(leg, since) if leg.blend else 0
        self.growth = growth_by_sample(self)

    def violations(self):
        seen = self.seen
        if seen.outcome == "done":
            if len(self.arrivals) < len(self.legs):
                yield Violation("target missed", self.shortfall())
            elif not self.at_target(self.legs[-1])[-1]:
                yield Violation("target missed", "it did not end at its last target")
        elif len(self.arrivals) < seen.done_legs:
            yield Violation("target missed", f"a job is done, but {self.shortfall()}")
        expected = ["done", "refused", *["aborted"] * bool({"abort", "refused after braking"} & set(seen.disturbed))]
        if seen.outcome not in expected and seen.fault_at == np.inf and not explains_fault(seen):
            yield Violation("fault without cause", f"{seen.outcome}: {seen.error}")
        clearance = self.standard.obstacles.clearance(self.places[: None if seen.stays_clear else self.controlled + 1])
        # A robot that starts inside a zone may leave it, along a path that has its tolerance.
        if clearance.min() < (0.0 if clearance[0] >= 0 else clearance[0] - self.tolerance):
            yield Violation("zone entered", f"by {-1000 * clearance.min():.2f} mm")
        for index in range(min(len(self.arrivals) + 1, len(self.legs))):
            yield from self.path(index)
        yield from self.outputs()
        yield from self.stillness()
        yield from (Violation(*each) for each in part_violations(self))
        if self.standard.signal_zones:
            yield from (Violation(*each) for each in signal_violations(self))

    @staticmethod
    def kept_bits(leg):
        return {*leg.bits, *(bit for _, bit in leg.switches)} - {GLUE}

    def tool_shift(self, errors):
        """The most that these errors of the joints, together, move and turn the tool."""
        joints = self.seen.joints[:: 1 + len(self.seen.joints) // 4]
        nudged = self.standard.tip.fk(joints[:, None] + np.diag(errors))
        distances = np.linalg.norm((nudged - self.standard.tip.fk(joints)[:, None])[..., :3, 3], axis=2)
        return distances.sum(axis=1).max(), angle_between(nudged[0], self.poses[0]).sum()

    def at_target(self, leg, slack=1.0):
        if leg.blend is not None:
            radius = leg.blend + self.tolerance if leg.blend else self.corridor(leg)
            return passing_distance(self.places, leg.pose[:3, 3]) <= radius + (slack - 1) * self.near
        if leg.joints is not None:
            return (np.abs(self.seen.joints - leg.joints) <= slack * self.standard.arrival).all(axis=1)
        close = np.linalg.norm(self.places - leg.pose[:3, 3], axis=1) <= slack * self.near
        return close & (angle_between(self.poses, leg.pose) <= slack * self.near_angle)

    def closest_approach(self, leg, first):
        """How many samples after `first` the tool turns away from a corner. Short strokes have overlapping blends."""
        distances = np.linalg.norm(self.places[first:] - leg.pose[:3, 3], axis=1)
        leaving = np.flatnonzero(distances > np.minimum.accumulate(distances) + TURNING)
        return int(np.argmax(distances <= distances[: leaving[0]].min() + TURNING)) if len(leaving) else 0

    def corridor(self, leg):
        return self.tolerance if leg.on_tool_path else max(self.tolerance, JOINT_MOVE_CORRIDOR)

    def shortfall(self):
        index = len(self.arrivals)
        later = self.places[self.arrivals[-1] if index else 0 :]
        nearest = np.linalg.norm(later - self.legs[index].pose[:3, 3], axis=1).min()
        return f"target {index + 1} of {len(self.legs)} was not passed in its turn, by {1000 * nearest:.2f} mm"

    def way_to(self, index):
        """The samples from the last target to this one, or to the end of the motion."""
        first = self.arrivals[index - 1] if index else 0
        passed = index < len(self.arrivals) and index + 1 < len(self.legs)
        return np.arange(first, min(self.arrivals[index] + 1 if passed else len(self.places), self.controlled))

    def path(self, index):
        leg, samples = self.legs[index], self.way_to(index)
        if leg.path is None or not len(samples):
            return
        places, corridor = self.places[samples], self.corridor(leg)
        # Where it came from, the tool is still on the last path or in its blend. The job may start a reading away.
        before = self.legs[index - 1] if index else None
        origin = self.near if before is None or before.blend is None else before.blend + self.corridor(before)
        free = np.linalg.norm(places - leg.path[0], axis=1) <= origin + corridor
        free |= np.linalg.norm(places - leg.path[-1], axis=1) <= (leg.blend or self.near) + corridor
        corridor += 0.0 if index else self.tool_shift(self.seen.reading_error)[0]
        if free.all():
            return
        distance, travel = along_polyline(places[~free], leg.path)
        if distance.max() > corridor:
            rule = "path left" if leg.on_tool_path else "motion not ordered"
            yield Violation(
                rule, f"{1000 * distance.max():.2f} mm off the way to target {index + 1}, over {1000 * corridor:.2f}"
            )
        elif (back := (np.maximum.accumulate(travel) - travel).max()) > 2 * corridor:
            yield Violation("motion not ordered", f"{1000 * back:.1f} mm backwards on the way to target {index + 1}")
        elif leg.span is not None and leg.blend is None and (before is None or before.blend is None):
            joints = self.seen.joints[samples]
            beyond = np.maximum(leg.span[0] - joints, joints - leg.span[1]) - self.standard.arrival
            beyond = beyond[(beyond.max(axis=1) <= 0).argmax() :]  # the tool may still be turning at the last target
            if beyond.max() > JOINT_OVERSHOOT:
                yield Violation("motion not ordered", f"joint {beyond.max(axis=0).argmax() + 1} left its span")

    def stay(self, index):
        """When the arm came to a target, and when it had clearly left again."""
        arrival, times = self.arrivals[index], self.seen.times
        away = np.flatnonzero(~self.at_target(self.legs[index], slack=2.0)[arrival + 1 :])
        # Samples are noted after the motion, so the arm may have been there since the one before.
        came = max(times[max(arrival - 1, 0)], times[arrival] - 0.01)
        return came, times[arrival + 1 + away[0]] if len(away) else np.inf

    def windows(self):
        """For each output, from when until when it may switch. It has none if the arm never got to its place."""
        delay, windows = self.standard.output_delay, {}
        for index, leg in enumerate(self.legs[: len(self.arrivals) + 1]):
            if index < len(self.arrivals):
                came, left = self.stay(index)
                last = left - leg.dwell + HANDOVER if leg.blend is None else left + delay
                windows |= {bit: (came, last) for bit in leg.bits}
            if leg.switches and len(samples := self.way_to(index)):
                travel = along_polyline(self.places[samples], leg.path)[1]
                slack = self.corridor(leg) + self.near
                for distance, bit in leg.switches:
                    if len(near := samples[travel >= distance - slack]):
                        past = samples[travel >= distance + slack]
                        last = self.seen.times[past[0]] + delay if len(past) else np.inf
                        windows[bit] = self.seen.times[near[0]] - 0.01, last
        return windows

    def outputs(self):
        seen, windows = self.seen, self.windows()
        ordered = {bit for leg in self.legs for bit in [*leg.bits, *(bit for _, bit in leg.switches)]}
        changed = [change.bit for change in seen.changes]
        # A hold or a stop turns the glue off, even an abort that comes just after the end.
        is_cut = seen.cuts_glue or {"hold", "abort", "fault"} & set(seen.disturbed) or seen.outcome != "done"
        excused = {GLUE} if is_cut else set()
        for bit, earliest, latest in seen.changes:
            if bit in excused:
                continue
            if bit not in ordered or changed.count(bit) > 1:
                yield Violation("output misplaced", f"bit {bit} changed unasked")
            elif bit not in windows:
                if latest < seen.fault_at or seen.stops_on_path:
                    yield Violation("output misplaced", f"bit {bit} switched, but the arm never got to its place")
            elif latest < windows[bit][0]:
                yield Violation("output misplaced", f"bit {bit} switched {windows[bit][0] - latest:.3f} s early")
            elif earliest > windows[bit][1] and earliest < seen.fault_at:
                yield Violation("output misplaced", f"bit {bit} switched {earliest - windows[bit][1]:.3f} s late")
        if seen.outcome == "done" and (missing := ordered - set(changed) - excused):
            yield Violation("output misplaced", f"bits {sorted(missing)} never switched")
        if seen.outcome in ("aborted", "faulted", "unknown") and seen.word >> GLUE & 1:
            yield Violation("output misplaced", f"the glue is on after the job {seen.outcome}")
        for index, leg in enumerate(self.legs[: len(self.arrivals)]):
            came, left = self.stay(index)
            if left - came < leg.dwell - HANDOVER and left < seen.fault_at:
                yield Violation(
                    "target missed", f"it stood at target {index + 1} for {left - came:.2f} s of {leg.dwell}"
                )

    def stillness(self):
        seen = self.seen
        rests = [(begin, min(end, seen.fault_at), "while it was held") for begin, end in seen.holds]
        if seen.outcome == "refused":
            rests.append((-np.inf, np.inf, "though the job was refused"))
        elif seen.outcome in ("done", "aborted"):
            rests.append((seen.ended, np.inf, f"after the job was {seen.outcome}"))
        else:
            rests.append((seen.fault_at + STOP_AFTER_FAULT, np.inf, "long after the fault"))
        for begin, end, when in rests:
            first, last = np.searchsorted(seen.times, [begin, end])
            joints = seen.joints[max(first - 1, 0) : last]
            allowed = 2 * self.standard.arrival + (SAG if seen.fault_at < end else 0.0)
            if len(joints) and (excess := np.ptp(joints, axis=0) / allowed).max() > 1:
                joint = excess.argmax()
                yield Violation("motion not ordered", f"joint {joint + 1} moved {np.ptp(joints[:, joint]):.4f} {when}")
