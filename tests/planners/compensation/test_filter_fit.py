"""The fit of a controller's filter, on a computed arm whose servos may creep and whose readings may come late."""

import math
from pathlib import Path

import numpy as np
import pytest

from motiond.drivers.yaskawa.emulation.cabinet import PERIOD, PULSES_PER_DEGREE
from motiond.models.controller.smoothing import Smoothing
from motiond.models.trajectory import TICK
from motiond.planners.compensation.filter_fit import FilterFit

PULSE = 1 / np.degrees(PULSES_PER_DEGREE)
NOISE = PULSE * [0.72, 1.11, 1.51, 2.89, 2.77, 1.74]  # as on an HP20D
ASSUMED = Smoothing(0.227, 0.237, 2e-5, 1e-3)
TIMES = np.arange(0, 5, PERIOD)
LEAD = 0.2


def ease(share):
    share = np.clip(share, 0, 1)[:, None]
    return share**3 * (10 - 15 * share + 6 * share**2)


def setpoints(rng, is_curved):
    """Up to two small steps, such as a return to the path, and then a move."""
    steps = ease(TIMES / 0.3) * rng.normal(0, 3e-4, 6) * (rng.random() < 0.7)
    steps += ease((TIMES - 0.3) / 0.4) * rng.normal(0, 2e-4, 6) * (rng.random() < 0.7)
    way = rng.normal(0, 1, 6) * 10 ** rng.uniform(-2.5, -0.7)
    duration, start = rng.uniform(0.5, 1.5), rng.uniform(0.7, 1.3)
    share = ease((TIMES - start) / duration)
    bow = np.sin(np.pi * share) ** 2 * rng.normal(0, 1, 6) * np.abs(way).max() / 3 if is_curved else 0.0
    return steps + share * way + bow


def arm_following(sent, filter_time, creeps):
    width = round(filter_time / PERIOD)
    pulses = np.array([np.convolve(joint, np.ones(width) / width)[: len(TIMES)] for joint in sent.T]).T / PULSE
    behind = np.zeros_like(pulses)
    for step, change in enumerate(np.diff(pulses, axis=0) * creeps, 1):
        behind[step] = np.clip((behind[step - 1] + change) * math.exp(-PERIOD * math.log(30) / 0.4), -30, 30)
    return np.rint(pulses - behind) * PULSE


def other_filter_found(seed, filter_time, is_curved=False, creeps=False, lateness=0.0):
    rng = np.random.default_rng(seed)
    sent = setpoints(rng, is_curved)
    arm = arm_following(sent, filter_time, creeps)
    fit, next_reading = FilterFit(ASSUMED, 0.3, np.zeros(6), np.zeros(6), NOISE), LEAD
    for now in np.arange(450) * TICK:
        fit.send(now, np.array([np.interp(now, TIMES, joint) for joint in sent.T]))
        if now >= next_reading:
            arrived, next_reading = now - rng.uniform(0, TICK), next_reading + 0.025
            age = rng.exponential(lateness) if lateness else 0.0
            fit.read(arrived, arm[max(int((arrived - LEAD - age) / PERIOD), 0)])
            if fit.outside:
                return fit.best
    return None


# Of some thousand seeds, these look most like another filter.
@pytest.mark.parametrize(
    ("seed", "creeps", "lateness"),
    [(139, True, 0), (263, True, 0), (1237, True, 0), (145, True, 0.03), (235, True, 0.03), (206, False, 0.03)],
)
def test_creeping_servos_and_late_readings_are_not_taken_for_another_filter(seed, creeps, lateness):
    assert other_filter_found(seed, 0.228, creeps=creeps, lateness=lateness) is None


@pytest.mark.parametrize("filter_time", [0.152, 0.32])
@pytest.mark.parametrize("seed", range(3))
def test_a_curve_shows_another_filter(seed, filter_time):
    assert other_filter_found(seed, filter_time, is_curved=True) == pytest.approx(filter_time, rel=0.05)


def test_creeping_after_a_small_step_does_not_spoil_the_delay_that_the_next_move_is_judged_by():
    fit = FilterFit(ASSUMED, 0.4, np.zeros(6), np.zeros(6), NOISE)
    for line in Path(__file__).with_name("creeping_step.txt").read_text().splitlines()[1:]:
        sent, read = np.split(np.array(line.split(), float), [7])
        fit.send(sent[0] / 1e6, sent[1:] / 1e6)
        if len(read) and read[0] / 1e6 < LEAD + TICK:
            fit.read_at_rest(read[1:] / 1e6)
        elif len(read):
            fit.read(read[0] / 1e6, read[1:] / 1e6)
            assert not fit.outside
    assert fit.best == pytest.approx(0.228, rel=0.1)
