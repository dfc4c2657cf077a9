"""The one error type, and the stable codes that Python, HTTP and Modbus register 105 share."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple


class ErrorCode(IntEnum):
    """Why something was refused or stopped, as in `ErrorCode.UNREACHABLE`. A number never changes its meaning.

    Attributes:
        remedy: a sentence that says what to do.
    """

    remedy: str

    def __new__(cls, number: int, remedy: str = "") -> "ErrorCode":
        code = int.__new__(cls, number)
        code._value_ = number
        code.remedy = remedy
        return code

    INVALID_REQUEST = 100, "Correct the field that the message names."
    NOT_FINITE = 101, "Replace the NaN or infinity. From a PLC, check the word order."
    UNKNOWN_JOB_KIND = 102, "Write a listed job kind to register 10."
    UNKNOWN_NAME = 103, "Use a name or number that exists; the message says which do."
    TOO_LARGE = 104, "Keep within the limit that the message gives."
    ID_CONFLICT = 105, "Give each different job its own id."
    BAD_OVERRIDE = 106, "Write 0 to 100 to the override register."
    UNSUPPORTED = 107, "Choose something that this robot or controller can do."
    FORBIDDEN = 108, "Send the token, from a client that is not a foreign web page."
    INVALID_MODEL = 110, "Correct the element of the robot model that the message names."
    INVALID_CELL = 111, "Correct the key of the cell file that the message names."
    INVALID_FILE = 112, "Check the path, and the line that the message names."
    INVALID_POLICY = 113, "Name a policy that `motiond train` exported."
    MISSING_EXTRA = 114, "Install the extra that the message names."
    NOT_ALLOWED = 120, "Allow it under [commissioning] in the cell file, and reload."
    UNDETERMINED = 121, "Teach the points again as the message says."

    UNREACHABLE = 200, "Keep the target, and any tool path to it, within the robot's reach."
    JOINT_LIMIT = 201, "Keep the joint that the message names within its range."
    OTHER_CONFIGURATION = 202, "Name the configuration that reaches, allow any, or send a joint move first."
    DURATION_TOO_SHORT = 203, "Allow at least the duration that the message gives."
    VERIFICATION_FAILED = 204, "The trajectory breaks the limit that the message names; change its waypoints."
    PATH_TOLERANCE = 205, "Slow the move, or widen the path tolerance."
    SIDE_SLIP = 206, "Plan base motion with the tracked planner."
    OUTSIDE_FLOOR_AREA = 207, "Keep the base inside the floor area of the cell file."
    BASE_MUST_MOVE = 208, "Allow base motion, or bring the target within the arm's reach."
    COLLISION = 209, "Make it a free move, add via points that lead around the zone, or move the target."
    SELF_COLLISION = 210, "Make it a free move, add via points, or choose another target or configuration."
    NO_ROUTE = 211, "Leave more room between the zones, or add a via point in the narrowest passage."
    WRONG_START = 212, "Take the robot to where the job must start, by a recovery, a jog or another job."
    OFF_PATH = 213, "Jog the robot back to where it stopped, or take it out by jogs or another job."
    NO_SAFE_MOVE = 214, "Resume, or jog the robot out. Mark an earlier move of the job as safe."
    OVERLOAD = 215, "Lighten the load, or keep it nearer to the base. Check the masses and the torque limits."
    IN_HANDOVER = 216, "Resume. Or open the gripper, say that it is empty, and back out then."
    WAIT_NOT_MET = 217, "Bring about the input that the message names and resume, or start another job."

    NOT_READY = 300, "Wait for state idle."
    NOT_ENABLED = 301, "Set the enable bit in register 1."
    BUSY = 302, "Send the job again when the present ones have ended."
    HELD_BY_PLC = 303, "Release the hold bit, or raise the override, in the PLC."
    STORAGE_FAILED = 304, "Free space in the folder that could not be written, or check its permissions."
    ABORTED = 305, "Send a new job."
    SHUT_DOWN = 306, "Send a new job once the daemon is back."
    INTERRUPTED = 307, "The daemon ended while the job was open. Check where the robot stands, then reset."
    IN_USE = 308, "Stop the other program, or choose another port or directory."
    NO_DAEMON = 309, "Start `motiond serve`, or name its cell file or address."
    INTERNAL = 310, "This is a defect in motiond; keep the run log and the service's output."
    NOTHING_TO_RECOVER = 320, "Take the robot out by jogs or another job; the message says why it cannot recover."
    STALE_REQUEST = 330, "Look at the robot's state and the link, and give the order again if it still holds."
    LET_GO = 331, "Hold the button down for as long as the robot is to move."

    FOLLOWING_ERROR = 400, "Look for an obstruction or a speed limit in the controller, then reset."
    STALE_FEEDBACK = 401, "Check the link to the controller, then reset."
    BAD_FEEDBACK = 402, "Check the encoder and the link, then reset."
    HEARTBEAT_LOST = 403, "Have the PLC change register 0 on every scan, then reset."
    LATE_TICK = 404, "Give the streamer real-time priority or unload the computer, then reset."
    STREAMER_LOST = 405, "Read the service's output for the cause, then reset."
    SERVICE_LOST = 406, "Read the service's output for the cause, then reset."
    NOT_SETTLED = 407, "Look for an obstruction, or widen the driver's settle_tolerance, then reset."
    START_MOVED = 408, "The robot was moved after planning; send the job again."
    WAIT_TIMEOUT = 409, "Find out why the input that the message names did not come, then reset."
    INPUT_LOST = (
        410,
        "Check where the robot stands and why the input dropped. Reset, then jog it out or bring the input back.",
    )

    LINK_DOWN = 500, "Check the cable, the address and the controller's power."
    EMERGENCY_STOP = 501, "Release the emergency stop, then reset."
    CONTROLLER_ALARM = 502, "Clear the alarm at the controller, then reset."
    WRONG_MODE = 503, "Switch the controller to play and remote."
    SERVO_OFF = 504, "Turn the servos on at the controller."
    CONTROLLER_HOLD = 505, "Release the hold at the controller."
    CONTROLLER_REFUSED = 506, "Look up the controller's own code in its manual."
    OUTCOME_UNKNOWN = 507, "A reply was lost. Check where the robot stands, then reset."
    PROTOCOL_ERROR = 508, "Check the driver's kind, port and byte order, and the cable."
    CONTROLLER_BUSY = 509, "Stop the job that the controller is running."
    UNDERRUN = 510, "Lengthen the driver's lead or unload the network, then reset."
    CONTROLLER_RESTARTED = 511, "Check the controller's supply and its position counters, then reset."
    MODEL_MISMATCH = 512, "Correct the filter_time, or the model, signs or pulse ratios, which `motiond check` can fit."


class Hit(NamedTuple):
    """Where a refused motion would collide.

    Attributes:
        joints: in rad and m.
        link, other: the link, tool or part, and the zone or link that it would touch.
        way: samples of the motion up to there, if there is one: (m,) times, (m, n) joints and (m,) move numbers.
        carried: the parts that the check took the robot to hold there, each a `Held`.
    """

    joints: Sequence[float]
    link: str
    other: str
    way: tuple[Any, Any, Any] | None = None
    carried: Sequence[Any] = ()


class MotionError(Exception):
    """The exception for every refusal and fault. Its message names the cause and what would work.

    Attributes:
        code: the `ErrorCode`. Compare this in a program, since the message may be reworded.
        controller_code: the controller's own number for the error, or 0.
        joint: the name of the joint at fault, or None.
        value, bound: what was asked or measured, and the limit that it passes, in m, rad and s; or None.
            If there is a `joint`, they are that joint's own, such as its angle or its speed.
        hit: for a collision, the `joints` at which it would happen, the `link`, and the `other` zone or link; or None.
    """

    def __init__(
        self,
        code: ErrorCode,
        message: str,
        controller_code: int = 0,
        *,
        joint: str | None = None,
        value: float | None = None,
        bound: float | None = None,
        hit: Hit | None = None,
    ) -> None:
        super().__init__(code, message, controller_code)
        self.code = code
        self.message = message
        self.controller_code = controller_code
        self.joint, self.value, self.bound, self.hit = joint, value, bound, hit
        self.move: int | None = None  # the number that the message begins with, while a job is planned

    def reworded(self, message: str, code: ErrorCode | None = None, *, move: int | None = None) -> "MotionError":
        """The same fault in other words, which begin with the number of any `move`."""
        fields = self.code if code is None else code, message, self.controller_code
        error = MotionError(*fields, joint=self.joint, value=self.value, bound=self.bound, hit=self.hit)
        error.move = move
        return error

    def in_move(self, number: int | None) -> "MotionError":
        """The same fault, as that of a job's move if there is one."""
        return self if number is None else self.reworded(f"move {number}: {self}", move=number)

    def __str__(self) -> str:
        return self.message


class prefixed:
    """Say in a refusal which part of the input it is about. For a job's move, use `in_move`."""

    def __init__(self, subject: str) -> None:
        self._subject = subject

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, MotionError):
            raise error.reworded(f"{self._subject}: {error}") from None


class in_move:
    """Say in a refusal which move it is about. A class, since planning enters it for every move."""

    def __init__(self, number: int) -> None:
        self._number = number

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, MotionError):
            raise error.in_move(self._number) from None
