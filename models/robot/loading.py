"""Robots by built-in name or by the path of a URDF or xacro file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from motiond.models.arguments import check_type
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.description import Description
from motiond.models.robot.urdf import UrdfFile
from motiond.models.robot.urdf_document import Arguments

if TYPE_CHECKING:
    from motiond.models.robot.model import Robot

BUILT_IN = ("hp20d", "iiwa", "tracked10")


def load_description(
    name_or_path: str | os.PathLike[str],
    base: str | None = None,
    tip: str | None = None,
    *,
    arguments: Arguments | None = None,
    srdf: str | os.PathLike[str] | None = None,
) -> Description:
    """Like `load_robot`, but return the record alone, without importing NumPy."""
    check_type("the robot", name_or_path, str | os.PathLike, f"a URDF file's path or one of: {', '.join(BUILT_IN)}")
    for role, link in (("base", base), ("tip", tip)):
        check_type(role, link, str | None, "the name of a link")
    check_type("arguments", arguments, Mapping | None, 'a dictionary, as in {"ur_type": "ur5e"}')
    check_type("srdf", srdf, str | os.PathLike | None, "an SRDF file's path")
    file = UrdfFile(model_path(os.fsdecode(name_or_path)), arguments)
    return file.describe(base, tip, None if srdf is None else Path(srdf))


def model_path(name: str) -> Path:
    """The file of a built-in robot, or else the file of that name."""
    if name.lower() in BUILT_IN:
        return Path(__file__).with_name("builtin") / f"{name.lower()}.urdf"
    if not os.path.exists(name):
        raise MotionError(
            ErrorCode.INVALID_MODEL,
            f"robot {name!r} is neither a file nor built in; give a URDF file's path or one of: {', '.join(BUILT_IN)}",
        )
    return Path(name)


def load_robot(
    name_or_path: str | os.PathLike[str],
    base: str | None = None,
    tip: str | None = None,
    *,
    arguments: Arguments | None = None,
    srdf: str | os.PathLike[str] | None = None,
) -> "Robot":
    """Load a built-in robot, or a URDF or xacro file, and return a `Robot`.

    Args:
        name_or_path: "hp20d", "iiwa", "tracked10", or the path of a file.
        base: the link in whose frame poses are given. The default is the root link.
        tip: the link whose pose is meant. The default is `tool0`, or else the end of the arm if that is beyond doubt.
        arguments: the arguments of a xacro file, as in `{"ur_type": "ur5e"}`.
        srdf: an SRDF file, which says which links may touch.
    """
    from motiond.models.robot.model import Robot

    return Robot(load_description(name_or_path, base, tip, arguments=arguments, srdf=srdf))
