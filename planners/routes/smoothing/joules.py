"""The joules of splines, and their Gauss-Newton model, by which a `Program` bends a spline to save them."""

from collections.abc import Sequence

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.robot.dynamics.loaded import LoadedRobot
from motiond.planners.routes.smoothing.program import Quadratic
from motiond.planners.routes.smoothing.spline import TERMS, Basis, Spline

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)  # of each span
_ORDERS = np.arange(3)
_STEP = 1e-6  # of the differences that give the torques' slopes
_KINK = 0.03  # of the mean power: how widely the work's kink at zero is rounded


class SplineJoules:
    """For the splines of one basis."""

    def __init__(self, robot: LoadedRobot, basis: Basis) -> None:
        self._robot, halves = robot, np.diff(basis.knots)[:, None] / 2
        times, powers = (halves * (_NODES + 1))[..., None], np.arange(TERMS)
        factors = [np.ones(TERMS), powers, powers * (powers - 1)]
        rows = [factors[order] * times ** np.maximum(powers - order, 0) for order in _ORDERS]
        self._stencils = np.array(rows) @ basis.cubics  # (order, span, node, term), at a duration of 1
        self._shares = (halves * _WEIGHTS).ravel()
        self._windows = np.arange(len(basis.cubics))[:, None] + powers

    def joules(self, splines: Sequence[Spline], durations: Floats) -> Floats:
        """(k, m) of m splines, at (k, m) `durations` [s]."""
        states = self._states(np.array([spline.controls for spline in splines]))
        q, qd, qdd = states.reshape(3, -1, states.shape[-1])
        holding, rates = self._robot.holding_torques(q), 1 / durations[:, :, None, None]
        inertial = (self._robot.torques(q, qd, qdd) - holding).reshape(states.shape[1:])
        watts = self._robot.watts(holding.reshape(inertial.shape) + inertial * rates**2, states[1] * rates)
        return np.asarray(watts @ self._shares * durations)

    def model(self, spline: Spline, duration: float) -> Quadratic:
        """Of the joules as a share of the present ones."""
        robot, dynamics, scales = self._robot, self._robot.dynamics, duration ** -_ORDERS.astype(float)
        states = self._states(spline.controls[None])[:, 0] * scales[:, None, None]
        stencils, speeds, (count, dof) = self._stencils.reshape(3, -1, TERMS), states[1], states.shape[1:]
        stencils = stencils * scales[:, None, None]
        nudges = np.append(np.zeros((1, 3 * dof)), _STEP * np.eye(3 * dof), axis=0).reshape(-1, 3, dof)
        nudged = np.ascontiguousarray(states[:, None] + nudges.transpose(1, 0, 2)[:, :, None])
        torques = robot.torques(*nudged.reshape(3, -1, dof)).reshape(-1, count, dof)
        slopes = ((torques[1:] - torques[0]) / _STEP).reshape(3, dof, count, dof)  # (order, by joint, sample, joint)
        slopes[1] += np.diag(dynamics.viscous)[:, None]
        mean_power = abs(float(robot.watts(torques[0], speeds) @ self._shares)) + 1e-12
        torque = robot.with_friction(torques[0], speeds)

        # How each sample's torques and works change with the 4 n unknowns of its span: (sample, joint, term, by joint).
        of_torque = stencils.transpose(1, 2, 0)[:, None] @ slopes.transpose(2, 3, 0, 1)
        of_work = speeds[:, :, None, None] * of_torque
        of_work += torque[:, :, None, None] * stencils[1][:, None, :, None] * np.eye(dof)[:, None]
        work, won_back, weights = torque * speeds, dynamics.settings.regeneration, self._shares[:, None] / mean_power
        stiffness = 0.5 * (1 - won_back) / np.hypot(work, _KINK * mean_power)
        spans = len(self._windows)
        rows = np.concatenate([of_torque, of_work], axis=1).reshape(spans, -1, TERMS * dof)
        pushes = weights * np.hstack([2 * dynamics.k * torque, 0.5 * (1 + won_back) + stiffness * work])
        curvatures = weights * np.hstack([np.broadcast_to(2 * dynamics.k, work.shape), stiffness])
        gradients = (pushes.reshape(spans, 1, -1) @ rows).reshape(spans, -1)
        return Quadratic(gradients, rows.transpose(0, 2, 1) @ (curvatures.reshape(spans, -1, 1) * rows))

    def _states(self, controls: Floats) -> Floats:
        """(3, m, samples, n) position, velocity and acceleration of (m, points, n) control points."""
        states = self._stencils[:, None] @ controls[:, self._windows]
        return np.ascontiguousarray(states.reshape(3, len(controls), -1, controls.shape[2]))
