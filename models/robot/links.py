"""What a link is made of: its inertia and its collision shapes, as URDF defines them, in m, rad and kg."""

from motiond.models.schema import Record

Vector3 = tuple[float, float, float]
ZERO: Vector3 = (0.0, 0.0, 0.0)


class Origin(Record, frozen=True, omit_defaults=True):
    """One frame in another, with R = Rz Ry Rx."""

    xyz: Vector3 = ZERO
    rpy: Vector3 = ZERO


class Inertial(Record, frozen=True, omit_defaults=True):
    """The values of the file, which may be placeholders.

    Attributes:
        inertia: ixx, ixy, ixz, iyy, iyz, izz [kg m²] about the centre of mass, in the axes of `origin`.
        origin: the centre of mass, in the link's frame.
        estimate: what it was estimated from, if it is not the maker's.
    """

    mass: float
    inertia: tuple[float, float, float, float, float, float]
    origin: Origin = Origin()
    estimate: str | None = None


class BoxGeometry(Record, frozen=True, tag="box"):
    """Centred on its origin, with full edge lengths `size`."""

    size: Vector3


class CylinderGeometry(Record, frozen=True, tag="cylinder"):
    """Centred on its origin, with its axis along z."""

    radius: float
    length: float


class SphereGeometry(Record, frozen=True, tag="sphere"):
    radius: float


class Piece(Record, frozen=True, omit_defaults=True):
    """A part of a shape. It lies within `radius` of the line from `start` to `end`.

    Attributes:
        hull: if there are any, the part also lies within `padding` of the convex hull of these points.
    """

    start: Vector3
    end: Vector3
    radius: float
    hull: tuple[Vector3, ...] = ()
    padding: float = 0.0


class MeshGeometry(Record, frozen=True, omit_defaults=True, tag="mesh"):
    """A reference to a file, as the description spells it.

    Attributes:
        pieces: what was fitted to the scaled mesh. With them the file is not needed.
    """

    filename: str
    scale: Vector3 = (1.0, 1.0, 1.0)
    pieces: tuple[Piece, ...] = ()


Geometry = BoxGeometry | CylinderGeometry | SphereGeometry | MeshGeometry


class Collision(Record, frozen=True, omit_defaults=True):
    """A collision shape, with `origin` in its link's frame."""

    geometry: Geometry
    origin: Origin = Origin()


class Travel(Record, frozen=True, omit_defaults=True):
    """How a joint beside the chain moves, such as a gripper's jaw.

    Attributes:
        leader: the independent joint that drives it, which may be itself.
        first, last: its values at the two ends of the leader's range.
        multiplier, offset: give its value from the leader's.
        endless_leader: a leader without end stops. The joint may then be at any angle, and is its own `leader`.
    """

    leader: str
    prismatic: bool
    axis: Vector3
    first: float
    last: float
    multiplier: float = 1.0
    offset: float = 0.0
    endless_leader: str | None = None


class Mount(Record, frozen=True, omit_defaults=True):
    """The joint that holds a link which is not on the chain.

    Attributes:
        on: the link that holds it, which is on the chain or comes earlier in `Description.links`.
        origin: the held link's frame in that of `on`.
        backwards: `on` is the joint's child, so `origin` is the frame of `on` in that of the held link.
        travel: None for a fixed joint, and for one that is `free`: it floats, carries the base, or has no known range.
    """

    on: str
    origin: Origin = Origin()
    backwards: bool = False
    travel: Travel | None = None
    free: bool = False


class Link(Record, frozen=True, omit_defaults=True):
    """A rigid part of the robot.

    Attributes:
        mount: None for a link of the chain itself.
        unreadable: why each element that is missing from this record could not be read. Whatever relies on the
            link's shapes or inertia has to refuse a link that has any.
        visible: it has a <visual>, so it is more than a frame.
    """

    name: str
    inertial: Inertial | None = None
    collisions: tuple[Collision, ...] = ()
    mount: Mount | None = None
    unreadable: tuple[str, ...] = ()
    visible: bool = False

    @property
    def unreadable_shapes(self) -> list[str]:
        """Those of the sentences that concern a shape, or where the link is."""
        return [text for text in self.unreadable if not text.startswith("<inertial>")]
