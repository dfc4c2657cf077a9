"""ROS packages and the files in them, found from a description's own place on the disk, with no ROS."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from motiond.models.errors import ErrorCode, MotionError

MAX_DEPTH = 5  # of a package below a folder that is searched
MAX_FOLDERS = 5000  # below each of them

_PREFIX_VARIABLES = ("AMENT_PREFIX_PATH", "COLCON_PREFIX_PATH", "CMAKE_PREFIX_PATH")
_REPOSITORY_MARKS = (".git", "README.md", "README.rst", "LICENSE")
_IGNORE_MARKS = ("CATKIN_IGNORE", "COLCON_IGNORE", "AMENT_IGNORE")
_IN_PACKAGE = re.compile(r"(?:(?:package|model)://|(?:file://)?\$\(find\s+)([^/)]*)\)?/+(.*)", re.DOTALL)


class Packages:
    """The packages that one description can refer to. The nearest of a name wins.

    The search ends at the description's repository or workspace, since a stray copy of a package, farther away,
    may describe another version of the robot.
    """

    def __init__(self, source: Path) -> None:
        self._source = Path(os.path.realpath(source))
        self._found: dict[str, Path] = {}

    def folder(self, name: str) -> Path:
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def resource(self, reference: str) -> Path:
        """The file behind a `package://` or `file://` address, or behind a path from the description's folder."""
        text = reference.strip().replace("\\", "/")
        package, relative = match.groups() if (match := _IN_PACKAGE.fullmatch(text)) else ("", text)
        if package:
            try:
                folders = [self.folder(package)]
            except MotionError as error:
                raise error.reworded(f"{reference} is missing: {error}") from None
        else:  # exporters count from the file's folder, or from the one above
            folders, relative = self._inside[:2], relative.removeprefix("file://")
        paths = dict.fromkeys(folder / spelling for folder in folders for spelling in (relative, unquote(relative)))
        for path in paths:
            if found := _in_any_case(path):
                return found
        raise MotionError(ErrorCode.INVALID_MODEL, f"{reference} is missing; searched {', '.join(map(str, paths))}")

    def portable(self, reference: str) -> str:
        """The reference without any absolute path: from its package, or else by the file's name alone."""
        path = Path(reference.strip().removeprefix("file://"))
        if not path.is_absolute():
            return reference
        for folder in path.parents:
            if name := _declared_name(folder):
                return f"package://{name}/{path.relative_to(folder)}"
        return path.name

    @cached_property
    def _inside(self) -> list[Path]:
        """The folders from the description's up to its package's, or to what looks like one."""
        folders = list(self._source.parents)
        by_looks = 2 if folders[0].name.lower() in ("urdf", "urdfs", "xacro") else 1
        return folders[: next((count for count, folder in enumerate(folders, 1) if _declared_name(folder)), by_looks)]

    def _places(self) -> dict[Path, int]:
        """Where other packages may lie, the nearest first, and how deep."""
        top, above = self._inside[-1], self._inside[-1].parents
        near = {top: MAX_DEPTH, top.parent: MAX_DEPTH if _declared_name(top) else 1}
        places = [folder for folder in above[:3] if any(os.path.exists(folder / mark) for mark in _REPOSITORY_MARKS)]
        for folder in above:
            if folder.name in ("src", "install"):  # of a catkin or colcon workspace
                places += [folder, folder.with_name("install")]
                break
        places += _listed_in("ROS_PACKAGE_PATH")
        places += [prefix / "share" for variable in _PREFIX_VARIABLES for prefix in _listed_in(variable)]
        depths = near | dict.fromkeys(places, MAX_DEPTH)
        return {place: depth for place, depth in depths.items() if place != place.parent}

    def _search(self, name: str) -> Path:
        for folder in self._source.parents:
            if (_declared_name(folder) or folder.name) == name:
                return folder
        places, rivals = self._places(), list[Path]()
        for place, depth in places.items():
            for level in _levels(place, depth, name):
                matches = {folder.resolve() for folder in level if _declared_name(folder) == name}
                matches = {folder for folder in matches if folder.name == name} or matches
                if len(matches) == 1:
                    return matches.pop()
                if matches:
                    rivals = rivals or sorted(matches)
                    break
        if rivals:
            raise MotionError(
                ErrorCode.INVALID_MODEL,
                f"package {name!r} is in both {rivals[0]} and {rivals[1]}; name the right one in ROS_PACKAGE_PATH",
            )
        for folder in (*self._source.parents, *places, *(place / name for place in places)):
            if folder.name == name and os.path.isdir(folder):  # its package.xml is missing, or says otherwise
                return folder
        raise MotionError(
            ErrorCode.INVALID_MODEL,
            f"package {name!r} is not in {', '.join(map(str, places))}; "
            f"put it beside {self._inside[-1].name}, or add its folder to ROS_PACKAGE_PATH",
        )


def _listed_in(variable: str) -> list[Path]:
    return [Path(entry).absolute() for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _declared_name(folder: Path) -> str | None:
    """The name in the folder's package.xml, which need not be well-formed for that."""
    if not os.path.isfile(manifest := folder / "package.xml"):
        return None
    with suppress(OSError), manifest.open(errors="replace") as file:
        for match in re.finditer(r"<!--.*?(?:-->|\Z)|<name>\s*([^<\s]+)", file.read(100_000), re.DOTALL):
            if match[1]:
                return match[1]
    return None


def _levels(top: Path, depth: int, name: str) -> Iterator[list[Path]]:
    """The folders from `top` down, a level at a time. Packages hold no packages."""
    level, room = [top], MAX_FOLDERS
    for _ in range(depth + 1):
        yield level
        below = [child for folder in level if not _declared_name(folder) for child in _subfolders(folder)]
        level = sorted(below, key=lambda folder: folder.name != name)[:room]
        room -= len(level)


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as scan:
        entries = list(scan)
        if folder.name == "install" or not any(entry.name in _IGNORE_MARKS for entry in entries):
            return sorted(Path(entry) for entry in entries if not entry.name.startswith(".") and entry.is_dir())
    return []


def _in_any_case(path: Path) -> Path | None:
    """Descriptions that were made on Windows write link.STL for link.stl."""
    if os.path.isfile(path):
        return path
    with suppress(OSError, ValueError):  # the second for a %00 in the address
        matches = [other for other in path.parent.iterdir() if other.name.lower() == path.name.lower()]
        if len(matches) == 1 and matches[0].is_file():
            return matches[0]
    return None
