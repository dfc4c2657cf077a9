"""Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Enum, Gauge, Histogram, ProcessCollector, generate_latest

from motiond.daemon.status.demand import DemandView
from motiond.daemon.status.outcomes import Outcome, State
from motiond.daemon.status.views import JobView, StatusView
from motiond.models.robot.dynamics.model import Dynamics

_SECONDS = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2.0)


class Metrics:
    def __init__(self, dynamics: Dynamics) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def histogram(name: str, meaning: str) -> Histogram:
            return Histogram(f"motiond_{name}_seconds", meaning, buckets=_SECONDS, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"motiond_{name}", meaning, labels, registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"motiond_{name}", meaning, labels, registry=registry)

        self.lateness = histogram("tick_lateness", "How late the ticks of jobs began.")
        self.faults = counter("faults", "Faults latched.", "error")
        self.late_compilations = counter("late_compilations", "Kernels compiled after the daemon was ready.")
        self._planning = histogram("planning", "Time to solve, plan and verify a job.")
        self._latency = histogram("start_latency", "From a job's arrival to its first setpoint, queueing included.")
        self._jobs = counter("jobs", "Jobs ended.", "outcome")
        self._state = Enum("motiond_state", "The daemon's state.", states=list(map(str, State)), registry=registry)
        self._error = gauge(
            "error_code", "The code of the latched fault or of whatever else keeps jobs from starting, or 0."
        )
        self._queued = gauge("queued_jobs", "Jobs that wait behind the present one.")
        self._override = gauge("override_percent", "The speed override.")
        self._lost = gauge("lost_log_records", "Run log records lost since the start.")
        self._tracking = gauge("peak_tracking_error", "Of the last job that moved, in degrees or mm.", "joint")
        self._joules = counter("planned_joules", "Of the jobs that were done, as they were planned.", "basis")
        self._torques = gauge("peak_torque", "Planned for the last job that moved, in N m or N.", "joint", "basis")
        self._shares = gauge("peak_torque_share", "That over the joint's limit or top.", "joint", "against", "basis")
        self._joules_basis = "estimated" if dynamics.estimates else dynamics.source
        self._torque_basis = dynamics.source
        if dynamics.known:
            self._joules.labels(self._joules_basis)
        self._last_moved: JobView | None = None
        for outcome in Outcome:
            self._jobs.labels(outcome)

    def count_job(self, view: JobView) -> None:
        self._jobs.labels(view.outcome).inc()
        if view.demand and view.outcome is Outcome.DONE:
            self._joules.labels(self._joules_basis).inc(max(view.demand.joules, 0.0))  # regeneration can outweigh all
        if view.planning_time is not None:
            self._planning.observe(view.planning_time)
        if view.latency is not None:
            self._latency.observe(view.latency)
            self._last_moved = view

    def render(self, status: StatusView) -> bytes:
        self._state.state(status.state)
        self._error.set(status.error.code if status.error else 0)
        self._queued.set(len(status.queued))
        self._override.set(status.override)
        self._lost.set(status.lost_log_records)
        if self._last_moved and self._last_moved.peak_tracking_error:
            for joint, error in zip(status.joint_names, self._last_moved.peak_tracking_error, strict=True):
                self._tracking.labels(joint).set(error)
        if self._last_moved and self._last_moved.demand:
            self._show_torques(self._last_moved.demand)
        return generate_latest(self._registry)

    def _show_torques(self, demand: DemandView) -> None:
        for joint, peak in demand.peak_torques.items():
            self._torques.labels(joint, self._torque_basis).set(peak)
        for joint, margin in (demand.torque_margins or {}).items():
            self._shares.labels(joint, demand.margins_against, self._torque_basis).set(1 - margin / 100)
