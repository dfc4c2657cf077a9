"""What the robot's tip carries."""

import numpy as np
from numpy.typing import ArrayLike

from motiond.models.arguments import check_type, checked_number, wrong_argument
from motiond.models.arrays import Floats, as_finite
from motiond.models.robot.dynamics.moments import central_moments, moved, split
from motiond.models.robot.poses import as_pose

MAX_MASS = 1e7  # kg
MAX_OFFSET = 20.0  # m; more is surely mm

_NO_MOMENTS = np.zeros((4, 4))


class Payload:
    """A rigid load in the frame of the robot's tip. Two payloads add up with `+`.

    Args:
        mass: its mass [kg].
        center: (3,) its centre of mass [m].
        inertia: its inertia [kg m²] about that centre, in the tip's axes, as a (3, 3) tensor or its diagonal. The
            default is a point mass.
    """

    def __init__(self, mass: float, center: ArrayLike = (0.0, 0.0, 0.0), inertia: ArrayLike | None = None) -> None:
        pose = np.eye(4)
        pose[:3, 3] = _checked_center(center)
        about_center = central_moments(checked_number("mass", mass, 0, MAX_MASS), _checked_tensor(inertia))
        self.moments = moved(about_center, pose)

    @classmethod
    def of_moments(cls, moments: Floats) -> "Payload":
        payload = cls.__new__(cls)
        payload.moments = moments
        return payload

    @property
    def mass(self) -> float:
        return float(self.moments[3, 3])

    @property
    def center(self) -> Floats:
        return split(self.moments)[1]

    @property
    def inertia(self) -> Floats:
        return split(self.moments)[2]

    def moved(self, pose: ArrayLike) -> "Payload":
        """Return this load as seen from another frame, in which the load's own frame has the (4, 4) `pose`."""
        return Payload.of_moments(moved(self.moments, as_pose(pose, "pose")))

    def __add__(self, other: "Payload") -> "Payload":
        return Payload.of_moments(self.moments + moments_of(other))

    def __repr__(self) -> str:
        return f"Payload(mass={self.mass:g}, center={tuple(self.center.round(6).tolist())})"


def moments_of(payload: Payload | None) -> Floats:
    """What the kernels take for a public function's `payload` argument."""
    if payload is None:
        return _NO_MOMENTS
    check_type("payload", payload, Payload, "Payload(mass, center)")
    return payload.moments


def _checked_center(center: ArrayLike) -> Floats:
    point = as_finite(center, "center")
    if point.shape != (3,) or np.abs(point).max() > MAX_OFFSET:
        raise wrong_argument("center", center, f"give x, y and z in metres, each within ±{MAX_OFFSET:g}")
    return point


def _checked_tensor(inertia: ArrayLike | None) -> Floats:
    if inertia is None:
        return np.zeros((3, 3))
    given = as_finite(inertia, "inertia")
    tensor = np.diag(given) if given.shape == (3,) else given
    if tensor.shape == (3, 3) and (size := np.abs(tensor).max()) <= MAX_MASS:
        asymmetry, least = np.abs(tensor - tensor.T).max(), np.linalg.eigvalsh(tensor)[0]
        if max(asymmetry, -least) <= 1e-9 * size:
            return tensor
    raise wrong_argument("inertia", inertia, "give three moments or a symmetric 3x3 tensor in kg m², none below 0")
