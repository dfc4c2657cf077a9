"""Text for a terminal: the daemon's JSON answers as lines, and users' own words."""

from collections.abc import Iterable
from typing import Any

from motiond.models.errors import MotionError
from motiond.models.shapes import Held

MAX_MESSAGE = 1000  # characters


def shortened(error: MotionError) -> MotionError:
    """Whatever a message quotes of the input, it keeps its beginning and its end, which say where and what to do."""
    text, kept = error.message, MAX_MESSAGE // 2 - 3
    if len(text) > MAX_MESSAGE:
        text = f"{text[:kept]} ... {text[-kept:]}"
    short = error.reworded(text)
    short.hit = error.hit and error.hit._replace(way=None)  # it may be kept for long, and so stays small
    return short


def named_numbers(names: Iterable[str], values: Iterable[float]) -> str:
    return "  ".join(f"{name} {round(value, 3) + 0.0:.3f}" for name, value in zip(names, values, strict=True))


def problem_lines(problem: dict[str, Any]) -> list[str]:
    controller = f", controller code {problem['controller_code']}" if problem["controller_code"] else ""
    return [f"{problem['message']} [{problem['code']} {problem['name']}{controller}]", problem["remedy"]]


def refusals(answer: dict[str, Any]) -> list[tuple[str, str]]:
    """Each frame and program that a status or a reload lists as refused, and why."""
    frames = [(f"frame {name!r}", reason) for name, reason in answer.get("refused_frames", {}).items()]
    return frames + [(f"program {number}", reason) for number, reason in answer.get("refused_programs", {}).items()]


def activity(status: dict[str, Any]) -> str:
    """What keeps the running job's robot standing, or else the state."""
    waiting = status["waiting_for"] and f"waiting for {', '.join(status['waiting_for'])}"
    return str(", ".join(status["held_by"]) or waiting or status["state"])


def job_summary(job: dict[str, Any], status: dict[str, Any]) -> str:
    """The outcome, with the planning time, duration and tracking error of a job that moved."""
    if job["error"]:
        return f"{job['outcome']}: " + "\n  ".join(problem_lines(job["error"]))
    if job["duration"] is None:  # it is so old that only its outcome is kept
        return str(job["outcome"])
    summary = f"{job['outcome']}: planned in {job['planning_time'] * 1e3:.1f} ms, duration {job['duration']:.2f} s"
    summary += turn_text(job.get("turn"))
    if peaks := job.get("peak_following_error"):
        error, joint, unit = max(zip(peaks, status["joint_names"], status["joint_units"], strict=True))
        summary += f", peak tracking error {error:.3f} {unit}{f' on {joint}' * (error >= 0.0005)} beyond the lag"
    return summary


def turn_text(turn: float | None) -> str:
    """For the end of a line about a job, which may have had `turns` to choose from."""
    return "" if turn is None else f", with the tool turned by {turn:g} deg"


def as_text(text: str) -> str:
    """A user's text, so that neither a terminal nor a spreadsheet runs it."""
    shown = text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text).strip()
    return f"'{shown}" if shown.lstrip().startswith(("=", "+", "-", "@")) else shown


def carried_text(carried: list[dict[str, str | None]]) -> str:
    """Of the parts in a status."""
    return " and ".join(str(Held(str(each["part"]), each["tool"])) for each in carried) or "nothing"
