"""Who holds the robot, and how fast it may go."""

from dataclasses import dataclass

from motiond.models.errors import ErrorCode, MotionError


@dataclass
class Controls:
    """The defaults hold until a PLC writes its control word; from then on it governs every job."""

    plc_governs: bool = False
    enable: bool = True
    abort: bool = False
    plc_hold: bool = False
    client_hold: bool = False
    override: int = 100  # %

    @property
    def held_by(self) -> list[str]:
        causes = {"PLC hold": self.plc_hold, "HTTP hold": self.client_hold, "override 0": self.override == 0}
        return [name for name, holds in causes.items() if holds]

    @property
    def rate(self) -> float:
        return 0.0 if self.held_by else self.override / 100

    def prohibition(self, for_plc: bool = False) -> MotionError | None:
        """Why no job may start or go on."""
        if self.abort:
            return MotionError(ErrorCode.ABORTED, "the PLC's abort bit (register 1, bit 3) is set")
        if not self.enable or (for_plc and not self.plc_governs):
            return MotionError(ErrorCode.NOT_ENABLED, "the PLC's enable bit (register 1, bit 0) is not set")
        return None
