"""Other IK libraries, each called the fastest way we found.

An adapter takes a `Chain` and returns `solve(pose, q0)`, which gives joints or None; it raises `Unsupported` for a
chain that its library cannot model. Closed-form peers return the first branch within the limits, not the nearest.
Where a library has a call for many poses, it is `solve.batch(poses)`, with no check of the limits.
"""

import itertools
import math
import os
import runpy
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pinocchio as pin

from benchmarks.ik_chain import Unsupported

TOLERANCE = 1e-6  # m and rad
TIMEOUT = 0.1  # s a pose, for the solvers that restart until a deadline
TURN = 2 * math.pi


def frame_along(direction, origin):
    """A frame at origin whose z axis points along direction."""
    z = direction / np.linalg.norm(direction)
    x = np.cross(np.eye(3)[np.abs(z).argmin()], z)
    x /= np.linalg.norm(x)
    return pin.SE3(np.column_stack([x, np.cross(z, x), z]), origin)


def limit_filter(chain):
    """A function giving the first branch that whole turns can bring within the limits."""
    limits = list(zip(chain.lower.tolist(), chain.upper.tolist(), strict=True))

    def first(branches):
        for branch in branches:
            q = []
            for angle, (lower, upper) in zip(branch, limits):  # noqa: B905  # the check would count in the peer's time
                angle = lower + (angle - lower) % TURN
                if not angle <= upper:
                    break
                q.append(angle)
            else:
                return q
        return None

    return first


def starts(chain, q0, rng, timeout=TIMEOUT):
    """q0, then random configurations until the time is up."""
    deadline = time.perf_counter() + timeout
    yield q0
    while time.perf_counter() < deadline:
        yield rng.uniform(chain.lower, chain.upper)


def tracik(chain, mode="Speed", timeout=TIMEOUT):
    """TRAC-IK. It always races two threads, and its epsilon applies to each component."""
    import pytracik

    solver = pytracik.TRAC_IK(
        chain.base, chain.tip, chain.path.read_text(), timeout, TOLERANCE / 2, getattr(pytracik.SolveType, mode)
    )

    def solve(pose, q0):
        result = pytracik.ik(solver, q0, *pin.SE3ToXYZQUAT(pin.SE3(pose)).tolist())
        # It rounds the limits to float32, so an answer on a limit can lie just outside.
        return result[1:].clip(chain.lower, chain.upper) if result[0] >= 0 else None

    return solve


def optik(chain):
    """OptIK. tol_f bounds the squared error."""
    from optik import Robot, SolverConfig

    if not chain.revolute.all():
        raise Unsupported("a prismatic joint aborts the process")
    robot = Robot.from_urdf_file(str(chain.path), chain.base, chain.tip)
    robot.set_parallelism(1)
    config = SolverConfig(solution_mode="speed", max_time=TIMEOUT, tol_f=0.9 * TOLERANCE**2)

    def solve(pose, q0):
        result = robot.ik(config, pose.tolist(), q0.tolist())
        return result and result[0]

    return solve


def rtb_ets(chain):
    """The chain as Robotics Toolbox transforms, with every joint along its own z axis."""
    import roboticstoolbox as rtb

    parts, previous = [], np.eye(4)
    for i in range(chain.n):
        frame = frame_along(chain.axes[i], chain.points[i]).homogeneous
        joint = rtb.ET.Rz if chain.revolute[i] else rtb.ET.tz
        parts.append(rtb.ET.SE3(np.linalg.solve(previous, frame)))
        parts.append(joint(jindex=i, qlim=[chain.lower[i], chain.upper[i]]))
        previous = frame
    return rtb.ETS([*parts, rtb.ET.SE3(np.linalg.solve(previous, chain.home))])


def rtb_lm(chain, method="chan", k=0.1, ilimit=30):
    """Robotics Toolbox's C++ Levenberg-Marquardt. Its tol bounds half the squared error."""
    ets = rtb_ets(chain)
    options = dict(ilimit=ilimit, slimit=4000, tol=0.45 * TOLERANCE**2, k=k, method=method)

    def solve(pose, q0):
        result = ets.ik_LM(pose, q0=q0, joint_limits=True, **options)
        return result.q if result.success else None

    return solve


def pin_dls(chain, damping=0.02, steps=20):
    """A Python loop of damped least squares on Pinocchio, with clamping and restarts."""
    rng, eye = np.random.default_rng(1), np.eye(6)
    model, data, frame = chain.model, chain.model.createData(), chain.frame
    wraps = chain.revolute & (chain.upper - chain.lower >= TURN - 1e-9)

    def descend(target, q):
        for _ in range(steps):
            pin.computeJointJacobians(model, data, q)
            jacobian = pin.getFrameJacobian(model, data, frame, pin.LOCAL)
            error = pin.log6(pin.updateFramePlacement(model, data, frame).actInv(target)).vector
            cost = error @ error
            if cost < 0.9 * TOLERANCE**2:
                return q
            pull = error @ jacobian
            jacobian *= np.where(pull > 0, q < chain.upper, q > chain.lower)  # drop joints held by a limit
            gram = jacobian @ jacobian.T + (damping * cost + 1e-12) * eye
            q = q + jacobian.T @ np.linalg.solve(gram, error)
            q = np.where(wraps, (q - chain.mid + math.pi) % TURN - math.pi + chain.mid, q)
            q = np.minimum(np.maximum(q, chain.lower), chain.upper)
        return None

    def solve(pose, q0):
        target = pin.SE3(pose)
        tries = (descend(target, q) for q in starts(chain, q0, rng))
        return next((q for q in tries if q is not None), None)

    return solve


