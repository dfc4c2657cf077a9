"""A short run of the conformance campaign. `python -m benchmarks.conformance` is the long one."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from tests.conformance.campaign import run_cell
from tests.conformance.controllers import CONTROLLERS

SEED, JOBS = 4, 3


def test_every_driver_does_what_its_jobs_order_and_nothing_else(tmp_path, compiled):
    # An emulator shares its process's interpreter lock, so each has a process of its own.
    with ProcessPoolExecutor(len(CONTROLLERS), get_context("spawn")) as pool:
        for name in CONTROLLERS:
            (tmp_path / name).mkdir()
        runs = {name: pool.submit(run_cell, name, SEED, JOBS, tmp_path / name) for name in CONTROLLERS}
        results = {name: run.result() for name, run in runs.items()}
    assert [violation for result in results.values() for violation in result.violations] == []
    for name, (counts, _) in results.items():
        assert counts["ran"] == JOBS and counts["done"] and counts["hold"], (name, counts)
