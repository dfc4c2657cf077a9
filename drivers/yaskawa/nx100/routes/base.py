"""What a batch's runner asks of either route."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable

from motiond.drivers.yaskawa.nx100.batch import Batch
from motiond.drivers.yaskawa.nx100.host import Host
from motiond.drivers.yaskawa.nx100.jbi import MAX_STEPS
from motiond.drivers.yaskawa.nx100.settings import Settings
from motiond.drivers.yaskawa.nx100.status import Refusal
from motiond.drivers.yaskawa.threads import Mailbox

BYTE, INTEGER, POSITION = 0, 1, 4  # LOADV's types of variables
POLL_PERIOD = 0.25  # s between positions while there are points to send


class Route(ABC):
    """Gets a batch's moves to the controller, and releases them.

    Attributes:
        job: the name of the job that runs the loaded batch.
        released: how many of the batch's moves the controller may run.
        max_lines: of one batch.
        has_leftovers: the job was loaded and has not run to its end, so a START at the pendant might move the arm.
    """

    max_lines = MAX_STEPS - 10

    def __init__(self, settings: Settings, host: Host, mailbox: Mailbox) -> None:
        self._settings, self._host, self._mailbox = settings, host, mailbox
        self.job, self.released = "", 0
        self.has_leftovers = False

    @abstractmethod
    def load(self, batch: Batch, count: int, keep_polling: Callable[[], None]) -> None:
        """Get the controller ready to run up to `count` moves once it is started, calling `keep_polling` often."""

    def arm(self, deadline: float) -> None:  # noqa: B027
        """The last thing before START."""

    def discard_leftovers(self) -> None:
        """Send the job, which must not be running, to the line from which it takes back its releases and ends."""
        self.has_leftovers = False  # each refusal costs one of the controller's few sockets, so try only once
        with contextlib.suppress(Refusal):
            if self._host.selected_line()[0] == self.job:
                self._host.do("JSEQ", self.job, self._closing_line)

    @property
    @abstractmethod
    def _closing_line(self) -> int: ...

    @abstractmethod
    def feed(self, count: int, path_time: float, deadline: float) -> bool:
        """Send one command if the running job needs one to get to `count` moves; say whether it did.

        A command that releases moves must not arrive after the deadline.
        """

    @abstractmethod
    def moves_before(self, line: int) -> int | None:
        """How many moves are over when the job shows this line; None at its top or its end."""

    def close(self) -> None:  # noqa: B027
        pass
