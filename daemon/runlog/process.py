"""Settings for a process that reads logs, to be made before NumPy is imported."""

import gc
import os


def prepare_process() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in the daemon, so that sums round alike
    gc.set_threshold(100_000)  # else the lists of each job's ticks set off collections, and none of them is in a cycle
