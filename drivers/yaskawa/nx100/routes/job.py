"""Route "job": each batch is uploaded by FTP as a scratch job, and read back before it is started."""

import contextlib
import ftplib
import io
from bisect import bisect_left
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import PurePosixPath

from motiond.drivers.yaskawa.nx100.batch import Batch
from motiond.drivers.yaskawa.nx100.host import SCRATCH_JOB, Host
from motiond.drivers.yaskawa.nx100.jbi import RELEASED, gates, job_text, motion_lines, step_lines
from motiond.drivers.yaskawa.nx100.routes.base import INTEGER, Route
from motiond.drivers.yaskawa.nx100.settings import Settings
from motiond.drivers.yaskawa.nx100.status import Refusal
from motiond.drivers.yaskawa.threads import Mailbox
from motiond.models.errors import ErrorCode, MotionError

_FTP_TIMEOUT = 30.0  # s; a long job takes the controller a while to store


class JobRoute(Route):
    """FTP has a thread of its own, so that positions keep coming in during an upload."""

    def __init__(self, settings: Settings, host: Host, mailbox: Mailbox) -> None:
        super().__init__(settings, host, mailbox)
        self._ftp = ThreadPoolExecutor(1, "nx100-ftp")
        self._foreign: set[str] = set()

    def load(self, batch: Batch, count: int, keep_polling: Callable[[], None]) -> None:
        self.released = count
        upload = self._ftp.submit(self._upload, batch)
        try:
            while not wait([upload], 0.02).done:
                keep_polling()
        finally:
            upload.cancel()
        self.job, self._lines = upload.result()
        self._mailbox.add(sent=len(batch.moves), job=self.job)

    def arm(self, deadline: float) -> None:
        self._host.do("LOADV", INTEGER, RELEASED, self.released, deadline=deadline)

    def discard_leftovers(self) -> None:
        """The counter goes too, since an earlier job may be selected, or somebody may move the cursor."""
        with contextlib.suppress(Refusal):
            self._host.do("LOADV", INTEGER, RELEASED, 0)
        super().discard_leftovers()

    @property
    def _closing_line(self) -> int:
        return self._lines[-1] - 1

    def feed(self, count: int, path_time: float, deadline: float) -> bool:
        if more := count > self.released:
            self.released = count
            self._host.do("LOADV", INTEGER, RELEASED, count, deadline=deadline)
        return more

    def moves_before(self, line: int) -> int | None:
        *moves, end = self._lines
        return bisect_left(moves, line) if 0 < line < end else None

    def close(self) -> None:
        self._ftp.shutdown(wait=False, cancel_futures=True)

    def _upload(self, batch: Batch) -> tuple[str, list[int]]:
        """Return the job's name, and the line numbers of its moves and its end."""
        with ftp_session(self._settings) as ftp:
            taken = scratch_job_names(ftp)
            name = next(name for number in range(1, 10**6) if (name := f"MD{number:06d}") not in taken)
            for old in taken - self._foreign:
                self._delete_if_ours(ftp, old)
            text = job_text(name, batch.moves, self._settings.tool, _scratch_comment(name), gates(batch.gates))
            ftp.storbinary(f"STOR {name}.JBI", io.BytesIO(text))
            if motion_lines(_download(ftp, name)) != motion_lines(text):
                raise MotionError(
                    ErrorCode.PROTOCOL_ERROR, f"job {name} reads back otherwise than it was written, and is not started"
                )
            return name, step_lines(text)

    def _delete_if_ours(self, ftp: ftplib.FTP, name: str) -> None:
        with contextlib.suppress(ftplib.error_perm, ftplib.error_temp):  # the selected job stays until the next time
            if f"///COMM {_scratch_comment(name)}".encode() in _download(ftp, name).splitlines():
                ftp.delete(f"{name}.JBI")
            else:
                self._foreign.add(name)


@contextlib.contextmanager
def ftp_session(settings: Settings) -> Iterator[ftplib.FTP]:
    try:
        with contextlib.closing(ftplib.FTP(timeout=_FTP_TIMEOUT, encoding="latin-1")) as ftp:
            ftp.connect(settings.host, settings.ftp_port)
            ftp.login(settings.ftp_user, settings.ftp_password)
            ftp.set_pasv(settings.ftp_passive)
            if settings.ftp_folder:
                ftp.cwd(settings.ftp_folder)
            yield ftp
    except ftplib.Error as error:
        reply = str(error)[:120]
        number = int(reply[:3]) if reply[:3].isdecimal() else 0
        raise MotionError(ErrorCode.CONTROLLER_REFUSED, f"the controller's FTP server said {reply!r}", number) from None
    except (OSError, EOFError) as error:
        raise MotionError(
            ErrorCode.LINK_DOWN,
            f"FTP to {settings.host}:{settings.ftp_port} failed ({str(error) or 'closed'}); "
            'a controller without the FTP option needs driver.route = "ring"',
        ) from None


def _scratch_comment(name: str) -> str:
    """The comment holds the job's name, so that a copy made at the pendant does not count as ours."""
    return f"motiond scratch {name}"


def scratch_job_names(ftp: ftplib.FTP) -> set[str]:
    try:
        entries = ftp.nlst()
    except (ftplib.error_perm, ftplib.error_temp) as error:
        if not str(error).startswith(("450", "550")):  # which is how many servers list an empty folder
            raise
        entries = []
    stems = {PurePosixPath(entry.strip().upper()).stem for entry in entries}
    return set(filter(SCRATCH_JOB.fullmatch, stems))


def _download(ftp: ftplib.FTP, name: str) -> bytes:
    content = io.BytesIO()
    ftp.retrbinary(f"RETR {name}.JBI", content.write)
    return content.getvalue()
