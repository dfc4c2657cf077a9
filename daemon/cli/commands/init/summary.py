"""What `motiond init` says of the cell that it wrote, for the user to compare with the robot's pendant."""

from collections.abc import Iterator
from pathlib import Path

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cli.options import print_warnings
from motiond.daemon.status.demand import dynamics_line
from motiond.daemon.status.text import as_text, named_numbers
from motiond.models.robot.loading import BUILT_IN
from motiond.models.units import POSE_NAMES, format_joint_value, joints_to_user, pose_to_user


def print_summary(cell: Cell, path: Path) -> None:
    for label, text in _facts(cell):
        print(f"{label:<7}{as_text(text)}")
    print_warnings(cell)
    model = str(cell.file.robot.model)
    written = path if model.lower() in BUILT_IN else f"{path} and {path.with_name(model)}"
    print(f"Wrote {written}. Next: motiond serve --config {path}")


def _facts(cell: Cell) -> Iterator[tuple[str, str]]:
    robot, description = cell.robot, cell.robot.description
    yield "Robot", f"{robot.name}, {robot.dof} joint{'s' * (robot.dof > 1)}"
    yield "Base", description.base
    yield "Tip", description.tip
    yield "Home", named_numbers(robot.joint_names, joints_to_user(robot, robot.home))
    pose = named_numbers(POSE_NAMES, pose_to_user(robot.fk(robot.home)))
    yield "Pose", f"{pose}  (the tip at home, in mm and degrees)"
    if shapes := cell.collisions.scene.capsules:
        yield "Shapes", f"{len(shapes)}, on {len({shape.name for shape in shapes})} of its links"
        if cell.file.robot.model not in BUILT_IN and (contact := cell.collisions.contact(robot.home)):
            yield (
                "Touch",
                (
                    f"at home, {contact.link} touches {contact.other}; if the real ones do not, list them in "
                    "collision.allow, and if they do, give the simulator a driver.start"
                ),
            )
    yield "Masses", dynamics_line(robot.dynamics)
    defaults = [
        f"{joint.name} {format_joint_value(robot, index, robot.limits[0, index], order=1, digits=3)}"
        for index, joint in enumerate(description.independent_joints)
        if joint.velocity is None
    ]
    if defaults:
        yield "Speed", f"the description gives none, so {', '.join(defaults)} apply; state velocity under [limits]"
