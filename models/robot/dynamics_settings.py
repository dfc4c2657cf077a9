"""What the dynamics depend on besides the inertials, in SI. Importing this loads no NumPy."""

from motiond.models.robot.links import Vector3
from motiond.models.schema import Record

GRAVITY = 9.81  # m/s²


class DynamicsSettings(Record, frozen=True, omit_defaults=True):
    """Each tuple but `gravity` has one value for each entry of q. For a slide, read N for N m and m for rad.

    Attributes:
        gravity: [m/s²] in the base frame. Default: down the z axis of the description's root link.
        coulomb_friction: [N m] against the motion.
        viscous_friction: [N m s/rad].
        rotor_inertia: [kg m²] as the joint feels it: the motor's own times the square of the gear ratio.
        k: [W/(N m)²] the windings' loss. Default: 0.1 * top speed / top torque.
        regeneration: the share of the braking work that is won back.
        top_speeds: [rad/s] for the default k, where the joints' own have been replaced by a cell's limits.
    """

    gravity: Vector3 | None = None
    coulomb_friction: tuple[float, ...] | None = None
    viscous_friction: tuple[float, ...] | None = None
    rotor_inertia: tuple[float, ...] | None = None
    k: tuple[float, ...] | None = None
    regeneration: float = 0.0
    top_speeds: tuple[float, ...] | None = None
