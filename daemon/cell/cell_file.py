"""The cell file's tables, in mm, degrees and seconds. Reading one loads no NumPy, so `status` stays quick."""

import ipaddress
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli
from msgspec import Meta, Struct, field

from motiond.daemon.cell.signal_tables import InputTable, require_known_signals
from motiond.daemon.cell.work_tables import (
    CommissioningTable,
    FrameTable,
    GridTable,
    JogTable,
    Name,
    OutputTable,
    PartTable,
    PointTable,
    ProgramNumber,
    RecoveryTable,
    Tolerance,
    ToolTable,
    look_up,
    require_distinct,
)
from motiond.models.dh_table import DhTable
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.robot.tracks import Tracks
from motiond.models.schema import PerJoint, Port, Positive, Record, parse
from motiond.models.shapes import CollisionTable, Zones

CELL_FORMAT = 1
MAX_CELL_BYTES = 1 << 20
MAX_PARTS = 64
LOOPBACK = "127.0.0.1"

Prefer = Literal["balanced", "time", "smooth", "energy"]
Effort = Literal["thorough", "quick", "best"]
Seed = Annotated[int, Meta(ge=0, lt=2**32)]
_Count = Annotated[int, Meta(ge=1, le=1000)]
_Connections = Annotated[int, Meta(ge=1, le=400)]  # two servers must stay within the usual 1024 descriptors
_Coefficient = Annotated[float, Meta(ge=0, le=1e9)]
_Position = Annotated[float, Meta(ge=-1e6, le=1e6)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class RobotTable(Record, frozen=True):
    model: str | None = None
    base: str | None = None
    tip: str | None = None
    dh: DhTable | None = None
    srdf: str | None = None

    def __post_init__(self) -> None:
        if (self.model is None) == (self.dh is None):
            raise ValueError('give either a model, as in model = "hp20d", or a [robot.dh] table')
        if self.dh and (self.base or self.tip or self.srdf):
            raise ValueError("base, tip and srdf name links of a URDF; a DH table has none")


class LimitsTable(Record, frozen=True):
    velocity: PerJoint | None = None
    acceleration: PerJoint | None = None
    jerk: PerJoint | None = None
    lower: list[_Position] | None = None
    upper: list[_Position] | None = None
    torque: PerJoint | Literal["model"] | None = None


class DynamicsTable(Record, frozen=True):
    mass: Annotated[float, Meta(ge=0.1, le=1e5)] | None = None  # kg, of the whole robot
    gravity: tuple[_Position, _Position, _Position] | None = None  # only its direction counts
    coulomb_friction: _Coefficient | list[_Coefficient] | None = None
    viscous_friction: _Coefficient | list[_Coefficient] | None = None
    rotor_inertia: _Coefficient | list[_Coefficient] | None = None
    k: _Coefficient | list[_Coefficient] | None = None
    regeneration: Annotated[float, Meta(ge=0, le=100)] = 0.0  # %

    def __post_init__(self) -> None:
        if self.gravity and max(map(abs, self.gravity)) < 1e-6:
            raise ValueError("gravity has no direction; give the way down in the base frame, as in [0, 0, -1]")


class PlanningTable(Record, frozen=True):
    prefer: Prefer = "balanced"
    effort: Effort = "thorough"
    ik: Literal["rl-de", "analytic", "bee-colony"] = "rl-de"
    policy: str | None = None
    seed: Seed = 0
    path_tolerance: Tolerance = 0.1

    def __post_init__(self) -> None:
        if self.policy and self.ik != "rl-de":
            raise ValueError(f'a policy steers only ik = "rl-de", not {self.ik!r}')


class RtuTable(Record, frozen=True):
    device: str
    baudrate: Annotated[int, Meta(ge=1200, le=4_000_000)] = 19200
    parity: Literal["E", "O", "N"] = "E"
    stopbits: Literal[1, 2] = 1
    unit: Annotated[int, Meta(ge=1, le=247)] = 1


class ModbusTable(Record, frozen=True):
    host: str = LOOPBACK
    port: Port = 5020
    allow: list[str] = field(default_factory=list)
    word_order: Literal["high-first", "low-first"] = "high-first"
    heartbeat_timeout: Annotated[float, Meta(ge=0.05, le=60)] = 1.0
    max_connections: _Connections = 64
    rtu: RtuTable | None = None

    def __post_init__(self) -> None:
        if not self.networks() and not is_loopback(self.host):
            raise ValueError(
                f"whoever reaches {self.host} could move the robot; list the masters that may connect, "
                'as in allow = ["192.0.2.10"]'
            )

    def networks(self) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
        return [ipaddress.ip_network(entry) for entry in self.allow]


class HttpTable(Record, frozen=True):
    host: str = LOOPBACK
    port: Port = 8750
    token: Annotated[str, Meta(min_length=16, pattern=r"^[!-~]+\Z")] | None = None
    max_connections: _Connections = 128
    queue: _Count = 16
    input_timeout: Annotated[float, Meta(ge=0.05, le=86400)] | None = None  # s; by default the PLC's heartbeat_timeout

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise ValueError(
                f"whoever reaches {self.host} could move the robot; set a token of 16 characters or more, "
                "such as the output of `openssl rand -hex 16`"
            )


class StorageTable(Record, frozen=True):
    directory: str = "state"
    log_budget: Annotated[float, Meta(ge=1, le=1e9)] = 2000.0  # MB


class StreamerTable(Record, frozen=True):
    priority: Annotated[int, Meta(ge=0, le=99)] = 40
    late_tick_limit: Positive = 0.1


class CellFile(Record, frozen=True):
    robot: RobotTable
    driver: dict[str, Any]  # checked against the settings of its kind when the cell is loaded
    format: int = CELL_FORMAT
    limits: LimitsTable = LimitsTable()
    dynamics: DynamicsTable = DynamicsTable()
    base: Tracks | None = None
    planning: PlanningTable = PlanningTable()
    modbus: ModbusTable = ModbusTable()
    http: HttpTable = HttpTable()
    storage: StorageTable = StorageTable()
    streamer: StreamerTable = StreamerTable()
    tools: dict[Name, ToolTable] = field(default_factory=dict)
    parts: Annotated[dict[Name, PartTable], Meta(max_length=MAX_PARTS)] = field(default_factory=dict)
    frames: dict[Name, FrameTable] = field(default_factory=dict)
    points: dict[Name, PointTable] = field(default_factory=dict)
    grids: dict[Name, GridTable] = field(default_factory=dict)
    programs: dict[ProgramNumber, str] = field(default_factory=dict)
    outputs: dict[Name, OutputTable] = field(default_factory=dict)
    inputs: dict[Name, InputTable] = field(default_factory=dict)
    jog: JogTable = JogTable()
    commissioning: CommissioningTable = CommissioningTable()
    recovery: RecoveryTable = RecoveryTable()
    zones: Zones = field(default_factory=dict)
    collision: CollisionTable = CollisionTable()

    def __post_init__(self) -> None:
        if self.format != CELL_FORMAT:
            raise ValueError(f"this motiond reads cell format {CELL_FORMAT}, not {self.format}; upgrade it")
        if both := self.parts.keys() & self.tools.keys():
            raise ValueError(f"{min(both)!r} names both a part and a tool; rename one")
        require_distinct("tools", "number", self.tools)
        require_distinct("frames", "number", self.frames)
        require_distinct("outputs", "bit", self.outputs)
        require_distinct("outputs", "controller_output", self.outputs)
        require_distinct("inputs", "bit", self.inputs)
        require_known_signals(self.zones, self.inputs, self.outputs)

    def allows(self, what: Literal["motion", "teaching"]) -> bool:
        """From the page, or another client of its routes."""
        stated: bool | None = getattr(self.commissioning, what)
        return self.driver.get("kind") == "sim" if stated is None else stated

    def require_allowed(self, what: Literal["motion", "teaching"]) -> None:
        if not self.allows(what):
            problem = f"{what} from the page is off for this cell; to allow it, set [commissioning] {what} = true"
            raise MotionError(ErrorCode.NOT_ALLOWED, problem)

    def require_known(self, tool: str | None, part: str | None) -> None:
        if tool is not None:
            look_up("tool", tool, self.tools)
        if part is not None:
            look_up("part", part, self.parts)


class DaemonTables(Struct, frozen=True):
    """The tables by which a running daemon is found. The file's other tables may be half written."""

    http: HttpTable = HttpTable()
    storage: StorageTable = StorageTable()


def read_daemon_tables(path: Path) -> DaemonTables:
    code = ErrorCode.INVALID_CELL
    return parse(decode_toml(read_cell_text(path), path, code), DaemonTables, code, str(path))


def read_cell_file(path: Path) -> CellFile:
    return parse_cell_file(read_cell_text(path), path)


def read_cell_text(path: Path) -> str:
    try:
        return read_text(path, ErrorCode.INVALID_CELL, MAX_CELL_BYTES)
    except FileNotFoundError:
        raise MotionError(
            ErrorCode.INVALID_CELL, f"{path} does not exist; name another with --config, or run `motiond init`"
        ) from None
    except OSError as error:
        raise MotionError(ErrorCode.INVALID_CELL, f"{path}: {error.strerror}") from None


def parse_cell_file(text: str, path: Path) -> CellFile:
    return parse(decode_toml(text, path, ErrorCode.INVALID_CELL), CellFile, ErrorCode.INVALID_CELL, str(path))


def read_text(path: Path, code: ErrorCode, most: int) -> str:
    with path.open("rb") as file:
        content = file.read(most + 1)
    if len(content) > most:
        raise MotionError(ErrorCode.TOO_LARGE, f"{path} may have {most >> 20} MiB at most")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MotionError(code, f"{path} is not UTF-8 text; save it as UTF-8") from None


def decode_toml(text: str, path: Path, code: ErrorCode) -> dict[str, Any]:
    try:
        return tomli.loads(text)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise MotionError(code, f"{path} is not valid TOML: {error}{_lookalike(text, str(error))}") from None


def _lookalike(text: str, problem: str) -> str:
    """Text from a web page or a word processor brings spaces, quotes and dashes that pass for TOML's."""
    if not (place := re.search(r"at line (\d+), column (\d+)", problem)):
        return ""
    character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    return "" if character.isascii() else f"; retype the {unicodedata.name(character, 'character').lower()} there"


def state_directory(file: CellFile | DaemonTables, path: Path) -> Path:
    """Paths in a cell file count from the file's own folder."""
    return (path.parent / file.storage.directory).resolve()
