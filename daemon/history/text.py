"""The history in words, for the terminal and the report alike."""

from motiond.daemon.history.shift import Cause, Shift
from motiond.daemon.status.events import Event, event_text

SHOWN_LOSSES, SHOWN_REFUSALS = 8, 4  # the others are summed up, so that a shift stays a few lines


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def duration_text(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{seconds:.1f} s"
    return f"{minutes} min {rest:02d} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02d} min"


def event_time(event: Event) -> str:
    return f"{event.time:%Y-%m-%d %H:%M:%S.%f}"[:-3]


def event_line(event: Event) -> str:
    """An exclamation mark stands before trouble."""
    return f"{event_time(event)} {'!' if event.severity == 'trouble' else ' '} {event_text(event)}"


def span_sentence(shift: Shift) -> str:
    began, ended = shift.began, shift.ended
    end = f"{ended:%H:%M:%S}" if ended.date() == began.date() else f"{ended:%Y-%m-%d %H:%M:%S}"
    return f"From {began:%Y-%m-%d %H:%M:%S} to {end} UTC, {duration_text((ended - began).total_seconds())}"


def jobs_sentence(shift: Shift) -> str:
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in shift.jobs.items())
    return f"{counted(sum(shift.jobs.values()), 'job')}: {outcomes}." if outcomes else "No jobs."


def lost_sentence(shift: Shift) -> str:
    span = (shift.ended - shift.began).total_seconds()
    text = "No time was lost."
    if shift.losses:
        share = f"{100 * shift.lost / span:.0f}" if shift.lost > span / 100 else "under 1"
        text = f"Time lost: {duration_text(shift.lost)}, or {share} %."
    return text + (f" Of {duration_text(shift.unknown)}, nothing is known." if shift.unknown >= 0.05 else "")


def cause_name(cause: Cause) -> str:
    return cause.name + ", still at the end" * cause.standing


def main_causes(shift: Shift) -> list[tuple[str, Cause]]:
    """Each with the time that it cost, which for a refusal is "-"."""
    losses = _with_the_rest(shift.losses, SHOWN_LOSSES, "other causes")
    refusals = _with_the_rest(shift.refusals, SHOWN_REFUSALS, "other kinds of refusal")
    return [*((duration_text(loss.seconds), loss) for loss in losses), *(("-", refusal) for refusal in refusals)]


def _with_the_rest(causes: list[Cause], shown: int, name: str) -> list[Cause]:
    """A fault, or something that still stands, is never left out."""
    rest = [cause for cause in causes[shown:] if not (cause.is_fault or cause.standing)]
    if len(rest) < 2:
        return causes
    count, seconds = sum(cause.count for cause in rest), sum(cause.seconds for cause in rest)
    others = Cause(f"{len(rest)} {name}", "motiond replay --json lists them.", count, seconds)
    return [*(cause for cause in causes if cause not in rest), others]


def shift_lines(shift: Shift) -> list[str]:
    def line(time: str, cause: Cause) -> str:
        times = "once" if cause.count == 1 else f"{cause.count} times"
        return f"  {time:>11}  {cause_name(cause)} ({times}). {cause.advice}"

    opening = f"{span_sentence(shift)}. {jobs_sentence(shift)} {lost_sentence(shift)}"
    return [opening, *(line(time, cause) for time, cause in main_causes(shift))]
