"""The history in words, for the terminal and the report alike."""

from motiond.daemon.history.shift import Cause, Shift
from motiond.daemon.status.events import Event, event_text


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


def shift_lines(shift: Shift) -> list[str]:
    def line(time: str, cause: Cause) -> str:
        times = "once" if cause.count == 1 else f"{cause.count} times"
        return f"  {time:>11}  {cause_name(cause)} ({times}). {cause.advice}"

    return [
        f"{span_sentence(shift)}. {jobs_sentence(shift)} {lost_sentence(shift)}",
        *(line(duration_text(loss.seconds), loss) for loss in shift.losses),
        *(line("-", refusal) for refusal in shift.refusals),
    ]
