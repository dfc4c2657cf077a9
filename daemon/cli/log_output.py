"""What `replay`, `runs` and `events` share: outputs that spare the logs, a progress bar, and JSON of any length."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
from mcap.writer import MCAP0_MAGIC
from tqdm import tqdm

from motiond.daemon.cli.output_file import check_output
from motiond.daemon.history.series import LogSeries
from motiond.models.errors import ErrorCode, MotionError


def check_outputs(inputs: Iterable[Path], *outputs: Path | None) -> None:
    """Refuse, before any work, a file that is an input or a log, is named twice, or fails `check_output`."""
    taken = list(inputs)
    for path in filter(None, outputs):
        if _is_log(path) or any(_same(path, other) for other in taken):
            raise MotionError(
                ErrorCode.INVALID_FILE, f"writing {path} would replace a log or another file in use; name a new file"
            )
        check_output(path)
        taken.append(path)


def _is_log(path: Path) -> bool:
    """By its name or, since a log may have been renamed or linked to, by its first bytes."""
    if path.suffix.lower() == ".mcap" or not path.is_file():
        return path.suffix.lower() == ".mcap"
    with path.open("rb") as file:
        return file.read(len(MCAP0_MAGIC)) == MCAP0_MAGIC


def _same(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


@contextmanager
def reading_progress(logs: LogSeries) -> Iterator[Callable[[str], None]]:
    """Yields a `print` that keeps clear of the bar. `tqdm.write` alone would draw a bar that is not due yet."""
    interval = 0.1 if sys.stderr.isatty() else 5
    with tqdm(total=logs.size, unit="B", unit_scale=True, delay=2, leave=False, mininterval=interval) as bar:
        logs.on_bytes = bar.update
        yield lambda text: (tqdm.write if sys.stdout.isatty() and bar.last_print_n else print)(text)


def print_flaws(logs: LogSeries) -> int:
    """Return the exit status."""
    for flaw in logs.flaws:
        print(f"motiond: {flaw}", file=sys.stderr)
    return 1 if logs.flaws else 0


class JsonList:
    """A list that waits on disk, to be printed as one key of a JSON object."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool

    def append(self, item: object) -> None:
        self._spool.write((b",\n    " if self._spool.tell() else b"\n    ") + msgspec.json.encode(item))

    def print_within(self, fields: dict[str, Any], key: str) -> None:
        out = sys.stdout.buffer
        out.write(msgspec.json.format(msgspec.json.encode(fields | {key: []})).removesuffix(b"]\n}"))
        self._spool.seek(0)
        shutil.copyfileobj(self._spool, out)
        out.write(b"\n  ]\n}\n")
        out.flush()
