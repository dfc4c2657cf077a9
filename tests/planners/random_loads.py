"""Random moves under torque limits, and a judge of them and of their stops that goes by dense samples."""

from typing import NamedTuple

import numpy as np

from motiond.models import Limits, Payload
from motiond.models.robot.dynamics.loaded import Loads
from motiond.models.trajectory import TICK
from motiond.planners import CollisionChecker, plan_move, plan_route
from motiond.planners.timing.ramp_torques import RampTorques
from motiond.planners.timing.speed_override import RampLimits, TimeScaler

KINDS = ("straight", "straight", "via", "moving", "route")
PREFERENCES = ("time", "time", "time", "balanced", "smooth", "energy")


class Case(NamedTuple):
    robot: object
    limits: Limits
    payload: Payload
    waypoints: np.ndarray
    kind: str
    prefer: str


def random_case(robot, seed):
    """The limits leave from 3 % to three times as much as holding the load takes on the straight way."""
    rng = np.random.default_rng(seed)
    kind, size = rng.choice(KINDS), np.exp(rng.uniform(np.log(0.003), np.log(2.5)))
    lower, upper = robot.lower.clip(-2.5) + 0.2, robot.upper.clip(max=2.5) - 0.2
    steps = size * rng.uniform(-1, 1, (rng.integers(3, 8) if kind == "via" else 2, robot.dof))
    waypoints = (rng.uniform(lower, upper) + steps.cumsum(axis=0)).clip(lower, upper)
    payload = Payload(rng.uniform(0, 8), rng.uniform(-0.1, 0.1, 3), rng.uniform(0.02, 0.03, 3))
    way = np.concatenate(np.linspace(waypoints[:-1], waypoints[1:], 40))
    holding = np.abs(robot.torques(way, 0, 0, payload)).max(axis=0)
    spare = np.exp(rng.uniform(np.log(0.03), np.log(3), robot.dof)) * (holding + 0.05 * holding.max())
    if rng.random() < 0.4:
        friction = {"coulomb_friction": 0.3 * rng.random() * spare, "viscous_friction": 0.3 * rng.random() * spare}
        robot = robot.with_dynamics(**friction, rotor_inertia=0.01 * rng.random() * spare)
    limits = Limits(None, rng.choice([5, 30, 1000]), rng.choice([100, 3000, np.inf]), holding + spare)
    return Case(robot, limits, payload, waypoints, kind, rng.choice(PREFERENCES).item())


def planned(case, seed):
    robot, limits, payload, waypoints, kind, prefer = case
    if kind == "route":
        return plan_route(robot, *waypoints, CollisionChecker(robot), limits, prefer, payload=payload)
    move = plan_move(robot, waypoints, limits, prefer=prefer, payload=payload)
    if kind != "moving":
        return move
    rng = np.random.default_rng([seed, 1])
    q, qd, qdd = move.state_at(rng.uniform(0.1, 0.6) * move.duration)
    goal = waypoints[1] + 0.1 * np.abs(waypoints[1] - q).max() * rng.uniform(-1, 1, robot.dof)
    keys = {"start_velocity": qd, "start_acceleration": qdd, "payload": payload}
    return plan_move(robot, [q, goal.clip(robot.lower, robot.upper)], limits, prefer=prefer, **keys)


def share_of_plan(case, move):
    times = np.union1d(np.linspace(0, move.duration, 2000), move.knot_times)
    return (np.abs(case.robot.torques(*move.sample(times)[:3], case.payload)) / case.limits.torque).max()


def ramp_limits(case, move):
    loads = Loads.constant(case.robot.loaded(case.payload, case.limits))
    return RampLimits(move, case.limits.table(case.robot.limits), RampTorques.of(loads))


def disturbed_times(limits, seed):
    """The ticks' trajectory times under random overrides and holds, up to a stop or to the end."""
    rng, duration = np.random.default_rng([seed, 2]), limits.trajectory.duration
    scaler, times = TimeScaler(limits, 1.0), [0.0, 0.0]
    for rate in (1.0, *rng.choice([0.0, 0.3, 0.7, 1.0], rng.integers(4))):
        times += scaler.advance_by(rng.integers(1, 3 + int(0.6 * duration / TICK)), rate).tolist()
    while not scaler.standing and times[-1] < duration:
        times.append(scaler.advance(0.0))
    return np.array([*times, times[-1]]).clip(0.0, duration)


def share_of_setpoints(robot, setpoints, payload, torque_limits):
    """By the differences of 100 Hz setpoints."""
    before, now, after = setpoints[:-2], setpoints[1:-1], setpoints[2:]
    torques = robot.torques(now, (after - before) / (2 * TICK), (after - 2 * now + before) / TICK**2, payload)
    return (np.abs(torques) / torque_limits).max()


def share_of_stop(case, move, seed):
    setpoints = move.sample(disturbed_times(ramp_limits(case, move), seed))[0]
    return share_of_setpoints(case.robot, setpoints, case.payload, case.limits.torque)
