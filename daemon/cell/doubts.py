"""What a cell may state, or leave out, but probably did not mean. Commands, the start-up and a reload warn of it."""

from collections.abc import Iterator

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cell.unit_warnings import unit_warnings


def doubts(cell: Cell) -> Iterator[str]:
    yield from unit_warnings(cell)
    if other := cell.controllers_base:
        root = cell.robot.description.base
        setting = 'base = "{}" under [robot]' if cell.path else "--base {}"
        yield (
            f"{cell.robot.name}: poses count from the root link {root!r}, but the controller's count from {other!r}, "
            f"which lies elsewhere; give {setting.format(other)}, or {setting.format(root)} to keep them as they are"
        )
    for name, tool in cell.file.tools.items():
        if cell.file.zones and tool.capsules is None:
            example = f"{{start = [0, 0, 0], end = {[round(each) for each in tool.pose[:3]]}, radius = 40}}"
            yield (
                f"tools.{name}: it has no capsules, so zones keep out only the line from the flange to its TCP; "
                f"cover the tool, as in capsules = [{example}]"
            )
