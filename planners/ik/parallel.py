"""Sharing a batch of poses among the cores."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

MIN_PART, MAX_PART = 64, 2048  # poses: worth waking a thread for, and soon over when interrupted


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Starting a thread takes as long as fifty poses, so they are kept. A forked child has none, and makes its own."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="ik")


def in_parts(work: Callable[[slice], None], count: int, threads: int | None) -> None:
    """Call `work` on slices that cover `count` items. Each thread takes the next, so a slow one holds up nobody."""
    threads = min(threads or count, len(os.sched_getaffinity(0)), count // MIN_PART) or 1
    size = min(max(count // (4 * threads), MIN_PART), MAX_PART)
    firsts = iter(range(0, count, size))

    def take() -> None:
        for first in firsts:
            work(slice(first, first + size))

    helpers = [_pool(os.getpid()).submit(take) for _ in range(threads - 1)]
    try:
        take()
    finally:
        for _ in firsts:  # after an interrupt, leave the helpers nothing
            pass
    for helper in helpers:
        if not helper.cancel():
            helper.result()
