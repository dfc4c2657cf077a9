"""Analyses as table rows, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence

from motiond.daemon.history.text import counted
from motiond.daemon.replay.analysis.repeats import Figures, Repeat, Spread
from motiond.daemon.replay.analysis.summary import JobSummary
from motiond.daemon.replay.analysis.tracking import TrackingError
from motiond.daemon.status.demand import DemandView

JOB_HEADINGS = ("received (UTC)", "outcome", "planned s", "lag ms", "error mm", "path mm", "group", "job")
JOB_WIDTHS = (19, 10, 9, 6, 8, 7, 8, 0)
DEMAND_HEADINGS = ("joules", "torque %")
REPEAT_HEADINGS = ("group", "day (UTC)", "runs", "lag ms", "duration error ms", "error mm", "path mm", "first job")
REPEAT_WIDTHS = (8, 10, 6, 14, 17, 17, 17, 0)


def number(value: float | None, digits: int, scale: float = 1.0) -> str:
    return "-" if value is None else f"{round(value * scale, digits) + 0.0:.{digits}f}"


def line(cells: Sequence[str], widths: Sequence[int]) -> str:
    return printable("  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip())


def printable(text: str) -> str:
    """A log may come from anywhere, so control characters in it do not reach the terminal."""
    return text if text.isprintable() else ascii(text)[1:-1]


def job_row(job: JobSummary) -> list[str]:
    """The errors are the tool's peaks, and the lag is no part of them."""
    tracking, error = job.tracking, f"[{job.error.code} {job.error.name}]" if job.error else ""
    return [
        f"{job.received:%Y-%m-%d %H:%M:%S}",
        job.outcome or "unfinished",
        number(job.duration, 2),
        number(tracking.lag if tracking else None, 1, 1e3),
        number(tracking.without_lag.tool_peak if tracking else None, 2),
        number(tracking.path.tool_peak if tracking else None, 3),
        job.group or "-",
        "  ".join(filter(None, [job.id, order_text(job), error])),
    ]


def order_text(job: JobSummary) -> str:
    """What a PLC's job is known by."""
    offset = " ".join(f"{round(value, 3) + 0.0:g}" for value in job.offset) if job.offset and any(job.offset) else None
    keys = {"program": job.program, "offset": offset, "slot": job.slot}
    return ", ".join(f"{key} {value}" for key, value in keys.items() if value is not None)


def demand_cells(demand: DemandView | None) -> list[str]:
    """A tilde marks an estimate. The margin is the least of the joints'."""
    if demand is None:
        return ["-", "-"]
    return ["~" * bool(demand.estimates) + number(demand.joules, 1), number(demand.least_margin, 1)]


def repeat_rows(repeats: Sequence[Repeat]) -> Iterator[list[str]]:
    """Mean ± standard deviation of each group and, if it ran on several days, of each day."""
    for repeat in repeats:
        yield [repeat.group, "all", *_figures(repeat.overall), repeat.example]
        for day, figures in sorted(repeat.days.items()) if len(repeat.days) > 1 else ():
            yield ["", str(day), *_figures(figures), ""]


def tracking_rows(tracking: TrackingError, joints: Sequence[str]) -> Iterator[list[str]]:
    yield ["", "total peak", "total RMS", "without lag peak", "without lag RMS", "path peak", "path RMS"]
    columns = [
        column
        for part in (tracking.total, tracking.without_lag, tracking.path)
        for column in ([*part.peak, part.tool_peak], [*part.rms, part.tool_rms])
    ]
    for name, *values in zip([*joints, "tool, mm"], *columns, strict=True):
        yield [name, *(number(value, 4) for value in values)]


def tracking_sentence(tracking: TrackingError) -> str:
    times = tracking.lag, tracking.duration_error
    lag, duration = ("unknown" if value is None else f"{number(value, 1, 1e3)} ms" for value in times)
    text = (
        f"Lag {lag}, duration error {duration}; "
        f"{tracking.samples} samples at {number(tracking.feedback_rate, 1)} a second"
    )
    if tracking.gaps:
        text += f", with {counted(tracking.gaps, 'gap')} of up to {tracking.longest_gap:.2f} s"
    if tracking.resampled:
        text += ". The commanded joints are the plan resampled at 100 Hz, not the points that the controller was sent"
    return f"{text}."


def _figures(figures: Figures) -> list[str]:
    def spread(values: Spread, digits: int, scale: float = 1.0) -> str:
        if values.count < 2:
            return number(values.mean if values.count else None, digits, scale)
        return f"{number(values.mean, digits, scale)} ± {number(values.deviation, digits, scale)}"

    return [
        str(figures.total_error.count),
        spread(figures.lag, 1, 1e3),
        spread(figures.duration_error, 1, 1e3),
        spread(figures.error_without_lag, 3),
        spread(figures.path_error, 3),
    ]
