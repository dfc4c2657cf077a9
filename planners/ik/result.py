"""The answer of inverse kinematics: as kernels write it, and as callers read it.

A result is stored as a row of floats, because NumPy takes a quarter of a closed-form solve to allocate a structured
array. Kernels see the row as a record through `result_in`, and Python through `fields_of`.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motiond.models.arrays import Floats
from motiond.models.kernels.jit import subkernel
from motiond.models.kernels.stack import stack_floats, view_record
from motiond.models.robot.description import MAX_JOINTS
from motiond.models.robot.kinematics import forward_kinematics, pose_error
from motiond.models.units import DEGREES_PER_RAD, MM_PER_M
from motiond.planners.ik.configuration import names_of
from motiond.planners.ik.task import AXIS, POSITION, Task

Result = Any  # a record of type RESULT

_SCALARS = [
    ("success", np.bool_),
    ("position_error", np.float64),
    ("orientation_error", np.float64),
    ("evaluations", np.int64),
    ("policy_calls", np.int64),
    ("generations", np.int64),
    ("reaching", np.int64),  # the mask of the configurations in which solutions were seen, and above it the arm's parts
]
PARTS_SHIFT = 8
_SCALAR_COUNT = len(_SCALARS)  # each takes the place of one float


@functools.cache
def _record_type(dof: int) -> np.dtype[np.void]:
    return np.dtype([*_SCALARS, ("q", np.float64, (dof,))], align=True)


RESULT = _record_type(MAX_JOINTS)  # a row ends after the robot's own joints, so touch no more of `q` than those


def row_length(dof: int) -> int:
    return _SCALAR_COUNT + dof


def fields_of(rows: Floats) -> NDArray[np.void]:
    """A view of `rows` (..., row_length) as records (...,)."""
    return rows.view(_record_type(rows.shape[-1] - _SCALAR_COUNT))[..., 0]


@subkernel
def result_in(row: Floats) -> Result:
    return view_record(row, RESULT)


@subkernel
def reset_result(row: Floats) -> None:
    """No success, and nothing counted."""
    for column in range(_SCALAR_COUNT):
        row[column] = 0.0


@subkernel
def verify_result(task: Task, pose: Floats, result: Result) -> bool:
    """Judge `result.q` by forward kinematics and by the joint limits; write the errors and the verdict."""
    reached = stack_floats(3, 4)
    forward_kinematics(task.chain, result.q[:], reached)
    distance, angle = pose_error(reached, pose)
    if task.target == POSITION:
        angle = 0.0
    elif task.target == AXIS:
        cross_squared = dot = 0.0
        for k in range(3):
            a, b = (k + 1) % 3, (k + 2) % 3
            cross = reached[a, 2] * pose[b, 2] - reached[b, 2] * pose[a, 2]
            cross_squared += cross * cross
            dot += reached[k, 2] * pose[k, 2]
        angle = math.atan2(math.sqrt(cross_squared), dot)
    success = distance <= task.tolerance and angle <= task.angle_tolerance
    for joint in range(task.dof):
        success &= task.lower[joint] <= result.q[joint] <= task.upper[joint]
    result.success, result.position_error, result.orientation_error = success, distance, angle
    return bool(success)


def _field(name: str, doc: str) -> Any:
    def read(self: "IkResult") -> Any:
        values = fields_of(self._rows)[name]
        return values.copy() if values.ndim else values.item()

    return property(read, doc=doc)


class IkResult:
    """The joints for a pose, or the closest miss. A result is true only if all its poses were solved.

    For m poses, each field is an array with a first axis of m.
    """

    __slots__ = ("_rows",)

    def __init__(self, rows: Floats) -> None:
        self._rows = rows

    success = _field("success", "Whether `q` is within the joints' ranges and reaches the target.")
    position_error = _field("position_error", "The distance [m] from the tip at `q` to the target.")
    orientation_error = _field("orientation_error", "The angle [rad] by which the tool misses the target.")
    evaluations = _field("evaluations", "How many joint vectors went through forward kinematics.")
    policy_calls = _field("policy_calls", "How often the ONNX policy ran.")
    generations = _field("generations", "How many generations were evolved.")

    @property
    def q(self) -> Floats:
        """The joints [rad or m], (n,) or (m, n)."""
        return self._rows[..., _SCALAR_COUNT:]

    @property
    def reaching(self) -> Any:
        """After a failure, the names of the configurations that would reach the pose; for m poses, m such tuples."""
        if self._rows.ndim == 2:
            return [IkResult(row).reaching for row in self._rows]
        parts, mask = divmod(int(fields_of(self._rows)["reaching"]), 1 << PARTS_SHIFT)
        return () if self.success else tuple(names_of(mask, parts))

    @property
    def miss(self) -> Any:
        """After a failure, a sentence that says how near the tool came; for m poses, m such sentences."""
        if self._rows.ndim == 2:
            return [IkResult(row).miss for row in self._rows]
        distance, angle = self.position_error * MM_PER_M, self.orientation_error * DEGREES_PER_RAD
        return f"the closest the tool gets is {distance:.4g} mm and {angle:.3g} deg off"

    def __bool__(self) -> bool:
        """Whether every pose was solved, so that `if solver.solve(...)` never passes a closest miss."""
        return bool(fields_of(self._rows)["success"].all())

    def __repr__(self) -> str:
        fields = ("success", "q", "position_error", "orientation_error", "evaluations", "generations", "policy_calls")
        return f"IkResult({', '.join(f'{name}={getattr(self, name)!r}' for name in fields)})"


def rejected(result: IkResult) -> IkResult:
    """The same joints as a failure, for a solution that a later check has turned down."""
    rows = result._rows.copy()
    fields = fields_of(rows)
    fields["success"], fields["reaching"] = False, 0
    return IkResult(rows)
