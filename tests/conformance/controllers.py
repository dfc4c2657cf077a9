"""What the campaign knows of each driver's emulator: how to make it awkward, and how to break and mend it.

A kind that is not listed here is run all the same, with its default options and the faults that need no emulator.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from motiond.drivers.registry import EMULATED_ROBOTS, KINDS
from motiond.models import ErrorCode


class Fault(NamedTuple):
    inject: Callable  # each takes the emulator
    mend: Callable
    stops_on_path: bool = True
    stays_clear: bool = False  # of zones, even if it leaves its path


class Controller(NamedTuple):
    kind: str
    options: dict = {}  # noqa: RUF012
    awkward: Callable = lambda rng: {}  # more options, different for each cell
    faults: dict = {}  # noqa: RUF012
    driver: Callable = lambda rng, options: {}  # keys of `[driver]`
    servo_error: Callable = lambda emulator, options: 0.0
    output_delay: float = 0.1  # s by which the manual says that an output on the way may be late
    least_blend: float = 0.002  # m; within a coarse path tolerance, closer targets could not be told apart

    @property
    def robot(self):
        return EMULATED_ROBOTS.get(self.kind, "hp20d")


def _plant_fault(name, value, **keys):
    return Fault(lambda plant: getattr(plant, name).fill(value), lambda plant: getattr(plant, name).fill(0), **keys)


def _cabinet_fault(name, value, off, **keys):
    return Fault(lambda arm: arm.set(**{name: value}), lambda arm: arm.set(**{name: off, "servo": True}), **keys)


def _attribute_fault(part, name, value, off, **keys):
    return Fault(lambda rig: setattr(part(rig), name, value), lambda rig: setattr(part(rig), name, off), **keys)


def _some(rng, **options):
    return {name: value for name, value in options.items() if rng.random() < 0.5}


def _awkward_arm(rng):
    offsets, sag = rng.integers(-21, 22, 6).tolist(), [0, 30, -30, 0, 124, 0]
    return _some(rng, encoder_offset=offsets, settling_time=0.4, sag=sag, sag_recovers=False)


def _creep(emulator, options):
    return 30 / np.abs(emulator.per_rad) * ("settling_time" in options)


def _awkward_tracks(rng):
    lags = {"joint_lag": rng.uniform(0, 0.05, 7).round(3).tolist(), "track_lag": round(rng.uniform(0.01, 0.08), 3)}
    return _some(rng, **lags, settling=0.2, offset=int(rng.integers(-30, 31)), sag=0.1, latency=0.016)


def _replug(rig):
    rig.plug("arm1")
    time.sleep(0.1)


_YASKAWA_FAULTS = {
    "emergency stop": _cabinet_fault("emergency_stop", True, False, stops_on_path=False),
    "alarm": _cabinet_fault("alarm", 4107, 0, stops_on_path=False),
    "pendant hold": _cabinet_fault("pendant_hold", True, False),
    "pulled cable": _attribute_fault(lambda arm: arm.network, "plugged", False, True),
}


# These end the stream dead. The arm stops on the last setpoint, which was shaped to lie outside a curve.
_MOTOROS_FAULTS = _YASKAWA_FAULTS | {
    name: _YASKAWA_FAULTS[name]._replace(stops_on_path=False, stays_clear=True)
    for name in ("pendant hold", "pulled cable")
}


def _awkward_motoros(rng):
    filter_time = int(rng.integers(39, 62)) / 250  # any within what the driver assumes of an unmeasured one
    return _awkward_arm(rng) | _some(rng, status_period=0.03) | {"filter_time": filter_time}


def _filter_time(rng, options):
    """As an integrator would have measured it, or the range that is assumed until then."""
    return {"filter_time": options.get("filter_time", 0.2) + 0.004 if rng.random() < 0.6 else [0.15, 0.25]}


def _awkward_nx100(rng):
    times = {"ramp_time": rng.choice([0.1, 0.6]).item(), "smoothing_time": rng.choice([0.02, 0.14]).item()}
    return _awkward_arm(rng) | _some(rng, status_delay=0.15, read_ahead=8, foreign_job="selected", **times)


def _nx100(route, **keys):
    # A real NX100 keeps a dead connection for 30 s, in which no job could be tried.
    options = {"route": route, "idle_timeout": 3}
    return Controller("nx100", options, _awkward_nx100, _YASKAWA_FAULTS, servo_error=_creep, **keys)


CONTROLLERS = {kind: Controller(kind) for kind in KINDS if kind != "nx100"} | {
    "sim": Controller(
        "sim",
        faults={
            "emergency stop": _plant_fault("problem", ErrorCode.EMERGENCY_STOP),
            "pulled cable": _plant_fault("silent", 1),
            "jam": _plant_fault("jammed", 1, stops_on_path=False),
        },
        driver=lambda rng, options: _some(rng, lag=round(rng.uniform(0.01, 0.2), 3)),
    ),
    "nx100-job": _nx100("job", output_delay=0.5, least_blend=0.006),
    "nx100-ring": _nx100("ring", output_delay=0.7, least_blend=0.011),
    "motoros": Controller(
        "motoros",
        awkward=_awkward_motoros,
        driver=_filter_time,
        faults=_MOTOROS_FAULTS,
        servo_error=_creep,
    ),
    "tracked": Controller(
        "tracked",
        awkward=_awkward_tracks,
        faults={
            "emergency stop": _attribute_fault(
                lambda rig: rig.cables["drive"].controller, "button", True, False, stops_on_path=False
            ),
            "silent controller": _attribute_fault(
                lambda rig: rig.cables["arm2"], "silent", True, False, stops_on_path=False
            ),
            "pulled cable": Fault(lambda rig: rig.unplug("arm1"), _replug, stops_on_path=False),
        },
        least_blend=0.011,
        # Many cells share one computer, which may keep an emulator waiting for longer than a real controller would.
        driver=lambda rng, options: {"watchdog": 1.0, "reply_timeout": 1.0, "feedback_timeout": 1.0},
    ),
}
