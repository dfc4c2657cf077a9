"""Back-to-back short Modbus jobs under polling load, with random holds, aborts and dropped connections."""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from tqdm import tqdm

from benchmarks.load import polling
from benchmarks.results import Results
from motiond.daemon.modbus.registers import OUTCOMES, Control, JobKind, Register
from motiond.daemon.runlog.reader import LogReader
from motiond.daemon.runlog.records import OutcomeRecord, TickRecord
from motiond.models.units import pose_to_user
from tests.daemon.harness import Daemon

LOG_BUDGET = 20  # MB, so small that logs are pruned during the run
HOME = [0, 10, -20, 0, 20, 0]


class LogAudit:
    """Reads each log once it is closed, before it can be pruned."""

    def __init__(self, daemon):
        self._daemon, self._read = daemon, set()
        self.setpoints, self.outcomes, self.largest_folder = 0, Counter(), 0

    def catch_up(self, daemon_stopped=False):
        logs = self._daemon.logs()
        self.largest_folder = max(self.largest_folder, sum(path.stat().st_size for path in logs))
        for path in set(logs if daemon_stopped else logs[:-1]) - self._read:
            self._read.add(path)
            for record in LogReader(path):
                self.setpoints += isinstance(record, TickRecord) and record.cmd is not None
                if isinstance(record, OutcomeRecord):
                    self.outcomes[record.id] += 1

    @property
    def pruned(self):
        return len(self._read) - len(self._daemon.logs())


def footprint(daemon):
    processes = [psutil.Process(pid) for pid in (daemon.process.pid, daemon.streamer_pid)]
    return np.sum([(p.memory_info().rss / 1e6, p.num_fds(), p.num_threads()) for p in processes], axis=0)


def one_job(daemon, plc, number, rng):
    joints = HOME + rng.uniform(-1, 1, 6)
    if number % 2:
        plc.start_job(number, JobKind.POSE, pose_to_user(daemon.robot.fk(np.radians(joints))))
    else:
        plc.start_job(number, JobKind.JOINTS, joints)
    meddling = rng.choice(["hold", "abort", "drop", "none"], p=[0.05, 0.05, 0.05, 0.85])
    if meddling != "none":
        time.sleep(rng.uniform(0, 0.1))
    if meddling == "drop":
        plc.close()
        plc = daemon.plc()
    elif meddling != "none":
        plc.write(Register.CONTROL, [Control.ENABLE | Control[meddling.upper()]])
        time.sleep(rng.uniform(0, 0.1))
        plc.write(Register.CONTROL, [Control.ENABLE])
    return plc, OUTCOMES[plc.wait_for_end(number)[Register.OUTCOME]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    seconds, rng = parser.parse_args().minutes * 60, np.random.default_rng(0)
    outcomes, footprints = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        tables = {"limits": {"acceleration": 2000, "jerk": 50000}, "storage": {"log_budget": LOG_BUDGET}}
        daemon = Daemon(Path(folder), driver={"kind": "sim", "start": HOME, "lag": 0.015}, **tables)
        audit, plc, began = LogAudit(daemon), daemon.plc(), time.monotonic()
        try:
            with polling(daemon, 6, pause=0.02) as answers, tqdm(total=seconds, unit="s", disable=None) as bar:
                while (elapsed := time.monotonic() - began) < seconds:
                    plc, outcome = one_job(daemon, plc, outcomes.total() % 32767 + 1, rng)
                    outcomes[outcome] += 1
                    if outcomes.total() % 20 == 0:
                        footprints.append(footprint(daemon))
                        audit.catch_up()
                        bar.update(round(elapsed) - bar.n)
            lost = daemon.status()["lost_log_records"]
        finally:
            daemon.stop()
        audit.catch_up(daemon_stopped=True)
        missing, pruned = daemon.plant.received - audit.setpoints, audit.pruned
        faults = daemon.child.output.read_text().count('"event": "fault"')
    tenths = np.array_split(footprints, 10)
    early, late = np.median(tenths[1], axis=0), np.median(tenths[-1], axis=0)
    results = Results()
    tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    results.add(f"Jobs in {seconds / 60:g} minutes, with {answers.value / seconds:.0f} polls a second", tally)
    results.at_most("Faults", faults, 0)
    wrong = outcomes.total() - sum(count == 1 for count in audit.outcomes.values())
    results.at_most("Jobs without exactly one logged outcome", abs(wrong), 0)
    results.at_most(f"Lost log records, of {audit.setpoints} setpoints", lost + abs(missing), 0)
    results.at_most(
        f"Log folder at its largest; {pruned} files were pruned", audit.largest_folder / 1e6, LOG_BUDGET, "MB"
    )
    for name, unit, allowed, first, last in zip(
        ("Resident memory", "Descriptors", "Threads"), (" MB", "", ""), (5, 1, 0), early, late, strict=True
    ):
        figure = f"{first:.4g} to {last:.4g}{unit}"
        results.add(
            f"{name}, second to last tenth of the run", figure, f"flat (+{allowed}{unit})", last - first <= allowed
        )


if __name__ == "__main__":
    main()
