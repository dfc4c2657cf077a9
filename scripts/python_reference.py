"""Makes docs/python.md from the docstrings of the public API. `scripts/write-tables` writes it."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from typing import Any

# By module: each public name, followed by the members of a class that are public too.
PUBLIC = {
    "motiond.models": [
        "load_robot",
        "Robot fk jacobian frame_poses with_tool torques energy with_dynamics",
        "Trajectory duration start sample tick_times state_at between reversed still join",
        "JointState at_rest moving",
        "Limits",
        "Payload moved",
        "estimate_inertials",
        "Tracks",
        "MotionError",
        "ErrorCode",
    ],
    "motiond.planners": [
        "IkSolver solve solve_many solve_path",
        "IkResult success q position_error orientation_error reaching miss evaluations generations policy_calls",
        "plan_move",
        "plan_route",
        "plan_front",
        "Front choose compromise",
        "verify",
        "CollisionChecker is_clear contact is_clear_between verify pairs",
        "Contact",
        "solve_clear",
        "TrackedPlanner solve follow",
    ],
    "motiond.planners.verifier.margins": ["Margins shares binding"],
    "motiond.planners.ik.closed_form": ["all_solutions"],
    "motiond.models.units": ["pose_from_user", "pose_to_user", "joints_from_user", "joints_to_user"],
    "motiond.models.shapes": ["Box", "Cylinder", "Plane", "Capsule", "CollisionTable"],
    "motiond.models.dh_table": ["DhTable", "DhRow", "describe_dh"],
    "motiond.daemon.modbus.plc": [
        "Plc wait_until_started take_command start_job wait_for_end status history active dry_run_duration "
        "tool_speed read write close"
    ],
    "motiond.daemon.modbus.registers": ["Register", "JobKind", "BufferMode", "Control", "Flag"],
    "motiond.drivers.registry": ["emulated_controller"],
}
RESULTS = ("IkResult", "Front", "Margins")  # callers never build these
LISTED_ELSEWHERE = {"ErrorCode": "[Error codes](errors.md)", "Register": "[The PLC interface](plc.md#registers)"}
SECTIONS = {"Args:": "Argument", "Attributes:": "Attribute", "Raises:": "Raises"}

INTRODUCTION = """\
# Python reference

<!-- scripts/write-tables makes this page from the docstrings. Edit those, not the page. -->

motiond's kinematics and planners also work as a library, without the daemon. This page lists the public names. A name
that the manual does not mention may change in any release.

```python
from motiond.models import load_robot
from motiond.models.units import pose_from_user
from motiond.planners import IkSolver, plan_move

robot = load_robot("hp20d")
found = IkSolver(robot).solve(pose_from_user([1100, 200, 600, 180, 0, 0]), robot.home)
if found.success:
    move = plan_move(robot, [robot.home, found.q], prefer="time")
    q, qd, qdd, qddd = move.sample(move.tick_times())  # the setpoints at 100 Hz
```

Python uses metres, radians and seconds, and a pose is a 4x4 matrix. Only `Plc` and the classes that mirror a cell
file's tables use millimetres and degrees. An array's shape is written as in NumPy: `(n,)` is one value for each of the
robot's n joints, and `(m, n)` is m rows of those. A call that is refused raises [`MotionError`](#motionerror)."""


def page() -> str:
    index = ["| Module | Names |", "|---|---|"]
    blocks = []
    for module, entries in PUBLIC.items():
        names = [entry.split()[0] for entry in entries]
        index.append(f"| `{module}` | {', '.join(f'[`{name}`](#{name.lower()})' for name in names)} |")
        blocks.append(f"## {module}")
        for name, *members in map(str.split, entries):
            blocks += _entry(getattr(import_module(module), name), members)
    return "\n\n".join([INTRODUCTION, "\n".join(index), *blocks]) + "\n"


def _entry(subject: Any, members: list[str]) -> Iterator[str]:
    name = subject.__name__
    is_enum = inspect.isclass(subject) and issubclass(subject, Enum)
    yield f"### {name}"
    if not is_enum and name not in RESULTS:
        yield f"`{name}{_parameters(subject)}`"
    yield from _paragraphs(subject)
    if name in LISTED_ELSEWHERE:
        yield f"{LISTED_ELSEWHERE[name]} lists them all."
    elif is_enum:
        yield ", ".join(f"`{member.name}` = {member.value}" for member in subject)
    for member in members:
        value = getattr(subject, member)
        yield f"#### `{name}.{member}{'' if isinstance(value, property) else _parameters(value)}`"
        yield from _paragraphs(value)


def _parameters(function: Any) -> str:
    """Without annotations, since the docstrings give shapes and units, which say more."""
    parameters = [
        each.replace(annotation=each.empty, default=_default(each.default))
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(parameters))


def _default(value: object) -> object:
    return value.value if isinstance(value, Enum) else value


def _paragraphs(subject: Any) -> Iterator[str]:
    assert subject.__doc__, f"{subject} is public, and needs a docstring"
    for paragraph in inspect.cleandoc(subject.__doc__).split("\n\n"):
        heading, _, body = paragraph.partition("\n")
        if heading not in SECTIONS:
            yield paragraph
            continue
        rows = [f"| {SECTIONS[heading]} | Meaning |", "|---|---|"]
        for item in re.split(r"\n(?! )", textwrap.dedent(body)):
            names, meaning = " ".join(item.split()).split(": ", 1)
            rows.append(f"| `{names.replace(', ', '`, `')}` | {meaning} |")
        yield "\n".join(rows)
