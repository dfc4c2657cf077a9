"""Forward kinematics of eight joint vectors at once, one in each SIMD lane, and their pose errors."""

from motiond.models.kernels.jit import subkernel
from motiond.models.kernels.trig import cos_sin
from motiond.models.kernels.vector import WIDTH, Vector, VectorArray, broadcast, load, sqrt
from motiond.models.robot.kinematics import Numbers, walk_chain
from motiond.planners.ik.problem import Problem
from motiond.planners.ik.task import AXIS, POSE, Task


@subkernel
def batch_pose_error(
    task: Task, problem: Problem, q: VectorArray, bodies: Numbers, residual: VectorArray
) -> tuple[Vector, Vector]:
    """Return the squared distance to the goal, and the squared chord (2 sin(angle / 2))² of the rotation to it.

    Args:
        bodies: BODY_POSES vectors, which take the bodies' poses.
        residual: six vectors, which take the offset from the tip to the goal, then the rotation's axis times its chord.
    """
    walk_chain(task.chain, q, cos_sin, bodies)
    goal, tip = problem.lane_goals[:], bodies[task.chain.joint_count]

    # Both measures sum over the tool's axes that count: all three, z alone, or none.
    xy_weight = 0.5 if task.target == POSE else 0.0
    z_weight = 1.0 if task.target == AXIS else xy_weight
    squared_distance, squared_chord = broadcast(0.0), broadcast(0.0)
    for row in range(3):
        a, b = (row + 1) % 3, (row + 2) % 3
        cross = broadcast(0.0)
        for column in range(3):
            weight = z_weight if column == 2 else xy_weight
            difference = load(goal, 4 * row + column, 0) - tip[row, column]
            squared_chord += weight * difference * difference
            goal_a, goal_b = load(goal, 4 * a + column, 0), load(goal, 4 * b + column, 0)
            cross += weight * (tip[a, column] * goal_b - tip[b, column] * goal_a)
        offset = load(goal, 4 * row + 3, 0) - tip[row, 3]
        squared_distance += offset * offset
        residual[row], residual[3 + row] = offset, cross
    sine_to_chord = 1.0 / sqrt(1.0 + 1e-12 - 0.25 * squared_chord)
    for row in range(3, 6):
        residual[row] *= sine_to_chord
    problem.evaluations += WIDTH
    return squared_distance, squared_chord
