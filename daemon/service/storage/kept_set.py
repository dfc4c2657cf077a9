"""A small set in the state directory, which is on the disk before anyone acts on a change of it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import structlog

from motiond.daemon.system.self_healing_file import SelfHealingFile
from motiond.models.errors import ErrorCode, MotionError

WRITE_WAIT = 0.01  # s; a write takes a hundredth of this, and a disk that hangs must not hold up the outputs

_Member = TypeVar("_Member")

log = structlog.get_logger()


class KeptSet(Generic[_Member]):
    """Args:
        largest: every member that it may ever have.
        when_empty: what it means to start without the file, as in "with all outputs off".

    Attributes:
        stored: its members at start-up.
        missing: at start-up, there was no file, though it may have members.
    """

    def __init__(self, path: Path, kind: type[_Member], largest: Sequence[_Member], when_empty: str) -> None:
        self.file, self.missing, self.stored = SelfHealingFile(path), False, set[_Member]()
        content = b""
        try:
            content = self.file.read()
            self.stored = msgspec.json.decode(content, type=set[kind])  # type: ignore[valid-type]
        except FileNotFoundError:
            self.missing = bool(largest)
        except msgspec.DecodeError as error:
            problem = f"{path} is damaged ({error}); delete it to start {when_empty}"
            raise MotionError(ErrorCode.STORAGE_FAILED, problem) from None
        # The file keeps its length, so that a power cut cannot leave it half grown.
        self._size = max(len(content), len(msgspec.json.encode(largest)))
        self._writer, self._syncer = ThreadPoolExecutor(1, path.stem), ThreadPoolExecutor(1, f"{path.stem} sync")

    def store(self, members: Sequence[_Member], at_length: bool = False) -> None:
        """Return once it would outlast a kill, or, unless it may wait `at_length`, once the disk seems to hang."""
        content = msgspec.json.encode(members).ljust(self._size)
        # It outgrows `largest` only after a reload has added tools, and is then replaced in one step.
        write, self._size = self.file.write if len(content) > self._size else self.file.overwrite, len(content)
        written = self._writer.submit(self._write, write, content)
        wait([written], None if at_length else WRITE_WAIT)

    def close(self) -> None:
        self._writer.shutdown()
        self._syncer.shutdown()
        with suppress(OSError):
            self.file.repair()

    def _write(self, write: Callable[[bytes], None], content: bytes) -> None:
        self._reporting_failure(lambda: write(content))
        self._syncer.submit(self._reporting_failure, self.file.sync)

    def _reporting_failure(self, write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            what = self.file.path.stem
            log.error(f"the {what} cannot be stored safely, and may be wrong after a restart", cause=str(error))
