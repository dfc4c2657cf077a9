"""The process behind `expand_xacro`: a request on standard input, then URDF on standard output or a refusal."""

import glob
import json
import os
import re
import resource
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from xml.dom import minidom
from xml.parsers.expat import ExpatError

import xacro
import xacrodoc
from xacro import substitution_args

from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.packages import Packages
from motiond.models.robot.urdf_document import MAX_BYTES
from motiond.models.schema import unknown_name

MAX_INCLUDE_DEPTH = 40
MAX_MEMORY = 1 << 30

_ARGUMENT = re.compile(r"""(?:<xacro:arg\s[^>]*?name\s*=\s*["']|\$\(arg\s+|\barg\(["'])([^\s"')]+)""")


class Expansion:
    """One run of xacro, with what it has read so far, from which a failure is explained."""

    def __init__(self, path: Path, given: dict[str, str]) -> None:
        self.path, self.given = path, given
        self.values = dict(given)  # xacro adds the defaults
        self.known: dict[str, None] = {}  # the arguments that the files mention, in order

    def run(self) -> str:
        # xacrodoc asks `get_path` for each $(find), and knows nothing of the file's place, which includes count from.
        xacrodoc.packages.get_path = substitution_args._eval_dict["find"] = self._finder()
        xacro.substitution_args_context["filename"] = str(self.path)
        xacro.init_stacks(str(self.path))
        document = self._read(self.path)
        self._preset_defaults(document)
        xacro.parse = lambda source, filename=None: source or self._read(Path(filename))
        expanded = xacrodoc.XacroDoc.from_string(document, subargs=self.values, resolve_packages=False).dom
        for name in self.given:
            if name not in self.known:  # a slip of the pen would give another robot than was meant
                raise _refusal(unknown_name("argument", name, self.known) if self.known else "it takes no arguments")
        if not expanded.getElementsByTagName("link"):
            raise _refusal(f"it expands to no <link>; name the file that calls its macros{self._callers()}")
        return str(expanded.toxml())

    def explain(self, error: BaseException) -> str:
        for cause in _causes(error):
            match cause:
                case MotionError():
                    return f"{cause}{self._place()}"
                case substitution_args.ArgException():
                    return f"it needs the argument {cause}, as in {cause}:=VALUE{self._arguments()}"
                case FileNotFoundError():
                    return f"{os.path.normpath(cause.filename)} does not exist{self._place()}{self._choices(cause)}"
                case RecursionError() if xacro.macrostack:
                    return f"macro {xacro.macrostack[-1].body.getAttribute('name')!r} calls itself without end"
                case RecursionError():
                    return "its elements or expressions are nested too deeply"
                case MemoryError():
                    return f"expanding it takes more than {MAX_MEMORY >> 30} GiB; look for an expression without end"
        return f"xacro says: {str(error)[:400] or repr(error)}{self._place()}{self._arguments()}"

    def _finder(self) -> object:
        packages = Packages(self.path)
        return lambda name: str(packages.folder(name))

    def _read(self, path: Path) -> minidom.Document:
        if len(xacro.filestack) > MAX_INCLUDE_DEPTH:
            files = [os.path.realpath(file) for file in reversed(xacro.filestack)]
            if files[0] not in files[1:]:
                raise _refusal(f"its includes are nested more than {MAX_INCLUDE_DEPTH} deep")
            loop = " -> ".join(Path(file).name for file in files[files.index(files[0], 1) :: -1])
            raise _refusal(f"{Path(files[0]).name} includes itself ({loop}); remove that <xacro:include>")
        if path.exists() and not (path.is_file() and path.stat().st_size <= MAX_BYTES):
            raise _refusal(f"{path} must be a file of {MAX_BYTES // 10**6} MB at most")
        data = path.read_bytes()
        self.known |= dict.fromkeys(_ARGUMENT.findall(data.decode(errors="ignore").replace("\0", "")))
        try:
            return minidom.parseString(data.lstrip())
        except ExpatError as error:
            advice = '; declare xmlns:xacro="http://www.ros.org/wiki/xacro"' if "unbound prefix" in str(error) else ""
            raise _refusal(f"{path.name} is not readable as XML: {error}{advice}") from None

    def _preset_defaults(self, document: minidom.Document) -> None:
        """xacro evaluates <robot name="$(arg name)"> before it has seen the default inside."""
        robot = document.documentElement
        assert robot
        for element in robot.getElementsByTagName("xacro:arg"):
            name, default = element.getAttribute("name"), element.getAttribute("default")
            if f"$(arg {name})" in robot.getAttribute("name") and default and "$" not in default:
                self.values.setdefault(name, default)

    def _place(self) -> str:
        """The included file that was being read, unless that is what is missing."""
        file = next((Path(file) for file in reversed(xacro.filestack) if os.path.isfile(file)), self.path)
        return "" if file.resolve() == self.path else f" (in {file.name})"

    def _arguments(self, most: int = 10) -> str:
        names = list(self.known)
        return f"; its arguments are {', '.join(names[:most])}{', ...' * (len(names) > most)}" if names else ""

    def _choices(self, error: FileNotFoundError, most: int = 20) -> str:
        """The values of an argument for which the missing file exists."""
        folders = Path(error.filename).parts
        there = next(folder for folder in Path(error.filename).absolute().parents if os.path.isdir(folder))
        missing = str(Path(*folders[len(there.parts) :]))
        for name, value in sorted(self.values.items(), key=lambda item: -len(item[1])):
            if value and value in missing:
                pieces = missing.split(value)
                files = glob.glob("*".join(map(glob.escape, pieces)), root_dir=there)
                matches = (re.fullmatch("(.+)".join(map(re.escape, pieces)), file) for file in files)
                if choices := sorted({match[1] for match in matches if match}):
                    return f"; {name} is {value!r}, so give {name}:=VALUE with one of {', '.join(choices[:most])}"
        return self._arguments()

    def _callers(self) -> str:
        others = (file for file in sorted(self.path.parent.glob("*.xacro")) if file != self.path and file.is_file())
        names = [file.name for file in others if os.fsencode(self.path.name) in file.read_bytes()]
        return f", such as {names[0]}" if names else ""


def _refusal(problem: str) -> MotionError:
    return MotionError(ErrorCode.INVALID_MODEL, problem)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """xacro wraps an error anew at each level."""
    while error:
        yield error
        error = error.__context__


def main() -> None:
    request = json.load(sys.stdin)
    for kind, most in ((resource.RLIMIT_CPU, request["seconds"]), (resource.RLIMIT_DATA, MAX_MEMORY)):
        with suppress(ValueError):  # a lower limit is in force
            resource.setrlimit(kind, (most, most))
    expansion = Expansion(Path(request["path"]), request["arguments"])
    try:
        with redirect_stdout(sys.stderr):
            urdf = expansion.run()
    except Exception as error:  # a file's expressions can raise anything
        sys.exit("\n" + " ".join(expansion.explain(error).split()))
    sys.stdout.write(urdf)


if __name__ == "__main__":
    main()
