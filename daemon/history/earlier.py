"""What a daemon that has just started knows of the time before: the latest events of the logs that it found."""

from pathlib import Path

from motiond.daemon.history.latest import LatestEvents
from motiond.daemon.history.series import LogSeries
from motiond.daemon.runlog.writer import number_of
from motiond.daemon.status.events import Event

MAX_FILES = 24
MAX_BYTES = 150_000_000  # two hours of motion, which take about two seconds to read


def earlier_events(_: object, first: Path, kept: int) -> list[Event]:
    """For a worker. `first` is the first log of this daemon."""
    series, latest = LogSeries([first.parent]), LatestEvents(kept)
    earlier = [file for file in series.files if 0 < (number_of(file) or 0) < (number_of(first) or 0)]
    chosen = earlier[-MAX_FILES:]
    while len(chosen) > 1 and sum(file.stat().st_size for file in chosen) > MAX_BYTES:
        del chosen[0]
    if len(chosen) < len(earlier):  # the others are not gone
        series = LogSeries(chosen)
    series.files, series.followed_by = chosen, first
    series.listeners.append(latest.add)
    series.read_events()
    return latest.after()
