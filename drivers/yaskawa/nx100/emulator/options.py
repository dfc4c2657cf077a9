"""What may differ from one NX100 to the next. None of the times is published; all are estimates."""

from typing import Annotated, Literal

from msgspec import Meta

from motiond.drivers.yaskawa.emulation.cabinet import ArmOptions
from motiond.models.schema import Port

_Seconds = Annotated[float, Meta(ge=0, le=60)]


class Options(ArmOptions, frozen=True):
    route: Literal["job", "ring"] = "job"  # "ring": a controller without the FTP option, with MDRING loaded
    ftp_port: Port = 0  # 0 is any free one
    command_time: _Seconds = 0.05
    jitter: Annotated[float, Meta(ge=0, le=1)] = 0.2  # of the command time, either way
    servo_time: _Seconds = 0.75
    idle_timeout: _Seconds = 30.0
    sockets: Annotated[int, Meta(ge=1, le=1000)] = 24
    socket_expiry: _Seconds = 1.0  # until a closed socket can be used again
    ramp_time: Annotated[float, Meta(ge=0.01, le=5)] = 0.3  # from rest to top speed
    least_segment_time: Annotated[float, Meta(ge=0.004, le=1)] = 0.05
    smoothing_time: Annotated[float, Meta(ge=0.004, le=1)] = 0.08  # the filter that cuts corners
    read_ahead: Annotated[int, Meta(ge=2, le=30)] = 3  # moves, with the instructions between them
    status_delay: Annotated[float, Meta(ge=0, le=5)] = 0.0  # s by which the status and the line number are old
    foreign_job: Literal["none", "selected", "running"] = "none"  # somebody else's, which moves nothing
    frame_height: float = 505.0  # mm