def lock_values(chain, joint, count):
    """Values over a joint's range, coarse to fine; count is a power of two."""
    order = sorted(range(1, count), key=lambda i: -(i & -i))
    lower, upper = chain.lower[joint], chain.upper[joint]
    return [lower + (upper - lower) * i / count for i in order] + [lower + 1e-9, upper - 1e-9]


def best_of(chain, candidates):
    """The solver that solves most trial poses; the earliest wins a tie."""
    poses = chain.poses(100, seed=1)
    scores = [sum(chain.error(p, solve(p, chain.mid)) <= TOLERANCE for p in poses) for solve in candidates]
    if not any(scores):
        raise Unsupported("no decomposition fits")
    return candidates[scores.index(max(scores))]


def eaik(chain):
    """EAIK. A seventh joint is locked at up to 257 values in turn, each model built beforehand."""
    from eaik.pybindings.EAIK import Robot

    chain.require_revolute(6, 7)
    first = limit_filter(chain)

    def model(locks):
        return Robot(chain.axes.T, chain.offsets().T, chain.home[:3, :3], locks, True)

    def solver(models):
        def solve(pose, q0):
            for robot in models:
                found = robot.calculate_IK(pose)
                q = first(itertools.compress(found.Q.tolist(), [not rough for rough in found.is_LS.tolist()]))
                if q:
                    return q
            return None

        if chain.n == 6:
            solve.batch = lambda poses: models[0].calculate_IK_batched(poses, os.cpu_count())
            solve.branches = lambda pose: models[0].calculate_IK(pose).Q
        return solve

    plans = [[[]]] if chain.n == 6 else [[[(j, v)] for v in lock_values(chain, j, 256)] for j in (2, 6, 4, 0)]
    families = [[m for m in map(model, plan) if m.has_known_decomposition()] for plan in plans]
    return best_of(chain, [solver(models) for models in families if models])


def meeting_point(chain, joints):
    """The point nearest to the axes of the given joints."""
    across = [np.eye(3) - np.outer(chain.axes[j], chain.axes[j]) for j in joints]
    return np.linalg.lstsq(sum(across), sum(a @ chain.points[j] for a, j in zip(across, joints, strict=True)))[0]


def ikgeo(chain):
    """IK-Geo. Joint origins have to be moved to where the axes meet, and it reads R transposed."""
    from ik_geo import Robot

    chain.require_revolute(6)
    first, home = limit_filter(chain), chain.home[:3, :3]

    def solver(family, meeting):
        points = chain.points.copy()
        points[meeting] = meeting_point(chain, meeting)
        offsets = np.diff([np.zeros(3), *points, chain.home[:3, 3]], axis=0)
        robot = family(chain.axes.tolist(), offsets.tolist())

        def solve(pose, q0):
            found = robot.get_ik((home @ pose[:3, :3].T).tolist(), pose[:3, 3].tolist())
            return first(q for q, rough in found if not rough)

        return solve

    families = [(Robot.spherical_two_parallel, [3, 4, 5]), (Robot.three_parallel_two_intersecting, [4, 5])]
    return best_of(chain, [solver(*family) for family in families])


def opw(chain):
    """OPW, for arms whose zero pose has the upper arm upright and the forearm along x."""
    from py_opw_kinematics import KinematicModel
    from py_opw_kinematics._internal import Robot  # takes a matrix; the wrapper wants a RigidTransform

    chain.require_revolute(6)
    shoulder, elbow, wrist = chain.points[1], chain.points[2], meeting_point(chain, [3, 4, 5])
    first = limit_filter(chain)

    def solver(bend, flip):
        model = KinematicModel(
            a1=shoulder[0], a2=elbow[2] - wrist[2], b=wrist[1], c1=shoulder[2],
            c2=elbow[2] - shoulder[2], c3=wrist[0] - elbow[0], c4=np.linalg.norm(chain.home[:3, 3] - wrist),
            offsets=(0, 0, -math.pi / 2, 0, bend, 0), flip_axes=(*(chain.axes[:5].sum(axis=1) < 0).tolist(), flip),
        )  # fmt: skip
        robot = Robot(model, False)
        to_flange = np.linalg.solve(chain.home, np.array(robot.forward((0.0,) * 6, None)))

        def solve(pose, q0):
            return first(robot.inverse(pose @ to_flange, None, None))

        solve.batch = lambda poses: robot.batch_inverse((poses @ to_flange).reshape(-1, 16), None, None)
        return solve

    bends = (0, math.pi / 2, -math.pi / 2)  # of the wrist at zero
    return best_of(chain, list(itertools.starmap(solver, itertools.product(bends, (False, True)))))


def ssik_module(chain):
    """Generate and load the robot-specific module that ssik recommends for deployment."""
    out = chain.path.with_name("chain_ik.py")
    command = [Path(sys.executable).with_name("ssik"), "build", chain.path, "--base", chain.base, "--ee", chain.tip]
    try:
        subprocess.run([*command, "--out", out, "--no-validate"], check=True, capture_output=True, timeout=180)
    except subprocess.SubprocessError as failure:
        raise Unsupported(f"ssik build: {type(failure).__name__}") from failure
    return runpy.run_path(str(out))


def ssik(chain):
    """ssik with its native back end, asked for one solution; a seed would only slow it."""
    chain.require_revolute(6, 7)
    solve_all = ssik_module(chain)["solve"]

    def solve(pose, q0):
        found = solve_all(pose, max_solutions=1, enumerate_windings=False)
        return found[0].q if found else None

    return solve


ITERATIVE = {"Robotics Toolbox": rtb_lm, "OptIK": optik, "Pinocchio loop": pin_dls, "TRAC-IK": tracik}
CLOSED_FORM = {"OPW": opw, "EAIK": eaik, "IK-Geo": ikgeo, "ssik": ssik}
